"""Tells whether git is in the middle of a merge or its like."""

from donewhen.workspace.revisions import Revisions

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer/todo": "cherry-pick",
}
"""What git keeps in its directory while each is under way."""
_REFS = ("CHERRY_PICK_HEAD", "REVERT_HEAD")
"""These are no files in a repository that keeps its refs in a reftable."""


def unfinished_operation(workspace: Revisions) -> str | None:
    """Return the git command that waits to be continued or aborted, if there is one."""
    git_dir = workspace.repository.git_dir
    refs = _REFS if (git_dir / "reftable").is_dir() else ()
    for mark, operation in _OPERATIONS.items():
        if (git_dir / mark).exists() or (mark in refs and workspace.git.resolve(mark)):
            return operation
    return None
