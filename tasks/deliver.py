"""Hands proved work over, where it was not done in the user's own folder."""

from pathlib import Path

from donewhen.baseline.baseline import Baseline, stamps
from donewhen.loop.cursor import Cursor
from donewhen.proof.rows import Audit
from donewhen.report.markdown import spending
from donewhen.state import processes
from donewhen.system import files, text
from donewhen.tasks.context import Context
from donewhen.tasks.step import warn
from donewhen.workspace import history


def look_ahead(context: Context) -> None:
    """Before any work: is the goal's branch free, or is another goal at work in its folder?"""
    store = context.store
    if store.checkout and store.cursor.decision.outcome != "proved":
        store.checkout.branch.refuse_if_taken()
    if store.checkout or context.clone:
        return
    others = {record.name.split("-")[1] for record in store.source.find(f"-{store.whereabouts[1]}-")} - {store.key}
    if any(processes.is_live(claim) for key in others for claim in store.source.find(f"donewhen-{key}-claim-")):
        warn("another goal is running in this folder, and each will see the other's edits. `run --branch` avoids that")


def tree(context: Context, baseline: Baseline, audit: Audit) -> str:
    """The audited tree, with the ignored files that an agent wrote and a check has read: the proof rests on them."""
    root = context.file.root
    written = [path for path, stamp in stamps(context.file).items() if stamp and stamp != baseline.stamps.get(path)]
    inside = {files.relative(Path(path), root) for path in written}
    plain = {path for path in inside if path and (root / path).is_file() and (root / path).resolve() == root / path}
    ignored = context.workspace.ignored(plain - audit.tree.made)
    return history.with_files(context.workspace, audit.tree.whole, sorted(ignored))


def to_branch(context: Context, baseline: Baseline, cursor: Cursor, audit: Audit) -> None:
    checkout, goal = context.store.checkout, context.file.goal
    if not checkout or cursor.decision.outcome != "proved":
        return
    objective = text.safe(goal.objective).strip()
    subject = text.one_line(objective.partition("\n")[0], 72)
    rows = "\n".join(f"- {row.id}: {row.status}. {text.one_line(row.evidence)}" for row in audit.public(goal).rows)
    verdict = f"Verdict: {cursor.decision.reason} ({spending(cursor.result())})."
    paragraphs = [subject, objective, verdict, rows] if subject != objective else [subject, verdict, rows]
    context.store.claim.confirm()
    checkout.branch.ship(context.workspace, tree(context, baseline, audit), "\n\n".join(paragraphs))
