"""One bounded action of an agent: its envelope, its journal, and the waits that spend no run."""

import contextlib
import itertools
import json
import time
from dataclasses import replace
from pathlib import Path

from prefect.logging import get_run_logger

from donewhen.agents import handshake
from donewhen.agents.action import Action, run_agent
from donewhen.agents.base import Agent, Setting
from donewhen.agents.custom import reported_usage
from donewhen.goal import confinement
from donewhen.proof.baseline.baseline import stamps
from donewhen.proof.rows import Audit
from donewhen.report import folder
from donewhen.report.contract import protected_lines
from donewhen.report.envelope import Brief, envelope
from donewhen.state.loop.budget import overspent
from donewhen.state.loop.cursor import Cursor
from donewhen.system import cancel, files, text, warden
from donewhen.system.observer import observer
from donewhen.tasks.context import Context
from donewhen.tasks.step import Ending, say, step, warn

JOURNAL, USAGE = "action.json", "agent/usage.json"
"""In the goal's home. They outlive `kill -9` and a server's outage. The agent may write in the second's folder."""


def _ending(action: Action) -> Ending:
    if action.trouble:
        return Ending("RateLimited" if action.trouble.kind == "wait" else "Unable", action.trouble.cause, False)
    if action.blocked:
        return Ending("Blocked", action.blocked, False)
    return Ending("Failed", action.failure, False) if action.failure else Ending("Acted", action.message)


def _title(context: Context, cursor: Cursor, prompt: Path) -> str:
    return f"{cursor.beat_name} · act · {cursor.effort.pending and cursor.effort.pending.agent}"


@step(title=_title, ending=_ending)
def act(context: Context, cursor: Cursor, prompt: Path) -> Action:
    """Run the pending action, and return it with what happened."""
    pending = cursor.effort.pending
    assert pending
    agent = context.file.goal.agents[pending.rung]
    before = stamps(context.file)
    action = run_agent(
        agent,
        pending,
        prompt,
        _setting(context, cursor, agent, prompt),
        logs=folder.made(context.file, "beats", str(cursor.beat_number)),
        record=_record(context, pending),
        time_left=cursor.time_left,
        marker=f"{context.state.marker}={pending.run_id}",
        watch=_Watch(context, cursor),
    )
    wrote = tuple(path for path, stamp in stamps(context.file).items() if stamp != before[path])
    action = _with_its_side_effects(context, cursor, replace(action, wrote=wrote))
    files.write_whole(context.state.home / JOURNAL, json.dumps(action.dump()))
    if action.warning:
        warn(action.warning)
    if not action.trouble:
        said = action.failure or action.headline or "no output"
        say(f"{cursor.beat_name} · {action.agent} · {text.duration(action.seconds)} · {said}")
    return action


def _setting(context: Context, cursor: Cursor, agent: Agent, prompt: Path) -> Setting:
    workspace = context.workspace
    usage = context.state.home / USAGE
    env = context.environment(cursor) | {"DONEWHEN_ENVELOPE": str(prompt), "DONEWHEN_USAGE": str(usage)}
    repository = workspace.repository
    return Setting(
        confinement.for_agent(context.file, confinement.for_checks(context.file, workspace, env), agent),
        usage,
        git_folders=[] if workspace.plain else sorted({repository.git_dir, repository.common_dir}),
        snapshot=context.snapshot.path if context.snapshot else None,
        cost_left=cursor.allowance.cost,
    )


def _with_its_side_effects(context: Context, cursor: Cursor, action: Action) -> Action:
    """Count it as a failure if an agent that could not work left changes, or if one changed its input."""
    if action.trouble:
        has_changed = action.wrote or context.workspace.survey().whole != action.started_on
        failure = f"it changed the workspace, and then {text.one_line(action.trouble.cause)}"
        return replace(action, failure=failure if has_changed else None)
    if context.snapshot and not action.failure and not context.state.inbox(cursor.inbox).is_intact(context.snapshot):
        remedy = "Only read $DONEWHEN_SNAPSHOT; write nothing in it."
        return replace(action, failure="it changed its copy of the input", remedy=remedy)
    return action


