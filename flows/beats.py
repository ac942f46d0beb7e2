"""The loop: audit, decide, act. It is saved before each action and at each stop."""

import itertools
import time
import uuid
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace

from donewhen.agents.action import Action
from donewhen.baseline.baseline import Baseline
from donewhen.errors import DonewhenError
from donewhen.loop.cursor import Cursor
from donewhen.loop.decide import exhausted
from donewhen.loop.evidence import absorb
from donewhen.proof import approval
from donewhen.proof.audit import audit
from donewhen.proof.rows import Audit
from donewhen.system import text
from donewhen.tasks import act, admit, deliver, gate, publish
from donewhen.tasks.context import Context
from donewhen.tasks.step import say, warn


def approve(context: Context, old: Baseline | None, cursor: Cursor) -> tuple[Baseline, Cursor, Audit | None]:
    """Take the baseline, whose audit then serves as the loop's first, or amend it."""
    file, store, workspace = context.file, context.store, context.workspace
    if context.clone and (not old or cursor.contract.meaning != file.goal.meaning):
        admit.set_up(file, workspace)
    known, report = gate.circumstances(context, cursor, "baseline"), None
    if old:
        baseline = approval.amend(file, workspace, old, admit.not_to_take_in(context, old, store.cursor), known)
    else:
        baseline, report = approval.approve(file, workspace, known)
        gate.warn_of_big_files(context, set(workspace.files(baseline.commit)) - workspace.tracked())
    gate.keep(context, baseline, cursor, None)
    drift = baseline.left(workspace, workspace.survey()) if old else {}
    cursor = store.save(replace(cursor.approved(file.goal), drift=drift), baseline)
    admit.secure(context, baseline)
    return baseline, cursor, report


def beats(context: Context, baseline: Baseline, cursor: Cursor, first: Audit | None) -> Cursor:
    with ThreadPoolExecutor(1) as sender:
        return _beats(context, baseline, cursor, first, sender)


def _beats(context: Context, baseline: Baseline, cursor: Cursor, first: Audit | None, sender: Executor) -> Cursor:
    file, store, progress = context.file, context.store, publish.Progress()
    stage, report = "baseline", first
    while True:
        if report is None:
            baseline = baseline.revived(context.workspace)
            stage = f"beat {cursor.effort.iteration}" if cursor.in_a_beat else "start"
            report = audit(file, context.workspace, baseline, gate.circumstances(context, cursor, stage))
        action = cursor.effort.pending if cursor.in_a_beat else None
        if action:
            cursor = replace(cursor, commit=gate.keep(context, baseline, cursor, report))
        changed = gate.changed_files(context, cursor, report)
        gate.warn_of_big_files(context, changed)
        cursor, report = absorb(cursor, report, file.goal, changed)
        cursor = cursor.decided(gate.decision(stage, cursor, report))
        stopped = cursor.decision.outcome != "running"
        if stopped or not file.goal.agents:  # else the save before the next action follows at once
            store.save(cursor)
        publish.findings(context, stage, cursor, report)
        if action:
            publish.publish_beat(sender, context, cursor.beats[-1], action, report)
        progress.update(cursor.result())
        if stopped:
            publish.publish_audit(file.goal, cursor.result(), report, cursor.beats)
            deliver.to_branch(context, baseline, cursor, report)
        if stopped or context.hand_over:
            return context.hand_over(context, cursor, report) if context.hand_over else cursor
        cursor = _act(context, baseline, cursor, report) if file.goal.agents else _watch(context, cursor, report)
        report = None


def _watch(context: Context, cursor: Cursor, report: Audit) -> Cursor:
    """With no agents, a wait stands in for the action."""
    seconds = act.wait(context, min(context.file.goal.interval, cursor.time_left), "watching")
    return cursor.started(Action("", "waiting", started_on=report.tree.whole, failure=None, seconds=seconds))


def _act(context: Context, baseline: Baseline, cursor: Cursor, report: Audit) -> Cursor:
    """Leaves an action pending, unless the budget ran out on attempts that spent no run."""
    store, agents, causes = context.store, context.file.goal.agents, []
    for rung in range(min(cursor.effort.rung, len(agents) - 1), len(agents)):
        label, deadline = text.one_line(agents[rung].label), None
        for tries in itertools.count(1):
            cursor = cursor.started(Action(uuid.uuid4().hex, label, rung, report.tree.whole))
            prompt = act.prepare(context, baseline, cursor, report)
            action = act.act(context, store.save(cursor), prompt)
            cursor = cursor.finished(action)
            if not action.trouble:
                return cursor
            cursor = store.save(replace(cursor.settled(), drift=gate.left_by_agents(context, baseline)))
            if exhausted(cursor):
                return cursor
            deadline = deadline or time.monotonic() + cursor.budget.wait
            cause = f"{label}: {text.one_line(action.trouble.cause, 500)}"
            pause = act.pause_after(action.trouble, tries, deadline - time.monotonic())
            if pause is None:
                too_long = f", for longer than limits.wait ({text.duration(cursor.budget.wait)})"
                causes.append(cause + too_long if action.trouble.kind == "wait" else cause)
                warn(causes[-1])
                break
            say(f"{cause}; waiting {text.duration(pause)}")
            cursor = cursor.took(act.wait(context, min(pause, cursor.time_left), f"waiting for {label}"))
            if exhausted(cursor):
                return cursor
    store.save(cursor)
    raise DonewhenError(f"no agent is able to work. {'; '.join(causes)}")
