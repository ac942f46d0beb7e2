"""Says in a few lines which files some work adds, changes and deletes."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from donewhen.goal.setup import inferred_setup, touches_dependencies
from donewhen.system import text

_MOST_NAMED = 8
_MOST_OF_A_FOLDER = 3


def how_changed(letter: str) -> str:
    """Return the word for git's letter."""
    return {"A": "added", "D": "deleted"}.get(letter, "changed")


def summary(diff: Mapping[str, str]) -> list[str]:
    """Return a line that counts the files, and lines that name the deleted and the new ones."""
    paths: dict[str, list[str]] = {"added": [], "changed": [], "deleted": []}
    for path, letter in diff.items():
        paths[how_changed(letter)].append(path)
    counts = ", ".join(f"{len(found):,} {how}" for how, found in paths.items())
    named = [f"  {how}: {_by_folder(paths[how])}" for how in ("deleted", "added") if paths[how]]
    return [f"files: {counts}", *named] if diff else ["files: none has changed"]


def _by_folder(paths: Sequence[str]) -> str:
    """Name the files. Where they are many, a crowded folder stands for those in it."""
    folders = defaultdict(list)
    for path in sorted(paths):
        folders[path.partition("/")[0]].append(path)
    names = []
    for _, held in sorted(folders.items(), key=lambda entry: -len(entry[1])):
        if len(paths) > _MOST_NAMED and len(held) > _MOST_OF_A_FOLDER:
            names.append(f"{len(held):,} in {_shared_folder(held)}/")
        else:
            names += held
    return text.listing([text.one_line(name) for name in names], _MOST_NAMED)


def _shared_folder(paths: Sequence[str]) -> str:
    return os.path.commonpath([os.path.dirname(path) for path in paths])


def to_install(paths: Sequence[str], root: Path, setup: str | None) -> list[str]:
    """Return a line on the changed files that declare dependencies, if there are any. Paths start at `root`."""
    manifests = [path for path in paths if touches_dependencies([path])]
    if not manifests:
        return []
    is_at_the_root = any("/" not in path.removeprefix("requirements/") for path in manifests)
    command = setup or (inferred_setup(root) if is_at_the_root else None)
    said = f"The work changes {text.listing(manifests)}, so you may have dependencies to install"
    return [text.safe(f"{said}: {command}" if command else f"{said}.")]