def _record(context: Context, action: Action) -> str | None:
    record = context.file.goal.handshake
    return record and handshake.fill(record, action.run_id, context.snapshot.id if context.snapshot else "")


def prepare(context: Context, cursor: Cursor, audit: Audit) -> Path:
    """Lay out what the pending action needs. Returns its envelope."""
    home = context.state.home
    action = cursor.effort.pending
    assert action
    (home / USAGE).parent.mkdir(parents=True, exist_ok=True)
    files.remove(home / USAGE)
    if context.snapshot and not (inbox := context.state.inbox(cursor.inbox)).is_intact(context.snapshot):
        inbox.hand_out(context.snapshot)
    brief = Brief(
        protected_lines(context.file.goal, context.baseline.protected),
        record=_record(context, action),
        snapshot=context.snapshot,
        task=context.task,
        other_tasks=context.in_list.neighbours,
        may_end_with_red_tests=context.in_list.may_end_red,
        earlier_notes=context.in_list.notes,
        merge_note=_merge_note(cursor),
    )
    content = envelope(context.file.goal, cursor, audit, brief)
    path = folder.made(context.file, "beats", str(cursor.beat_number)) / "envelope.md"
    files.write_whole(path, text.safe(content))
    if text.safe(content) != content:  # the objective is unmasked, and so stays out of the workspace
        path = home / "envelope.md"
        files.write_whole(path, content)
    return path


def _merge_note(cursor: Cursor) -> str:
    if cursor.conflicts:
        paths = text.listing(list(cursor.conflicts), 20)
        return (
            f"Your work has been merged with newer work, and they conflict in {paths}. "
            "Edit each so that both sides' intentions hold, and remove any conflict markers. A file that one side "
            "deleted has been kept. No `git merge` is under way."
        )
    if cursor.is_on_a_newer_tree:
        return (
            "Your work has been merged with newer work. Make the checks pass with both, and keep what the other does."
        )
    return ""


class _Watch:
    """Keeps the journal and the people who look on up to date, and names a limit once it is crossed."""

    def __init__(self, context: Context, cursor: Cursor) -> None:
        self._context = context
        self._cursor = cursor
        self._journalled = self._logged = Action("", "")
        self._activity = ""

    def __call__(self, action: Action, activity: str) -> str | None:
        if action.usage != self._journalled.usage or action.seconds - self._journalled.seconds > 5:
            self._journalled = action
            files.write_whole(self._context.state.home / JOURNAL, json.dumps(action.dump()))
        self._context.claim.check()
        cursor = self._cursor.finish_action(replace(action, seconds=0)).charge_action()
        activity = text.one_line(activity)
        limits = cursor.budget
        tokens = cursor.effort.usage.tokens
        used = "tokens not reported" if tokens is None else f"{tokens:,} of {limits.tokens:,} tokens"
        state = f"beat {cursor.effort.iteration} of {limits.runs} · {action.agent} · "
        state += f"{text.duration(round(action.seconds))} · {used}"
        observer().show(state, activity)
        self._context.claim.activity = " · ".join(filter(None, [cursor.beat_name, action.agent, activity]))
        if activity != self._activity and action.seconds - self._logged.seconds > 1:
            self._logged = action
            self._activity = activity
            get_run_logger().info("%s · %s", state, activity)
            observer().log(f"{state} · {activity}")
        limit = overspent(cursor)
        return limit.reason if limit else None


def recover(context: Context, pending: Action) -> Action:
    """End what an action that was cut left running, and tell how far it had come."""
    home = context.state.home
    warden.sweep(f"{context.state.marker}={pending.run_id}")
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
    began = time.monotonic()
    claim = context.claim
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
    return context.read_mail()[1]
