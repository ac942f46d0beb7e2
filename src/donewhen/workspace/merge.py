"""Merges trees without touching the disk or the user's index."""

import tempfile
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.system import text
from donewhen.workspace.git import Git
from donewhen.workspace.revisions import Revisions


class Conflict(DonewhenError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(text.safe(text.listing(paths)))


def merged(workspace: Revisions, base: str, ours: str, theirs: str) -> str:
    """Return the tree `ours`, with what changed from `base` to `theirs`. Raises Conflict, which names the paths."""
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as folder:
        git = Git(workspace.repository.top, **workspace.git.env).but(GIT_INDEX_FILE=f"{folder}/index")
        git("read-tree", "-i", "-m", "--aggressive", base, ours, theirs)
        unmerged: dict[str, list[list[str]]] = {}
        for entry in git.paths("ls-files", "--unmerged"):
            about, _, path = entry.partition("\t")
            unmerged.setdefault(path, []).append(about.split())
        entries = {path: _merged_file(git, stages, Path(folder)) for path, stages in unmerged.items()}
        if conflicts := [path for path, entry in entries.items() if entry is None]:
            raise Conflict(conflicts)
        git("update-index", "-z", "--index-info", given=[f"{entry}\t{path}" for path, entry in entries.items()])
        return git("write-tree")


def _merged_file(git: Git, stages: list[list[str]], folder: Path) -> str | None:
    """Return the mode and the blob of a file that both sides changed, or None if their changes conflict."""
    if len(stages) != 3 or not all(mode.startswith("100") for mode, _, _ in stages):
        return None
    for name, (_, blob, _) in zip(("base", "ours", "theirs"), stages, strict=True):
        (folder / name).write_bytes(git.run("cat-file", "blob", blob).stdout)
    sides = [str(folder / name) for name in ("ours", "base", "theirs")]
    if git.run("merge-file", "--quiet", *sides, ok=tuple(range(256))).returncode:
        return None
    base, ours, theirs = (mode for mode, _, _ in stages)
    return f"{theirs if ours == base else ours} {git('hash-object', '-w', '--no-filters', sides[0])}"
