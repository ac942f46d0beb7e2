"""Tells which finished tasks have lost their work, as after a stash, a switch of branch or a dropped commit."""

import difflib
from collections import Counter
from collections.abc import Mapping

from donewhen.state.loop.cursor import Checklist
from donewhen.workspace.workspace import Workspace

Lines = Counter[bytes]
_MOST_COMPARISONS = 20_000


def gone(workspace: Workspace, checklist: Checklist, seen: str, now: str, list_path: str | None) -> list[str]:
    """Return the keys of the tasks whose work was undone, in any of its files, between the trees `seen` and `now`.

    Work that was edited or moved is still there, and so is work in a conflict, unless only the other side was kept.
    Work that can no longer be looked up is gone.
    """
    finished = {key: checklist.record(key).commit for key in checklist.keys_at("proved", "unsigned")}
    finished = {key: commit for key, commit in finished.items() if commit}
    if not finished:
        return []
    if not workspace.has(seen):
        return list(finished)
    change = _Change(workspace, seen, now, list_path, checklist.conflicted)
    return [key for key, commit in finished.items() if change.paths and change.undoes(commit)]


class _Change:
    def __init__(
        self, workspace: Workspace, old: str, new: str, left_out: str | None, conflicted: Mapping[str, str]
    ) -> None:
        self._conflicted = conflicted
        self._workspace = workspace
        self.paths = workspace.diff(old, new).keys() - {left_out}
        self._old = old
        self._new = new
        self._contents: dict[tuple[str, str], bytes | None] = {}

    def undoes(self, commit: str) -> bool:
        if not self._workspace.has(f"{commit}^"):
            return True
        paths = self.paths & self._workspace.diff(f"{commit}^", commit).keys()
        return any(self._undoes_in(path, f"{commit}^", commit) for path in paths)

    def _undoes_in(self, path: str, before: str, after: str) -> bool:
        is_as_before = self._read(self._new, path) == self._read(before, path)
        if path in self._conflicted:
            return is_as_before or self._read(self._new, path) == self._read(self._conflicted[path], path)
        added = (self._lines(after, path) - self._lines(before, path)) & self._lines(self._old, path)
        if not added:
            removed = self._lines(before, path) - self._lines(after, path)
            return is_as_before or (bool(removed) and removed <= self._gained(path))
        lost = self._lines(self._old, path) - self._lines(self._new, path)
        if not (is_as_before or added.keys() <= lost.keys()):
            return False
        moved = sum((self._gained(other) for other in self.paths - {path}), Lines())
        has_moved = (added & moved).total() * 2 > added.total()
        return not has_moved and not _is_reworded(added, self._gained(path) - self._lines(before, path))

    def _gained(self, path: str) -> Lines:
        return self._lines(self._new, path) - self._lines(self._old, path)

    def _lines(self, revision: str, path: str) -> Lines:
        return Counter(filter(None, map(bytes.strip, (self._read(revision, path) or b"").splitlines())))

    def _read(self, revision: str, path: str) -> bytes | None:
        if (revision, path) not in self._contents:
            self._contents[revision, path] = self._workspace.read(revision, path)
        return self._contents[revision, path]


def _is_reworded(lines: Lines, new: Lines) -> bool:
    """Tell whether most of these lines live on, edited, among the new ones."""
    if len(lines) * len(new) > _MOST_COMPARISONS:
        return False
    candidates = [line[:200] for line in new]
    return sum(bool(difflib.get_close_matches(line[:200], candidates, 1)) for line in lines) * 2 > len(lines)
