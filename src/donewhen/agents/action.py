"""One action by one agent. It needs no Prefect and no goal state."""

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from donewhen.agents.base import Agent, Setting, Trouble, Usage
from donewhen.agents.handshake import Answer
from donewhen.system import process, text
from donewhen.system.output import Lines, Log
from donewhen.value import Stored


@dataclass(frozen=True)
class Action(Stored):
    """What an agent did. Until it has ended, this is what will stand if it is cut short."""

    run_id: str
    agent: str
    rung: int = 0
    started_on: str = ""
    """The whole tree before it."""
    failure: str | None = "it was cut short"
    """None if it ended by itself with exit 0, and shook hands where it had to."""
    remedy: str = "Finish the work, check what the last action left half done, and end normally."
    blocked: str | None = None
    message: str = ""
    last_line: str = ""
    warning: str | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    trouble: Trouble | None = None
    """Why it spends no run."""
    wrote: tuple[str, ...] = ()
    """Of the files that checks read."""
    ended_on: str = ""
    """The whole tree after it, if its run ended before an audit."""


def run_agent(
    agent: Agent,
    action: Action,
    prompt: Path,
    setting: Setting,
    *,
    record: str | None = None,
    time_left: float = float("inf"),
    marker: str | None = None,
    watch: Callable[[Action, str], str | None] = lambda action, activity: None,
) -> Action:
    """The logs go beside the prompt. `watch` is told how things stand, and names a limit once one is crossed."""
    started, over_since, answer = time.monotonic(), None, Answer(record)

    def hear(lines: bytes) -> None:
        answer.hear(lines)
        setting.hear(lines)

    session = agent.session(replace(setting, hear=hear))

    written = prompt.read_text("utf-8", "replace")
    if agent.literal(written) != written:
        prompt = prompt.with_name("stdin.md")
        prompt.write_text(agent.literal(written), "utf-8")

    def so_far() -> Action:
        return replace(action, usage=session.usage, seconds=time.monotonic() - started)

    def tick() -> str | None:
        nonlocal over_since
        session.poll()
        limit = watch(so_far(), session.activity)
        if limit and session.interruptible:
            # The message that crosses the limit may be the agent's last, so give it a moment to end by itself.
            over_since = over_since or time.monotonic()
            if time.monotonic() - over_since >= 1:
                return limit
        return session.trouble.cause if session.trouble else None

    out, err = Log(prompt.with_name("stdout.log")), Log(prompt.with_name("stderr.log"))
    lines, error_lines, ended = Lines(session.read, session.longest_line), Lines(session.read_stderr), None
    try:
        with contextlib.closing(out), contextlib.closing(err):
            ended = process.run(
                session.argv,
                setting.place.with_variables(session.env),
                timeout=min(agent.timeout, time_left),
                stdin=prompt,
                stdout=functools.partial(_read, out, lines),
                stderr=functools.partial(_read, err, error_lines),
                marker=marker,
                stop_signal=session.stop_signal,
                tick=tick,
            )
    finally:  # an action that is interrupted still counts what it used
        lines.close()
        error_lines.close()
        stderr = err.excerpt(20_000)
        session.finish(None if not ended or ended.stopped else ended.code, stderr)
        watch(so_far(), session.activity)

    failure, remedy = session.failure, action.remedy
    if ended.stopped:
        failure = f"it was stopped after {text.duration(ended.seconds)}: {ended.stopped}"
    elif ended.code:
        failure = failure or f"exit {ended.code}"
    elif not failure and (failure := answer.miss(stderr)):
        remedy = "Do the work, then give the record exactly once, alone on the last line of your answer."
    return replace(
        so_far(),
        failure=failure and text.one_line(failure, 500),
        remedy=remedy,
        blocked=answer.blocked,
        message=answer.message,
        last_line=text.one_line(answer.last_line, 160),
        warning=session.warning,
        trouble=session.trouble,
    )


def _read(log: Log, lines: Lines, chunk: bytes) -> None:
    log.write(chunk)
    lines.write(chunk)
