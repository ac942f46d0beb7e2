"""The differences that a person is shown before accepting them."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from donewhen.proof.baseline import submodules
from donewhen.system import text
from donewhen.workspace.git import Git
from donewhen.workspace.workspace import Workspace

LARGEST_FILE = 1_000_000


def patch(workspace: Workspace, commit: str, paths: Iterable[str]) -> str:
    """Return a masked diff of the files' own bytes, so that no ignore rule or filter hides a line."""
    diffs = []
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as folder:
        for path in paths:
            if (workspace.root / path).is_dir():
                diffs.append(f"{path} is a folder, so no diff is shown\n")
                continue
            old = submodules.read(workspace, commit, path)
            new = workspace.read(None, path)
            diffs.append(_file_diff(path, old, new, Path(folder)))
    return text.safe("".join(diffs))


def _file_diff(path: str, old: bytes | None, new: bytes | None, folder: Path) -> str:
    if old == new:
        return f"{path} is as it was\n"
    sides = {"old": old or b"", "new": new or b""}
    if any(b"\0" in side or len(side) > LARGEST_FILE for side in sides.values()):
        return f"{path} differs: {len(sides['old']):,} bytes then, and {len(sides['new']):,} now\n"
    for name, side in sides.items():
        (folder / name).write_bytes(b"".join(line + b"\n" for line in side.splitlines()))
    # Not difflib, which takes minutes when thousands of lines have changed.
    options = ("--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--text", "--unified=3")
    output = Git(folder).run("diff", *options, *sides, ok=(0, 1)).stdout.decode(errors="replace")
    hunks = output.partition("\n@@")[2]
    if not hunks:
        return f"{path} differs in its line ends, or is empty\n"
    before = "/dev/null" if old is None else f"a/{path}"
    after = "/dev/null" if new is None else f"b/{path}"
    return f"--- {before}\n+++ {after}\n@@{hunks}"
