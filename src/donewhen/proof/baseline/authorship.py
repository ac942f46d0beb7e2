"""Tells what actions changed from what a person did, so that no approval takes in the former."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from donewhen.proof.baseline.baseline import Baseline
from donewhen.workspace.workspace import Workspace


def still_standing(
    workspace: Workspace, baseline: Baseline, left: dict[str, str | None], last_commit: str | None
) -> dict[str, bool]:
    """Return the paths in `left` that still hold an action's work. Each maps to True if nobody has edited it since."""
    standing = {}
    for path, digest in left.items():
        now = baseline.protected.digest(workspace.root, path)
        if now == digest:
            standing[path] = True
        elif now != baseline.protected.digests.get(path) and _survives(workspace, path, baseline.commit, last_commit):
            standing[path] = False
    return standing


def _survives(workspace: Workspace, path: str, before: str, after: str | None) -> bool:
    """Return whether any edit between two commits is still in the file. If that cannot be told, it is True."""
    file = Path(workspace.root, path)
    if not file.is_file():
        return False
    if not (after and workspace.has(after) and workspace.has(before)):
        return True
    old = _lines(workspace.read(before, path))
    theirs = _lines(workspace.read(after, path))
    now = _lines(file.read_bytes())

    def gained(lines: Iterable[bytes]) -> bool:
        return any(now.count(line) > old.count(line) for line in lines)

    def lost(lines: Iterable[bytes]) -> bool:
        return all(now.count(line) < old.count(line) for line in lines)

    edits = [edit for edit in difflib.SequenceMatcher(None, old, theirs).get_opcodes() if edit[0] != "equal"]
    return not edits or any(lost(old[a:b]) if how == "delete" else gained(theirs[c:d]) for how, a, b, c, d in edits)


def _lines(content: bytes | None) -> list[bytes]:
    return [line.strip() for line in (content or b"").splitlines() if line.strip()]
