"""Finds the ignored files that a goal's checks name. A proof may rest on them, so they go with the work."""

from pathlib import Path

from donewhen.goal.model import Goal
from donewhen.state.sites.secrets import is_secret_store
from donewhen.system import files
from donewhen.workspace.workspace import Workspace


def ignored_files_named_by(goal: Goal, workspace: Workspace) -> set[str]:
    """Return them as named from the repository's top. Links, secrets and what the checks wrote are left out."""
    whole = workspace.from_top()
    named = (check.path for check in goal.all_checks if check.path and not workspace.is_made(check.path))
    inside = filter(None, (files.relative(workspace.root / path, whole.root) for path in named))
    found = {path for path in inside if _is_a_plain_file(whole.root / path) and not whole.is_outside(path)}
    return {path for path in whole.ignored(found) if not is_secret_store(whole.root, path)}


def _is_a_plain_file(path: Path) -> bool:
    return path.is_file() and path.resolve() == path
