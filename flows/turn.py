"""What a retry does: the first agent on the ladder that is able to work takes one action."""

import itertools
import time
import uuid

from donewhen.agents.action import Action
from donewhen.errors import DonewhenError
from donewhen.flows.run import Run
from donewhen.proof.rows import Audit
from donewhen.state.loop.budget import exhausted
from donewhen.state.loop.cursor import Cursor
from donewhen.system import cancel, text
from donewhen.tasks import act
from donewhen.tasks.record import with_protected_changes
from donewhen.tasks.step import say, warn


def take_a_turn(run: Run, cursor: Cursor, audit: Audit) -> Cursor:
    """Have an agent act on the audit. Its action stays pending in the cursor until the gates have judged it."""
    agents = run.file.goal.agents
    if not agents:
        return _wait_for_others(run, cursor, audit)
    causes = []
    for rung in range(min(cursor.effort.rung, len(agents) - 1), len(agents)):
        cursor, cause = _try_agent(run, cursor, audit, rung)
        if not cause:
            return cursor
        warn(cause)
        causes.append(cause)
    run.save(cursor)
    raise DonewhenError(f"no agent is able to work. {'; '.join(causes)}")


def _try_agent(run: Run, cursor: Cursor, audit: Audit, rung: int) -> tuple[Cursor, str | None]:
    """Run one agent, and wait for it while it is rate-limited. If it cannot work, the cause comes back too."""
    label = text.one_line(run.file.goal.agents[rung].label)
    deadline = None
    for tries in itertools.count(1):
        cancel.check()
        cursor = cursor.start_action(Action(uuid.uuid4().hex, label, rung, audit.tree.whole))
        prompt = act.prepare(run, cursor, audit)
        run.save(cursor)  # a crash from here on still counts the beat
        action = act.act(run, cursor, prompt)
        cursor = cursor.finish_action(action)
        if not action.trouble:
            break
        cursor = run.save(with_protected_changes(run, cursor.charge_action()))
        if exhausted(cursor):
            break
        deadline = deadline or time.monotonic() + cursor.budget.wait
        cause = f"{label}: {text.one_line(action.trouble.cause, 500)}"
        pause = action.trouble.pause(tries, deadline - time.monotonic())
        if pause is None:
            too_long = f", for longer than limits.wait ({text.duration(cursor.budget.wait)})"
            return cursor, cause + too_long if action.trouble.kind == "wait" else cause
        say(f"{cause}; waiting {text.duration(pause)}")
        cursor = cursor.add_time(act.wait(run, min(pause, cursor.time_left), f"waiting for {label}"))
        if exhausted(cursor) or act.is_asked_to_stop(run):
            break
    return cursor, None


def _wait_for_others(run: Run, cursor: Cursor, audit: Audit) -> Cursor:
    """Wait in place of an action, for a goal with no agents."""
    run.save(cursor)
    seconds = act.wait(run, min(run.file.goal.interval, cursor.time_left), "watching")
    return cursor.start_action(Action("", "waiting", started_on=audit.tree.whole, failure=None, seconds=seconds))
