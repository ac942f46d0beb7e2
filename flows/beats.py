"""The loop: judge, then act. The cursor is saved before each action and at each stop."""

import itertools
import time
import uuid
from dataclasses import replace

from donewhen.agents.action import Action
from donewhen.errors import DonewhenError
from donewhen.goal.terms import terms
from donewhen.proof import approval
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.rows import Audit
from donewhen.state.loop.cursor import Cursor
from donewhen.state.loop.decide import exhausted
from donewhen.system import text
from donewhen.tasks import act, admit, deliver, judge, publish
from donewhen.tasks.context import Context
from donewhen.tasks.step import say, warn


def approve(context: Context, cursor: Cursor) -> tuple[Cursor, Audit | None]:
    """Take the baseline, or amend the one that is stored. A new baseline's audit serves as the loop's first."""
    store, workspace = context.store, context.workspace
    if not store.baseline or cursor.contract.meaning != store.file.goal.meaning:
        context.site.set_up(workspace)
    approved = cursor.approved(store.file.goal)
    if not store.baseline:
        return take_baseline(context, approved)
    agents_work = admit.not_to_take_in(context, context.baseline, store.cursor)
    known = judge.circumstances(context, cursor, "baseline")
    baseline = approval.amend(context.file, workspace, context.baseline, agents_work, known)
    return save_baseline(
        context, replace(approved, drift=baseline.changed_digests(workspace, workspace.survey())), baseline
    ), None


def take_baseline(context: Context, cursor: Cursor) -> tuple[Cursor, Audit]:
    workspace = context.workspace
    known = judge.circumstances(context, cursor, "baseline")
    baseline, report = approval.approve(context.file, workspace, known, is_the_first=not context.store.baseline)
    judge.warn_of_big_files(context, set(workspace.files(baseline.commit)) - workspace.tracked())
    return save_baseline(context, replace(cursor, drift={}), baseline), report


def save_baseline(context: Context, cursor: Cursor, baseline: Baseline) -> Cursor:
    baseline = replace(baseline, terms=terms(context.store.file.goal))  # a task's goal is not the one approved
    judge.keep_baseline(context, baseline)
    context.store.save(cursor, baseline)
    admit.secure(context, baseline)
    return cursor


def beats(context: Context, cursor: Cursor, first: Audit | None = None) -> tuple[Cursor, Audit]:
    """Go round until a decision stops the loop. `first` is an audit of the tree as it stands, if there is one."""
    with publish.Publisher(context) as publisher:
        cursor, report = end_beat(context, cursor, publisher, first)
        while cursor.decision.outcome == "running":
            step = _act if context.file.goal.agents else _watch
            cursor = step(context, cursor, report, publisher)
            cursor, report = end_beat(context, cursor, publisher)
    return cursor, report


def end_beat(
    context: Context, cursor: Cursor, publisher: publish.Publisher, first: Audit | None = None
) -> tuple[Cursor, Audit]:
    """Judge the tree, tell people, and hand the work over if the loop stops."""
    action = cursor.effort.pending if cursor.in_a_beat else None
    stage = "baseline" if first else judge.stage_of(cursor)
    cursor, report = judge.judge(context, cursor, stage, first)
    has_stopped = cursor.decision.outcome != "running"
    if has_stopped or not context.file.goal.agents:  # else the save before the next action follows at once
        context.store.save(cursor)
    publisher.publish(stage, cursor, report, action)
    if has_stopped:
        deliver.hand_over(context, cursor, report)
    return cursor, report


def _watch(context: Context, cursor: Cursor, report: Audit, publisher: publish.Publisher) -> Cursor:
    """Wait in place of an action, for a goal with no agents."""
    publisher.send_beats()
    seconds = act.wait(context, min(context.file.goal.interval, cursor.time_left), "watching")
    return cursor.started(Action("", "waiting", started_on=report.tree.whole, failure=None, seconds=seconds))


def _act(context: Context, cursor: Cursor, report: Audit, publisher: publish.Publisher) -> Cursor:
    """Have the first agent that is able to work take an action, which stays pending until it is judged."""
    store, agents, causes = context.store, context.file.goal.agents, []
    for rung in range(min(cursor.effort.rung, len(agents) - 1), len(agents)):
        label, deadline = text.one_line(agents[rung].label), None
        for tries in itertools.count(1):
            cursor = cursor.started(Action(uuid.uuid4().hex, label, rung, report.tree.whole))
            prompt = act.prepare(context, cursor, report)
            store.save(cursor)  # a crash from here on still counts the beat
            publisher.send_beats()
            action = act.act(context, cursor, prompt)
            cursor = cursor.finished(action)
            if not action.trouble:
                return cursor
            cursor = store.save(replace(cursor.settled(), drift=judge.hash_protected_changes(context)))
            if exhausted(cursor):
                return cursor
            deadline = deadline or time.monotonic() + cursor.budget.wait
            cause = f"{label}: {text.one_line(action.trouble.cause, 500)}"
            pause = action.trouble.pause(tries, deadline - time.monotonic())
            if pause is None:
                too_long = f", for longer than limits.wait ({text.duration(cursor.budget.wait)})"
                causes.append(cause + too_long if action.trouble.kind == "wait" else cause)
                warn(causes[-1])
                break
            say(f"{cause}; waiting {text.duration(pause)}")
            cursor = cursor.took(act.wait(context, min(pause, cursor.time_left), f"waiting for {label}"))
            if exhausted(cursor) or act.is_asked_to_stop(context):
                return cursor
    store.save(cursor)
    raise DonewhenError(f"no agent is able to work. {'; '.join(causes)}")
