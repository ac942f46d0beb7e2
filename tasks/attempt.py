"""One action by one agent: its envelope, its process, its logs and what it used."""

import contextlib
import functools
import time
from dataclasses import dataclass, field
from pathlib import Path

from prefect.logging import get_run_logger

from donewhen.agents.base import Agent, Session, Setting, Trouble, Usage
from donewhen.loop import handshake
from donewhen.loop.cursor import Action
from donewhen.loop.decide import spent
from donewhen.loop.envelope import Brief, envelope
from donewhen.report import folder
from donewhen.report.contract import protected_lines
from donewhen.report.operator import operator
from donewhen.system import files, process, text
from donewhen.system.output import Lines, Log
from donewhen.tasks.job import Job, say, warn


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
            said = self.action.failure or text.one_line(answer.last_line, 160) or "no output"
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
        git_folders = [] if job.workspace.plain else sorted({repository.git_dir, repository.common_dir})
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
                    timeout=min(self.agent.timeout, self.job.time_left),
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
        if self._over_since and now - self._over_since >= 1:
            return over
        return session.trouble.cause if session.trouble else None
