"""Runs one action of one agent. It needs no Prefect and no goal state."""

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from donewhen.agents import message
from donewhen.agents.base import Agent, Setting, Trouble, Usage
from donewhen.agents.handshake import Ending, without_signals
from donewhen.agents.idle import IdleClock
from donewhen.system import files, process, text
from donewhen.system.output import Lines, Log
from donewhen.system.place import Place
from donewhen.value import Stored

MESSAGE_FILE = "message.md"
"""The file beside an action's prompt and logs that holds the agent's last message."""

_IDLE = "it printed nothing and changed no file"


@dataclass(frozen=True)
class Action(Stored):
    """What an agent did. While it runs, the fields say what will stand if it is cut short."""

    run_id: str
    agent: str
    rung: int = 0
    started_on: str = ""
    """The id of the whole tree before the action."""
    failure: str | None = "it was cut short"
    """Why it failed. None if it ended by itself with exit 0, and gave the record where one is needed."""
    remedy: str = "Finish the work, check what the last action left half done, and end normally."
    blocked: str | None = None
    """The reason, if the last message ended with `BLOCKED: <reason>`."""
    no_test: str | None = None
    """The reason, if the last message ended with `NO TEST: <reason>`."""
    tests_first: str | None = None
    """The reason, if the last message ended with `TESTS FIRST: <reason>`."""
    disputes: tuple[str, ...] = ()
    """The text after `DISPUTE:` in each such line at the end of the last message."""
    message: str = ""
    """The end of the last message, on one line."""
    headline: str = ""
    """The first sentence of the last message."""
    account: str = ""
    """The start of the last message, masked and with its line breaks, less its signal lines and the record."""
    last_line: str = ""
    warning: str | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    trouble: Trouble | None = None
    """Why the agent could not work, in which case no run is spent."""
    wrote: tuple[str, ...] = ()
    """The files that checks read and that the action wrote."""
    ended_on: str = ""
    """The id of the whole tree after the action, if its run ended before an audit."""


def run_agent(
    agent: Agent,
    action: Action,
    prompt: Path,
    setting: Setting,
    *,
    logs: Path | None = None,
    record: str | None = None,
    time_left: float = float("inf"),
    marker: str | None = None,
    watch: Callable[[Action, str], str | None] = lambda action, activity: None,
) -> Action:
    """Run the agent on the prompt, and return `action` with what happened. `logs` is by default the prompt's folder.

    `watch` gets the action so far and the agent's activity several times a second, and returns a limit once it is
    crossed.
    """
    logs = logs or prompt.parent
    started = time.monotonic()
    over_since = None
    ending = Ending(record)
    said = Log()
    idle = IdleClock(agent.idle, setting.place.root)

    def hear(lines: bytes) -> None:
        ending.hear(lines)
        said.write(lines)
        setting.hear(lines)

    session = agent.session(replace(setting, hear=hear))
    session.prepare()
    if session.trouble:
        return replace(action, failure=session.trouble.cause, trouble=session.trouble)

    def so_far() -> Action:
        return replace(action, usage=session.usage, seconds=time.monotonic() - started)

    def take(log: Log, lines: Lines, chunk: bytes) -> None:
        idle.reset()
        log.write(chunk)
        lines.write(chunk)

    def tick() -> str | None:
        nonlocal over_since
        usage = session.usage
        session.poll()
        if session.usage != usage:  # a sub-agent may work without printing
            idle.reset()
        limit = watch(so_far(), session.activity)
        if limit and session.interruptible:
            # The message that crosses the limit may be the agent's last, so give it a moment to end by itself.
            over_since = over_since or time.monotonic()
            if time.monotonic() - over_since >= 1:
                return limit
        if session.trouble:
            return session.trouble.cause
        return _IDLE if idle.has_run_out() else None

    out = Log(logs / "stdout.log")
    err = Log(logs / "stderr.log")
    lines = Lines(session.read, session.longest_line)
    error_lines = Lines(session.read_stderr)
    ended = None
    try:
        with contextlib.closing(out), contextlib.closing(err):
            ended = process.run(
                session.argv,
                session.setting.place.with_variables(session.env),
                timeout=min(agent.timeout, time_left),
                stdin=_stdin_for(agent, prompt),
                stdout=functools.partial(take, out, lines),
                stderr=functools.partial(take, err, error_lines),
                marker=marker,
                stop_signal=session.stop_signal,
                tick=tick,
            )
    finally:  # an action that is interrupted still counts what it used
        lines.close()
        error_lines.close()
        stderr = err.excerpt(20_000)
        session.finish(None if not ended or ended.stopped else ended.code, stderr)
        said.close()
        last_message = message.whole(said)
        with contextlib.suppress(OSError):  # like the logs, it is only a copy for people
            files.write_whole(logs / MESSAGE_FILE, last_message)
        watch(so_far(), session.activity)

    session.look_for_refused_write(f"{last_message}\n{stderr}")
    failure = session.failure
    remedy = action.remedy
    if ended.stopped == _IDLE:
        failure = f"it was stopped as idle: {_IDLE} for {text.duration(agent.idle or 0)}"
        remedy = "Do not wait for a command that asks for input or never ends. Give a slow one a time limit."
    elif ended.stopped:
        failure = f"it was stopped after {text.duration(ended.seconds)}: {ended.stopped}"
    elif ended.code:
        failure = failure or f"exit {ended.code}"
    elif not failure and (failure := ending.miss(stderr)):
        remedy = "Do the work, then give the record exactly once, alone on the last line of your answer."
    return replace(
        so_far(),
        failure=failure and text.one_line(failure, 500),
        remedy=remedy,
        blocked=ending.blocked,
        no_test=ending.no_test,
        tests_first=ending.tests_first,
        disputes=ending.disputes,
        message=ending.message,
        headline=message.headline(last_message),
        account=message.opening(without_signals(last_message, record)),
        last_line=text.one_line(ending.last_line, 160),
        warning=" ".join(filter(None, (session.refused_write, session.warning))) or None,
        trouble=session.trouble if agent.script else _naming_withheld(session.trouble, setting.place),
    )


def _naming_withheld(trouble: Trouble | None, place: Place) -> Trouble | None:
    """Add to a preset's reason for being unable which credentials it did not get, since it may log in with one."""
    withheld = sorted(name for name in place.env if place.sandbox.withholds(name) and not name.startswith("SSH_"))
    if not (trouble and trouble.kind == "unable" and withheld):
        return trouble
    advice = f"The sandbox withheld {text.listing(withheld)}; `sandbox: {{env: [NAME]}}` lets one through"
    return replace(trouble, cause=f"{trouble.cause}. {advice}")


def _stdin_for(agent: Agent, prompt: Path) -> Path:
    """Return the prompt's file, or a copy beside it if this agent needs parts of it escaped."""
    written = prompt.read_text("utf-8", "replace")
    if (literal := agent.literal(written)) == written:
        return prompt
    files.write_whole(copy := prompt.with_name("stdin.md"), literal)
    return copy
