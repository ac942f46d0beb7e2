"""Hands the work to its site when the loop stops: onto the branch if it is proved, and else to where it can be seen."""

from collections.abc import Collection
from pathlib import Path

from donewhen.proof.baseline.baseline import stamps
from donewhen.proof.rows import Audit
from donewhen.report import commit_message
from donewhen.state.loop.cursor import Cursor
from donewhen.state.sites.base import Work
from donewhen.state.sites.secrets import is_secret_store
from donewhen.system import files
from donewhen.tasks.context import Context
from donewhen.tasks.step import Ending, step


@step(title=lambda context, work, tip: "ship", ending=lambda tip: Ending("Shipped"))
def ship(context: Context, work: Work, tip: str | None) -> str | None:
    """Hand proved work over. Returns the commit that the work has come to."""
    context.claim.confirm()
    return context.site.ship(context.workspace, work, tip)


def ship_goal(context: Context, cursor: Cursor, audit: Audit) -> None:
    """Ship a goal's proved work. A task's is shipped by its list, once it is ticked."""
    if not (context.site.is_users_folder or context.task):
        ship(context, work_of(context, cursor, audit), cursor.commit)


def shelve(context: Context, cursor: Cursor, audit: Audit) -> None:
    """Leave a goal's unproved work where the user can look at it. A task's is left there by its list."""
    if not (context.site.is_users_folder or context.task or (cursor.checklist and cursor.decision.cause == "unsigned")):
        context.claim.confirm()
        context.site.shelve(context.workspace, work_of(context, cursor, audit))


def work_of(context: Context, cursor: Cursor, audit: Audit) -> Work:
    message = commit_message.of(context.file.goal, context.task, cursor)
    ignored = ignored_evidence(context, audit.tree.made)
    if cursor.checklist:
        ignored += tuple(path for path in cursor.checklist.ignored_files if (context.file.root / path).is_file())
    return Work(audit.tree.whole, message, ignored, follows_on=bool(context.file.goal.tasks))


def ignored_evidence(context: Context, made_by_checks: Collection[str]) -> tuple[str, ...]:
    """List the ignored files that an agent created and a check has read. One that the user had stays theirs."""
    root = context.file.root
    before = context.baseline.stamps
    created = [path for path, stamp in stamps(context.file).items() if stamp and not before.get(path)]
    inside = filter(None, (files.relative(Path(path), root) for path in created))
    plain = {path for path in inside if (root / path).is_file() and (root / path).resolve() == root / path}
    ignored = context.workspace.ignored(plain.difference(made_by_checks))
    return tuple(sorted(path for path in ignored if not is_secret_store(root, path)))
