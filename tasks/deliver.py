"""Hands the work to its site when the loop stops."""

from pathlib import Path

from donewhen.proof.baseline.baseline import stamps
from donewhen.proof.rows import Audit
from donewhen.report import commit_message
from donewhen.state.loop.cursor import Cursor
from donewhen.state.sites.base import Work
from donewhen.state.sites.secrets import is_secret_store
from donewhen.system import files
from donewhen.tasks.context import Context


def hand_over(context: Context, cursor: Cursor, audit: Audit) -> None:
    """Ship the work if it is proved, and shelve it otherwise."""
    is_proved = cursor.decision.outcome == "proved"
    if context.site.is_users_folder or (context.task and is_proved):  # a task ships once it is ticked
        return
    goal = context.file.goal
    result = cursor.result().but(outcome=cursor.decision.outcome, reason=cursor.decision.reason)
    message = commit_message.of(context.task.title if context.task else goal.objective, result, audit.public(goal))
    if not is_proved:
        message = f"Unproved: {message}"
    context.store.claim.confirm()
    if is_proved:
        work = Work(audit.tree.whole, message, ignored_evidence(context, audit))
        context.site.ship(context.workspace, work, cursor.commit)
    else:
        context.site.shelve(context.workspace, Work(audit.tree.whole, message, follows_on=bool(context.task)))


def ignored_evidence(context: Context, audit: Audit) -> tuple[str, ...]:
    """List the ignored files that an agent created and a check has read. One that the user had stays theirs."""
    root, baseline = context.file.root, context.baseline
    created = [path for path, stamp in stamps(context.file).items() if stamp and not baseline.stamps.get(path)]
    inside = filter(None, (files.relative(Path(path), root) for path in created))
    plain = {path for path in inside if (root / path).is_file() and (root / path).resolve() == root / path}
    ignored = context.workspace.ignored(plain - audit.tree.made)
    return tuple(sorted(path for path in ignored if not is_secret_store(root, path)))
