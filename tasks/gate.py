"""The audit, with each requirement's gate as a task run, and the decision that follows it."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from dataclasses import replace

from donewhen.agents.action import Action
from donewhen.baseline.baseline import Baseline
from donewhen.loop import decide
from donewhen.loop.cursor import Cursor, Decision
from donewhen.proof.audit import Circumstances
from donewhen.proof.rows import Audit, Row
from donewhen.report import folder
from donewhen.report.observer import observer
from donewhen.tasks import deliver
from donewhen.tasks.context import Context
from donewhen.tasks.step import Step, warn
from donewhen.workspace import history
from donewhen.workspace.git import GitError

BIG_FILE = 40_000_000

_gate = Step[Row]("gate", lambda row: (row.status.title(), row.evidence, row.status == "proved"))
_decide = Step[Decision]("decide", lambda d: ("Retry" if d.outcome == "running" else d.outcome.title(), d.reason, True))


def gate(stage: str, name: str, judge: Callable[[], Row]) -> Row:
    observer().show(f"{stage} · checking {name}")
    return _gate(f"{stage} · gate · {name}", judge)


def circumstances(context: Context, cursor: Cursor, stage: str) -> Circumstances:
    last = cursor.effort.pending or cursor.effort.action
    wrote = last.wrote if last else ()
    return Circumstances(
        context.environment(cursor),
        context.store.signature,
        functools.partial(gate, stage),
        cursor.effort.failed_on,
        written=wrote if context.snapshot else None,
        logs=folder.made(context.file, "beats", str(cursor.beat_number)) if cursor.in_a_beat else None,
        opinions=cursor.opinions,
        allowance=cursor.allowance,
    )


def decision(stage: str, cursor: Cursor, audit: Audit) -> Decision:
    return _decide(f"{stage} · decide", functools.partial(decide.decide, cursor, audit))


def keep(context: Context, baseline: Baseline, cursor: Cursor, audit: Audit | None) -> str | None:
    """Keep the baseline as a commit, and the tree after a beat. Returns the last beat's commit."""
    workspace, refs, goal, commit = context.workspace, context.store.refs, context.file.goal, cursor.commit
    commits = {f"{refs}/baseline": baseline.commit}
    pushed = dict(commits)
    if audit and (action := cursor.effort.pending):
        after, message = _tree_after(context, action, audit), f"{goal.id}: beat {cursor.beat_number}"
        commit = history.commit_beat(workspace, commit or baseline.commit, action.started_on, after, message)
        commits[f"{refs}/beat-{cursor.beat_number}"] = commit
        if after != audit.tree.whole:
            commit = commits[f"{refs}/audited"] = workspace.commit(audit.tree.whole, "Changes after the beat", commit)
        if context.clone and not audit.open and (tree := deliver.tree(context, baseline, audit)) != audit.tree.whole:
            commit = workspace.commit(tree, f"{goal.id}: the ignored files that the proof rests on", commit)
        pushed[f"refs/heads/donewhen/{goal.id}"] = commit
    workspace.set_refs(commits)
    if context.clone:
        context.store.claim.confirm()
        context.clone.push(pushed)
    return commit


def _tree_after(context: Context, action: Action, audit: Audit) -> str:
    return action.ended_on if action.ended_on and context.workspace.has(action.ended_on) else audit.tree.whole


def changed_files(context: Context, cursor: Cursor, audit: Audit) -> list[str]:
    action = cursor.effort.pending
    if action and action.started_on:
        with contextlib.suppress(GitError):  # the agent may have pruned the tree that it started on
            return sorted(context.workspace.diff(action.started_on, _tree_after(context, action, audit)))
    return []


def left_by_agents(context: Context, baseline: Baseline) -> dict[str, str | None]:
    """For an action that no audit has followed."""
    tree = context.workspace.survey()
    return baseline.revived(context.workspace).left(context.workspace, tree)


def warn_of_big_files(context: Context, changed: Iterable[str]) -> None:
    for path in changed:
        with contextlib.suppress(OSError):
            if (size := (context.file.root / path).lstat().st_size) > BIG_FILE:
                warn(f"{path} is {size // 10**6} MB, and each version of it is kept in git. If it is output, ignore it")


def after_a_session(context: Context, cursor: Cursor) -> Cursor:
    """What has changed while a session held the goal is its agent's work, whether or not a beat has seen it."""
    baseline = context.store.baseline
    return replace(cursor, drift=left_by_agents(context, baseline)) if baseline and context.store.is_held else cursor
