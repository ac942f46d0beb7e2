"""One action by one agent, and the waits and hand-overs that spend no run."""

import contextlib
import functools
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from prefect.logging import get_run_logger

from donewhen.agents.base import Agent, Session, Setting, Trouble, Usage
from donewhen.errors import DonewhenError
from donewhen.loop import evidence, handshake
from donewhen.loop.cursor import Action
from donewhen.loop.decide import spent
from donewhen.loop.envelope import Brief, envelope
from donewhen.proof.baseline import stamps
from donewhen.report import folder
from donewhen.report.contract import protected_lines
from donewhen.report.operator import operator
from donewhen.system import files, process, text
from donewhen.system.output import Lines, Log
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
    seconds = min(seconds, _time_left(job))
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        job.claim.check()
        operator().show(f"{why} · {text.duration(round(left))} left")
        time.sleep(min(left, 1))
    job.cursor = job.cursor.but(seconds=job.cursor.seconds + seconds)


def _time_left(job: Job) -> float:
    return (job.cursor.budget.time or float("inf")) - job.cursor.seconds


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


@dataclass
class Attempt:
    job: Job
    agent: Agent
    action: Action
    _started: float = field(default_factory=time.monotonic)
    _noted: tuple[float, Usage] = field(default_factory=lambda: (time.monotonic(), Usage()))
    _logged: tuple[float, str] = (0, "")
    _over_since: float | None = None

    def run(self) -> tuple[Action, Trouble | None]:
        job, run_id = self.job, self.action.run_id
        record = job.goal.handshake and handshake.fill(
            job.goal.handshake, run_id, job.snapshot.id if job.snapshot else ""
        )
        answer = handshake.Answer(record)
        cursor = job.cursor.but(iteration=job.cursor.iteration + 1, pending=self.action)
        beat = folder.made(job.file, "beats", str(cursor.beat_number))
        assert job.audit and job.goalposts
        brief = Brief(protected_lines(job.goal, job.goalposts.protection), record, self._about_snapshot())
        files.write_whole(beat / "envelope.md", envelope(job.goal, cursor, job.audit, brief))
        session = self.agent.session(self._setting(beat, cursor.iteration, answer))
        job.cursor, job.unaudited = cursor, True
        files.write_whole(job.journal, self.action.model_dump_json())
        job.save()
        ended, stderr = self._follow(session, beat)

        failure, remedy = session.failure, self.action.remedy
        if ended.stopped:
            failure = f"it was stopped after {text.duration(ended.seconds)}: {ended.stopped}"
        elif ended.code:
            failure = failure or f"exit {ended.code}"
        elif not failure and job.inbox and job.snapshot and not job.inbox.is_intact(job.snapshot):
            failure, remedy = "it changed its copy of the input", "Only read $DONEWHEN_SNAPSHOT; write nothing in it."
        elif not failure and (failure := answer.miss(stderr)):
            remedy = "Do the work, then give the record exactly once, alone on the last line of your answer."
        self.action = self.action.but(
            failure=failure and text.one_line(failure, 500),
            remedy=remedy,
            blocked=answer.blocked,
            message=answer.message,
        )
        self._note(session, settled=not session.trouble)
        if session.warning:
            warn(session.warning)
        if not session.trouble:
            said = self.action.failure or text.tail(self.action.message, 160) or "no output"
            say(f"beat {cursor.iteration} · {self.action.agent} · {text.duration(ended.seconds)} · {said}")
        return self.action, session.trouble

    def _about_snapshot(self) -> str | None:
        if not (snapshot := self.job.snapshot):
            return None
        shape = "the folder" if snapshot.path.is_dir() else "the file"
        items = text.counted(snapshot.count, "file" if snapshot.path.is_dir() else "line")
        return f"Your input is {shape} $DONEWHEN_SNAPSHOT ({snapshot.path}), which holds {items}."

    def _setting(self, beat: Path, iteration: int, answer: handshake.Answer) -> Setting:
        job, repository = self.job, self.job.workspace.repository
        job.home.mkdir(parents=True, exist_ok=True)
        files.remove(job.usage_file)
        env = job.environment(self.action.run_id) | {
            "DONEWHEN_ITERATION": str(iteration),
            "DONEWHEN_ENVELOPE": str(beat / "envelope.md"),
            "DONEWHEN_USAGE": str(job.usage_file),
        }
        git_folders = [] if job.workspace.plain else list({repository.git_dir: 0, repository.common_dir: 0})
        snapshot = job.snapshot.path if job.snapshot else None
        cost_left = job.cursor.budget.cost and job.cursor.budget.cost - (job.cursor.usage.cost_usd or 0)
        return Setting(job.file.root, env, job.usage_file, git_folders, snapshot, answer.hear, cost_left)

    def _follow(self, session: Session, beat: Path) -> tuple[process.Exit, str]:
        out, err, lines = Log(beat / "stdout.log"), Log(beat / "stderr.log"), Lines(session.read, session.longest_line)
        error_lines, ended = Lines(session.read_stderr), None

        def read(log: Log, lines: Lines, chunk: bytes) -> None:
            log.write(chunk)
            lines.write(chunk)

        try:
            with contextlib.closing(out), contextlib.closing(err):
                ended = process.run(
                    session.argv,
                    cwd=self.job.file.root,
                    env=session.setting.env | session.env,
                    timeout=min(self.agent.timeout, _time_left(self.job)),
                    stdin=beat / "envelope.md",
                    stdout=functools.partial(read, out, lines),
                    stderr=functools.partial(read, err, error_lines),
                    marker=f"{self.job.place.marker}={self.action.run_id}",
                    stop_signal=session.stop_signal,
                    tick=functools.partial(self._tick, session),
                )
        finally:  # an action that is interrupted still counts what it used
            lines.close()
            error_lines.close()
            stderr = err.excerpt(20_000)
            session.finish(None if not ended or ended.stopped else ended.code, stderr)
            self._note(session, settled=False)
        return ended, stderr

    def _note(self, session: Session, *, settled: bool) -> None:
        """Bring the pending action up to date, in the cursor and in the journal."""
        now = time.monotonic()
        self.action = self.action.but(usage=session.usage, seconds=now - self._started)
        self.job.cursor = self.job.cursor.but(pending=self.action)
        when, usage = self._noted
        if settled or usage != self.action.usage or now - when > 5:
            self._noted = now, self.action.usage
            files.write_whole(self.job.journal, self.action.model_dump_json())

    def _tick(self, session: Session) -> str | None:
        job, now = self.job, time.monotonic()
        job.claim.check()
        session.poll()
        self._note(session, settled=False)
        limits, usage = job.cursor.budget, job.cursor.usage + session.usage
        tokens = "tokens not reported" if usage.tokens is None else f"{usage.tokens:,} of {limits.tokens:,} tokens"
        state = f"beat {job.cursor.iteration} of {limits.runs} · {self.action.agent} · "
        state += f"{text.duration(round(now - self._started))} · {tokens}"
        activity = text.one_line(session.activity)
        operator().show(state, activity)
        if activity != self._logged[1] and now - self._logged[0] > 1:
            self._logged = now, activity
            get_run_logger().info("%s · %s", state, activity)
            operator().log(f"{state} · {activity}")
        over = spent(job.cursor.but(iteration=0, usage=usage)) if session.interruptible else None
        # The message that crosses the limit may be the agent's last, so give it a moment to end by itself.
        self._over_since = (self._over_since or now) if over else None
        return session.trouble.cause if session.trouble else over if now - (self._over_since or now) >= 1 else None
