"""A beat's action, with the waits and hand-overs that spend no run."""

import time
import uuid

from donewhen.agents.base import Trouble
from donewhen.errors import DonewhenError
from donewhen.loop import evidence
from donewhen.loop.cursor import Action
from donewhen.loop.decide import spent
from donewhen.proof.baseline import stamps
from donewhen.report.operator import operator
from donewhen.system import text
from donewhen.tasks.attempt import Attempt
from donewhen.tasks.job import Job, say, warn
from donewhen.tasks.step import Step

FIRST_WAIT, LONGEST_WAIT = 2, 300


def _ending(result: tuple[Action, Trouble | None]) -> tuple[str, str, bool]:
    action, trouble = result
    if trouble:
        return "RateLimited" if trouble.kind == "wait" else "Unable", trouble.cause, False
    if action.blocked or action.failure:
        return "Blocked" if action.blocked else "Failed", action.blocked or action.failure or "", False
    return "Acted", action.message, True


_act = Step[tuple[Action, Trouble | None]]("act", _ending)


def act(job: Job) -> None:
    """Leaves an action pending, unless the budget ran out on attempts that spent no run."""
    agents, causes = job.goal.agents, []
    for rung in range(min(job.cursor.rung, len(agents) - 1), len(agents)):
        label, deadline, pause = agents[rung].label, None, FIRST_WAIT
        while trouble := _attempt(job, rung):
            if spent(job.cursor):
                return
            now, most = time.monotonic(), job.cursor.budget.wait
            left = (deadline := deadline or now + most) - now
            wait = max(trouble.until - time.time(), pause) if trouble.until else min(pause, left)
            if trouble.kind == "unable" or not 0 < wait <= left:
                too_long = f", for longer than limits.wait ({text.duration(most)})" * (trouble.kind == "wait")
                causes.append(f"{label}: {text.one_line(trouble.cause, 500)}{too_long}")
                warn(causes[-1])
                break
            say(f"{label}: {text.one_line(trouble.cause)}; waiting {text.duration(wait)}")
            wait_for(job, wait, f"waiting for {label}")
            pause = min(pause * 2, LONGEST_WAIT)
            if spent(job.cursor):
                return
        else:
            return
    raise DonewhenError(f"no agent is able to work. {'; '.join(causes)}")


def wait_for(job: Job, seconds: float, why: str) -> None:
    seconds = min(seconds, job.time_left)
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        job.claim.check()
        operator().show(f"{why} · {text.duration(round(left))} left")
        time.sleep(min(left, 1))
    job.cursor = job.cursor.but(seconds=job.cursor.seconds + seconds)


def _attempt(job: Job, rung: int) -> Trouble | None:
    agent = job.goal.agents[rung]
    if job.inbox and job.snapshot and not job.inbox.is_intact(job.snapshot):
        job.inbox.hand_out(job.snapshot)
    before = stamps(job.file)
    attempt = Attempt(job, agent, Action(run_id=uuid.uuid4().hex, agent=text.one_line(agent.label), rung=rung))
    action, trouble = _act(f"beat {job.cursor.iteration + 1} · act · {agent.label}", attempt.run)
    job.written = {path for path, stamp in stamps(job.file).items() if stamp != before[path]}
    if trouble:
        changed = job.written or job.workspace.survey().id != job.cursor.tree
        failure = f"it changed the workspace, and then {text.one_line(trouble.cause)}" if changed else None
        job.cursor = evidence.settle_action(job.cursor, action.but(spends_a_run=False, failure=failure))
        job.blame_agent()
        job.save()
    return trouble
