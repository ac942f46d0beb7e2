"""The diffs on the page, cut to a size that a browser can show."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from donewhen.report.changed_files import how_changed
from donewhen.system import text
from donewhen.workspace.revisions import Revisions

MOST_FILES = 60
MOST_LINES = 400
LONGEST_LINE = 500


@dataclass(frozen=True)
class FileDiff:
    path: str
    how: str
    lines: tuple[str, ...] = ()
    """Masked, and without git's header."""
    added: int = 0
    removed: int = 0
    is_cut: bool = False


@dataclass(frozen=True)
class Diff:
    files: tuple[FileDiff, ...] = ()
    total: int = 0
    """How many files differ, of which `files` are the first."""

    @property
    def is_cut(self) -> bool:
        return self.total > len(self.files) or any(file.is_cut for file in self.files)


def between(workspace: Revisions, old: str, new: str, room: int, is_private: Callable[[str], bool]) -> Diff:
    """Return the diff of two trees in about `room` characters. A private file is named, and not shown."""
    letters = workspace.diff(old, new)
    paths = _in_reading_order(letters)[:MOST_FILES]
    patches = _patches(workspace, old, new, [path for path in paths if letters[path] != "D" and not is_private(path)])
    found = []
    for path in paths:
        how = how_changed(letters[path])
        if path in patches:
            found.append(file := _shown(path, how, patches[path], min(room, max(room // 2, 2000))))
            room -= sum(len(line) + 1 for line in file.lines)
        else:
            found.append(FileDiff(path, how, is_cut=how != "deleted"))
    return Diff(tuple(found), len(letters))


def _in_reading_order(letters: Mapping[str, str]) -> list[str]:
    """Return the paths, with changed files before added ones, and those before deleted ones.

    A top folder that would fill the page alone comes last, since its files are most often generated.
    """
    top = {path: path.partition("/")[0] for path in letters}
    sizes = Counter(top.values())
    return sorted(letters, key=lambda path: (sizes[top[path]] > MOST_FILES, "MTAD".find(letters[path])))


def _patches(workspace: Revisions, old: str, new: str, paths: list[str]) -> dict[str, bytes]:
    """Return the patch of each path, less its first line. A path that git has to quote gets none."""
    if not paths:
        return {}
    git = workspace.git.setting({"core.quotePath": "false"})
    command = ("-c", "core.bigFileThreshold=1m", "diff-tree", "-p", "--relative", "--no-renames", old, new)
    patch = git.run(*command, "--", *(f":(literal){path}" for path in paths)).stdout
    by_header = {os.fsencode(f"a/{path} b/{path}"): path for path in paths}
    sections = (section.partition(b"\n") for section in re.split(rb"(?m)^diff --git ", patch))
    return {by_header[header]: rest for header, _, rest in sections if header in by_header}


def _shown(path: str, how: str, patch: bytes, room: int) -> FileDiff:
    header, mark, hunks = patch.partition(b"\n@@")
    if mark:
        lines = (b"@@" + hunks).removesuffix(b"\n").split(b"\n")
    else:  # it is binary, over 1 MB or empty, or only its mode has changed
        lines = [line for line in header.splitlines() if not line.startswith(b"index ")]
    shown = []
    for line in lines[:MOST_LINES]:
        if room <= 0:
            break
        # Masked before it is cut, or half a secret could stand at the end.
        shown.append(text.head(text.safe(line.replace(b"\r", b"")), LONGEST_LINE))
        room -= len(shown[-1]) + 1
    return FileDiff(
        path=path,
        how=how,
        lines=tuple(shown),
        added=hunks.count(b"\n+"),
        removed=hunks.count(b"\n-"),
        is_cut=len(shown) < len(lines) or any(len(line) > LONGEST_LINE for line in lines),
    )
