"""Merges trees without touching the disk or the user's index."""

import posixpath
import tempfile
from pathlib import Path
from typing import NamedTuple

from donewhen.errors import DonewhenError
from donewhen.system import text
from donewhen.workspace.git import Git
from donewhen.workspace.history import folders_of
from donewhen.workspace.revisions import Revisions

_MOST_CONFLICTS = 127
"""`git merge-file` exits with the number of conflicts up to this, and with more if it cannot merge, as for a binary."""


class Conflict(DonewhenError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(text.safe(text.listing(paths)))
        self.paths = paths


class _Entry(NamedTuple):
    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class _Change(NamedTuple):
    old: _Entry
    new: _Entry


def merged(workspace: Revisions, base: str, ours: str, theirs: str) -> str:
    """Return the tree `ours`, with what changed from `base` to `theirs`. Raises Conflict, which names the paths."""
    tree, conflicts = merged_with_markers(workspace, base, ours, theirs, ("ours", "theirs"))
    if conflicts:
        raise Conflict(conflicts)
    return tree


def merged_with_markers(
    workspace: Revisions, base: str, ours: str, theirs: str, labels: tuple[str, str]
) -> tuple[str, list[str]]:
    """Return the merged tree and the paths that conflict, named from the workspace. `labels` name ours and theirs.

    A text file gets git's conflict markers. Anything else stays as theirs has it or, if they deleted it, as ours does.
    A file that stands where the other side has a folder moves beside it, to `NAME~ID`.
    """
    with workspace.index_of(ours) as in_workspace:
        git = in_workspace.within(workspace.repository.top)
        our_changes = _changes(git, base, ours)
        entries = {path: change.new for path, change in our_changes.items()}
        conflicts = set()
        for path, (old, new) in _changes(git, base, theirs).items():
            entries[path], is_clean = _merged_entry(workspace, old, entries.get(path, old), new, labels)
            if not is_clean:
                conflicts.add(path)
        present = {path for path, entry in entries.items() if entry.exists}
        for path in present & folders_of(present):
            file = entries[path]
            entries[f"{path}~{file.blob[:8]}"] = file
            entries[path] = file._replace(mode="000000")
            conflicts.add(path)
        lines = [f"{mode} {blob}\t{path}" for path, (mode, blob) in entries.items()]
        git("update-index", "-z", "--index-info", given=sorted(lines))  # the removals come first
        tree = git.write_tree()
    return tree, sorted(posixpath.relpath(f"/{path}", f"/{workspace.repository.prefix}") for path in conflicts)


def _changes(git: Git, old: str, new: str) -> dict[str, _Change]:
    found = git.paths("diff-tree", "-r", "--no-renames", "--ignore-submodules=none", old, new)
    changes = {}
    for about, path in zip(found[::2], found[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = about.removeprefix(":").split()
        changes[path] = _Change(_Entry(old_mode, old_blob), _Entry(new_mode, new_blob))
    return changes


def _merged_entry(
    workspace: Revisions, base: _Entry, ours: _Entry, theirs: _Entry, labels: tuple[str, str]
) -> tuple[_Entry, bool]:
    """Return what stands at a path that theirs has changed, and whether that is free of conflict."""
    if ours in (base, theirs):
        return theirs, True
    if not (ours.is_file and theirs.is_file):
        return theirs if theirs.exists else ours, False
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    modes_agree = base.is_file or ours.mode == theirs.mode
    if ours.blob in (base.blob, theirs.blob):
        return _Entry(mode, theirs.blob), modes_agree
    if theirs.blob == base.blob:
        return _Entry(mode, ours.blob), modes_agree
    git = workspace.git
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as folder:
        sides = {f"{folder}/ours": ours, f"{folder}/base": base, f"{folder}/theirs": theirs}
        for file, entry in sides.items():
            Path(file).write_bytes(git.run("cat-file", "blob", entry.blob).stdout if entry.is_file else b"")
        names = ("-L", labels[0], "-L", "base", "-L", labels[1])
        done = git.run("merge-file", "--quiet", "--stdout", *names, *sides, ok=tuple(range(256)))
    if done.returncode > _MOST_CONFLICTS:
        return theirs, False
    blob = git.run("hash-object", "-w", "--no-filters", "--stdin", stdin=done.stdout).stdout.decode().strip()
    return _Entry(mode, blob), modes_agree and not done.returncode
