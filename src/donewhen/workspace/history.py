"""Chains trees into commits, lays one over another, and shows them as patches."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from donewhen.workspace.git import GITLINK
from donewhen.workspace.revisions import Revisions

_BETWEEN_BEATS = "Changes made between beats"
AFTER_THE_BEAT = "Changes after the beat"


def commit_beat(workspace: Revisions, parent: str, before: str, after: str, message: str) -> str:
    """Commit the tree `after` on one that holds `before`, so that a person's changes between runs are in no beat."""
    held = workspace.git.resolve(f"{parent}^{{tree}}")
    if held != before and workspace.has(before):
        parent = workspace.commit(before, _BETWEEN_BEATS, parent)
    elif held is None:
        return workspace.commit(after, message, None)
    return workspace.git("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, after)


def changed_by_beats(workspace: Revisions, baseline: str, last: str) -> set[str]:
    """Return the paths that the beats up to the commit `last` have changed, less what people did between them."""
    not_theirs = ("--invert-grep", "--fixed-strings", f"--grep={_BETWEEN_BEATS}", f"--grep={AFTER_THE_BEAT}")
    commits = workspace.git("rev-list", "--min-parents=1", *not_theirs, last, f"^{baseline}").split()
    return {path for commit in commits for path in workspace.diff(f"{commit}^", commit)}


def changes(workspace: Revisions, old: str, new: str) -> dict[str, list[str]]:
    """Return the old and new mode, and the old and new object, of each path that differs."""
    found = workspace.git.paths("diff-tree", "-r", "--no-renames", "--relative", "--ignore-submodules=none", old, new)
    pairs = zip(found[::2], found[1::2], strict=True)
    return {
        path: about[1:].split()[:4]
        for about, path in pairs
        if not (workspace.is_outside(path) or workspace.withholds(path))
    }


def folders_of(paths: Iterable[str]) -> set[str]:
    """Return every folder that holds one of these paths, at any depth."""
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}


def submodules_changed(workspace: Revisions, old: str, new: str) -> list[str]:
    return [path for path, about in changes(workspace, old, new).items() if GITLINK in about[:2]]


def with_entries(workspace: Revisions, tree: str, entries: Mapping[str, tuple[str, str]]) -> str:
    """Return the tree with each path set to a mode and an object. The mode `000000` removes the path."""
    prefix = workspace.repository.prefix
    with workspace.index_of(tree) as git:
        lines = [f"{mode} {blob}\t{prefix}{path}" for path, (mode, blob) in entries.items()]
        git("update-index", "-z", "--index-info", given=sorted(lines))  # the removals come first
        return git.write_tree()


def overlaid(workspace: Revisions, old: str, new: str, *, only: Collection[str] | None = None) -> str:
    """Return the tree `old`, with the workspace as `new` has it. What is no part of the workspace's tree stays."""
    found = changes(workspace, old, new)
    entries = {path: (mode, blob) for path, (_, mode, _, blob) in found.items() if only is None or path in only}
    return with_entries(workspace, old, entries)


def with_files(workspace: Revisions, tree: str, paths: Collection[str]) -> str:
    """Return the tree with these files as the disk has them, whatever git ignores."""
    if not paths:
        return tree
    with workspace.index_of(tree) as git:
        git("update-index", "-z", "--add", "--replace", "--stdin", given=paths)
        return git.write_tree()


def patch_to_apply(workspace: Revisions, old: str, new: str) -> bytes:
    """Return a patch for `git apply`, with only what is part of the workspace's tree."""
    return workspace.git.run("diff-tree", "-p", "--binary", old, overlaid(workspace, old, new)).stdout


def patch_to_read(workspace: Revisions, old: str, new: str) -> bytes:
    """Return a patch for people. Of a file over 1 MB it says only that it differs."""
    return workspace.git.run("-c", "core.bigFileThreshold=1m", "diff-tree", "-p", "--relative", old, new).stdout
