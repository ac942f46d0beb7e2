"""The differences that a person is shown before accepting them."""

import difflib
from collections.abc import Iterable

from donewhen.baseline import submodules
from donewhen.system import text
from donewhen.workspace.workspace import Workspace

LARGEST_FILE = 1_000_000


def patch(workspace: Workspace, commit: str, paths: Iterable[str]) -> str:
    """Return a masked diff of the files' own bytes, so that no ignore rule or filter hides a line."""
    diffs = (_file_diff(path, submodules.read(workspace, commit, path), workspace.read(None, path)) for path in paths)
    return text.safe("".join(diffs))


def _file_diff(path: str, old: bytes | None, new: bytes | None) -> str:
    if old == new:
        return f"{path} is as it was\n"
    sides = [old or b"", new or b""]
    if any(b"\0" in side or len(side) > LARGEST_FILE for side in sides):
        return f"{path} differs: {len(sides[0]):,} bytes then, and {len(sides[1]):,} now\n"
    before, after = (side.decode(errors="replace").splitlines() for side in sides)
    names = "/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}"
    lines = list(difflib.unified_diff(before, after, *names, lineterm=""))
    return "\n".join(lines or [f"{path} differs in its line ends, or is empty"]) + "\n"
