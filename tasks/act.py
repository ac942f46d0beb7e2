"""An action as a task run: its envelope, its journal, and the waits that spend no run."""

import contextlib
import itertools
import json
import time
from dataclasses import replace
from pathlib import Path

from prefect.logging import get_run_logger

from donewhen.agents import handshake
from donewhen.agents.action import Action, run_agent
from donewhen.agents.base import Setting
from donewhen.agents.custom import reported_usage
from donewhen.goal import confinement
from donewhen.proof.baseline.baseline import stamps
from donewhen.proof.rows import Audit
from donewhen.report import folder
from donewhen.report.contract import protected_lines
from donewhen.report.envelope import Brief, envelope
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import Cursor
from donewhen.state.loop.decide import overspent
from donewhen.system import cancel, files, text, warden
from donewhen.system.observer import observer
from donewhen.tasks.context import Context
from donewhen.tasks.step import Step, say, warn

JOURNAL, USAGE = "action.json", "agent/usage.json"
"""In the goal's home. They outlive `kill -9` and a server's outage. The agent may write in the second's folder."""


def _ending(action: Action) -> tuple[str, str, bool]:
    if action.trouble:
        return "RateLimited" if action.trouble.kind == "wait" else "Unable", action.trouble.cause, False
    if action.blocked:
        return "Blocked", action.blocked, False
    return ("Failed", action.failure, False) if action.failure else ("Acted", action.message, True)


_act = Step[Action]("act", _ending)


def _record(context: Context, action: Action) -> str | None:
    record = context.file.goal.handshake
    return record and handshake.fill(record, action.run_id, context.snapshot.id if context.snapshot else "")


def prepare(context: Context, cursor: Cursor, audit: Audit) -> Path:
    """Lay out what the pending action needs. Returns its envelope."""
    goal, snapshot, action = context.file.goal, context.snapshot, cursor.effort.pending
    assert action and context.store.baseline
    (context.store.home / USAGE).parent.mkdir(parents=True, exist_ok=True)
    files.remove(context.store.home / USAGE)
    if snapshot and not (inbox := context.store.inbox(cursor.inbox)).is_intact(snapshot):
        inbox.hand_out(snapshot)
    brief = Brief(protected_lines(goal, context.store.baseline.protected), _record(context, action), snapshot)
    if context.task:
        tasks = checklist.results(cursor, context.store.tasks)
        at = [task.id for task in tasks].index(context.task.id)
        brief = replace(brief, task=context.task, other_tasks=tasks[max(at - 30, 0) : at] + tasks[at + 1 : at + 31])
    path = folder.made(context.file, "beats", str(cursor.beat_number)) / "envelope.md"
    files.write_whole(path, envelope(goal, cursor, audit, brief))
    return path


def act(context: Context, cursor: Cursor, prompt: Path) -> Action:
    """Run the pending action."""
    store, workspace, snapshot, pending = context.store, context.workspace, context.snapshot, cursor.effort.pending
    assert pending
    cost, repository, before = cursor.budget.cost, workspace.repository, stamps(context.file)
    agent = context.file.goal.agents[pending.rung]
    env = context.environment(cursor) | {"DONEWHEN_ENVELOPE": str(prompt), "DONEWHEN_USAGE": str(store.home / USAGE)}
    setting = Setting(
        confinement.for_agent(context.file, confinement.for_checks(context.file, workspace, env), agent),
        store.home / USAGE,
        git_folders=[] if workspace.plain else sorted({repository.git_dir, repository.common_dir}),
        snapshot=snapshot.path if snapshot else None,
        cost_left=cost and cost - (cursor.effort.usage.cost_usd or 0),
    )

    def run() -> Action:
        action = run_agent(
            agent,
            pending,
            prompt,
            setting,
            record=_record(context, pending),
            time_left=cursor.time_left,
            marker=f"{store.marker}={pending.run_id}",
            watch=_Watch(context, cursor),
        )
        action = replace(action, wrote=tuple(p for p, stamp in stamps(context.file).items() if stamp != before[p]))
        if action.trouble:
            changed = action.wrote or workspace.survey().whole != action.started_on
            failure = f"it changed the workspace, and then {text.one_line(action.trouble.cause)}"
            return replace(action, failure=failure if changed else None)
        if snapshot and not action.failure and not store.inbox(cursor.inbox).is_intact(snapshot):
            remedy = "Only read $DONEWHEN_SNAPSHOT; write nothing in it."
            return replace(action, failure="it changed its copy of the input", remedy=remedy)
        return action

    beat = cursor.beat_name
    action = _act(f"{beat} · act · {pending.agent}", run)
    files.write_whole(store.home / JOURNAL, json.dumps(action.dump()))
    if action.warning:
        warn(action.warning)
    if not action.trouble:
        said = action.failure or action.headline or "no output"
        say(f"{beat} · {action.agent} · {text.duration(action.seconds)} · {said}")
    return action


class _Watch:
    """Keeps the journal and the people who look on up to date, and names a limit once it is crossed."""

    def __init__(self, context: Context, cursor: Cursor) -> None:
        self._store, self._cursor = context.store, cursor
        self._journalled = self._logged = Action("", "")
        self._activity = ""

    def __call__(self, action: Action, activity: str) -> str | None:
        if action.usage != self._journalled.usage or action.seconds - self._journalled.seconds > 5:
            self._journalled = action
            files.write_whole(self._store.home / JOURNAL, json.dumps(action.dump()))
        self._store.claim.check()
        cursor, activity = self._cursor.finished(replace(action, seconds=0)).settled(), text.one_line(activity)
        limits, tokens = cursor.budget, cursor.effort.usage.tokens
        used = "tokens not reported" if tokens is None else f"{tokens:,} of {limits.tokens:,} tokens"
        state = f"beat {cursor.effort.iteration} of {limits.runs} · {action.agent} · "
        state += f"{text.duration(round(action.seconds))} · {used}"
        observer().show(state, activity)
        self._store.claim.activity = " · ".join(filter(None, [cursor.beat_name, action.agent, activity]))
        if activity != self._activity and action.seconds - self._logged.seconds > 1:
            self._logged, self._activity = action, activity
            get_run_logger().info("%s · %s", state, activity)
            observer().log(f"{state} · {activity}")
        limit = overspent(cursor)
        return limit.reason if limit else None


def recover(context: Context, pending: Action) -> Action:
    """End what an action that was cut left running, and tell how far it had come."""
    home = context.store.home
    warden.sweep(f"{context.store.marker}={pending.run_id}")
    action = pending
    with contextlib.suppress(OSError, ValueError):
        journalled = Action.read(json.loads((home / JOURNAL).read_bytes()))
        if journalled.run_id == pending.run_id:
            # In a new clone the action's work is gone, so it cannot count as having ended well.
            action = journalled if context.site.lasts else replace(pending, usage=journalled.usage)
    usage = reported_usage(home / USAGE) if (home / USAGE).exists() else None
    return replace(action, usage=usage or action.usage)


def wait(context: Context, seconds: float, why: str) -> float:
    """Wait, unless a person asks the goal to stop. Returns for how long."""
    began, claim = time.monotonic(), context.store.claim
    claim.activity = why
    for second in itertools.count(1):
        left = seconds - (time.monotonic() - began)
        if left <= 0:
            break
        claim.check()
        if second % 5 == 0 and is_asked_to_stop(context):
            return seconds - left
        observer().show(f"{why} · {text.duration(round(left))} left")
        cancel.sleep(min(left, 1))
    return seconds


def is_asked_to_stop(context: Context) -> bool:
    return context.store.mailbox.read(context.store.claim.name)[1]
