"""Reads paths inside submodules, of which git's own commands show only the commit."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from donewhen.workspace.workspace import Workspace


def locate(workspace: Workspace, revision: str, path: str) -> tuple[Workspace, str, str]:
    """Return the repository that holds a path, its commit at `revision`, and the path as named from there."""
    parts = path.split("/")
    for depth in range(1, len(parts)):
        folder = "/".join(parts[:depth])
        inner = workspace.submodule(workspace.root / folder)
        commit = workspace.git.resolve(f"{revision}:./{folder}") if inner else None
        if inner and commit and inner.has(commit):
            return locate(inner, commit, "/".join(parts[depth:]))
    return workspace, revision, path


def read(workspace: Workspace, revision: str, path: str) -> bytes | None:
    """Return a file's bytes at a revision, or None if it has no such file."""
    holder, commit, name = locate(workspace, revision, path)
    return holder.read(commit, name)


def around(workspace: Workspace, paths: Iterable[str]) -> set[str]:
    """Return the submodules in which any of these paths lie."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}
    return {folder for folder in folders if workspace.submodule(workspace.root / folder)}


def files(workspace: Workspace, revision: str, submodule: str) -> list[str]:
    """Return a submodule's files at a revision, named from the workspace."""
    inner, commit, rest = locate(workspace, revision, f"{submodule}/")
    if rest:  # the revision has no submodule there
        return []
    return [f"{submodule}/{path}" for path in inner.files(commit)]


def diff(workspace: Workspace, old: str, new: str, submodules: Iterable[str]) -> dict[str, str]:
    """Return `Workspace.diff`, with each of these submodules replaced by the files that differ inside it."""
    found = dict(workspace.diff(old, new))
    for submodule in sorted(submodules):
        if found.get(submodule) != "M":
            continue
        inner, before, old_rest = locate(workspace, old, f"{submodule}/")
        _, after, new_rest = locate(workspace, new, f"{submodule}/")
        if not (old_rest or new_rest):
            del found[submodule]
            found |= {f"{submodule}/{path}": how for path, how in inner.diff(before, after).items()}
    return found
