"""Follows a CLI that prints one JSON event a line, and judges how its action went."""

import contextlib
import time
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from donewhen.agents import events
from donewhen.agents.base import Session, Trouble, Usage
from donewhen.agents.events import Event
from donewhen.system import process, text
from donewhen.system.output import Lines

# Seconds that a CLI may spend on its own retries. Stopping it forgets the conversation, so work buys it more.
PATIENCE = 10
PATIENCE_AT_WORK = 60


@dataclass
class EventSession(Session):
    """A subclass turns its CLI's events into the fields below, and `finish` judges them."""

    interruptible: bool = True
    conversation: str = ""
    """The CLI's id for this conversation, which names its transcripts."""
    message: str = ""
    """The agent's last message, if no call of a tool came after it."""
    error: str = ""
    """The error that the CLI ended with, in its own words."""
    denial: str = ""
    """Why a tool was not allowed to run."""
    worked: bool = False
    """Whether any tool ran."""
    waiting: bool = False
    """Whether the CLI is waiting to repeat a request, and has not said for how long."""

    longest_line: ClassVar[int] = 16_000_000
    preamble: ClassVar[tuple[str, ...]] = ()
    """The types of event that the CLI may print even if it then cannot start, or how they begin."""

    _started: bool = False
    _answered: bool = False
    _replies: dict[str, tuple[int, float]] = field(default_factory=dict)
    """The tokens and the cost of each reply."""
    _counted: int = 0
    """The tokens of all replies."""
    _stated: int = 0
    """The tokens that the CLI gave as its total."""
    _cost: float = 0
    _retry: Trouble | None = None
    _retrying_since: float = 0
    _followed: dict[Path, tuple[int, Lines]] = field(default_factory=dict)
    """The transcripts, each with how far it has been read."""
    _next_look_up: float = 0

    @abstractmethod
    def take(self, event: Event) -> None:
        """Take an event from stdout."""

    @abstractmethod
    def diagnose(self, exit_code: int) -> Trouble | None:
        """Return what `error` means, if it is no fault of the agent's."""

    def transcripts(self) -> Iterable[Path]:
        """Return the CLI's private files on this conversation and its sub-agents."""
        return ()

    def take_record(self, record: Event) -> None:
        """Take a line of a transcript."""

    def look_up(self) -> None:
        """Look among the CLI's files for news of this conversation. That is costly, so it is done once a second."""
        with contextlib.suppress(OSError, ValueError):
            for path in self.transcripts():
                self._followed.setdefault(path, (0, Lines(self._read_records, self.longest_line)))

    def complaint(self, stderr: str) -> str:
        """Return standard error without the notices before the cause, or the usage text and stack frames after it."""
        lines = stderr.partition("\nUsage:")[0].splitlines()
        kept = [line for line in lines if line.strip() and not line.lower().startswith(("warning:", "    at "))]
        errors = [number for number, line in enumerate(kept) if line.lower().startswith("error:")]
        return text.one_line(" ".join(kept[errors[-1] :] if errors else kept[-4:])) or "it gave no reason"

    def step(self, activity: str) -> None:
        """Note that the model has answered, with a call of a tool or with text."""
        self._answered = True
        self._retry = None
        self.activity = text.one_line(activity[:2000], 200) or self.activity

    def tool_ran(self, output: str) -> None:
        self.worked = True
        self.look_for_refused_write(output)

    def count(self, reply: str, tokens: int, cost_usd: float = 0) -> None:
        """Count one reply of the model. It may be reported many times, at first in part."""
        known_tokens, known_cost = self._replies.get(reply, (0, 0))
        if tokens > known_tokens:
            self._replies[reply] = tokens, cost_usd
            self._counted += tokens - known_tokens
            self._cost += cost_usd - known_cost
            self._retry = None
            self._tally()

    def conclude(self, tokens: int, cost_usd: float = 0) -> None:
        """Note that the CLI has given its result, with its own totals if it has any."""
        self.interruptible = False
        self._stated = max(self._stated, tokens)
        self._cost = max(self._cost, cost_usd)
        self._tally()

    def _tally(self) -> None:
        # Either count can only fall short: totals leave out sub-agents or a cut reply, transcripts side requests.
        self.usage = Usage(tokens=max(self._counted, self._stated) or None, cost_usd=round(self._cost, 9) or None)

    def retrying(self, why: Trouble, delay: float = 0) -> None:
        """Note that a request failed and the CLI means to repeat it. Past our patience, the loop does the waiting.

        Silence alone is never taken for this, since the model may be thinking.
        """
        if not self._retry:
            self._retrying_since = time.monotonic()
        self._retry = why
        self.activity = f"retrying: {why.cause}"
        patience = PATIENCE_AT_WORK if self._answered and why.kind == "wait" else PATIENCE
        if time.monotonic() - self._retrying_since + delay > patience and not self.trouble:
            self.trouble = replace(why, until=time.time() + delay) if delay > patience else why

    def wait_to_retry(self, why: Trouble) -> None:
        """Note a retry by a CLI that names no delay. Its wait counts as it passes, until `waiting` is cleared."""
        self.waiting = True
        self.retrying(why)

    def prepare(self) -> None:
        if self.setting.read_only:  # the CLI's own settings might still allow it a tool that writes
            place = self.setting.place
            self.setting = replace(self.setting, place=place.confined(place.sandbox.sealing(place.root)))

    def read(self, lines: bytes) -> None:
        for event in events.parse(lines):
            self._started = self._started or not event["type"].text.startswith(self.preamble)
            self.take(event)

    def poll(self) -> None:
        if self.conversation and time.monotonic() >= self._next_look_up:
            self._next_look_up = time.monotonic() + 1
            self.look_up()
        for path, (offset, lines) in self._followed.items():
            with contextlib.suppress(OSError), path.open("rb") as file:
                file.seek(offset)
                while chunk := file.read(1 << 20):
                    lines.write(chunk)
                self._followed[path] = file.tell(), lines
        if self.waiting and self._retry:
            self.retrying(self._retry)

    def _read_records(self, lines: bytes) -> None:
        for record in events.parse(lines):
            self.take_record(record)

    def finish(self, exit_code: int | None, stderr: str) -> None:
        self._next_look_up = 0
        self.poll()
        self.warning = self._miscount()
        if self.message.strip():
            self.setting.hear(self.message.removesuffix("\n").encode(errors="replace") + b"\n")
        if exit_code is None:
            # Its time may have run out before its server answered once.
            self.trouble = self.trouble or (None if self._answered else self._retry)
        elif exit_code in process.CANNOT_START or (0 < exit_code < 128 and not self._started):
            self.trouble = Trouble("unable", f"it cannot start (exit {exit_code}: {self.complaint(stderr)})")
        else:
            self.trouble = self.diagnose(exit_code) if self.error else None
            self.failure = None if self.trouble else self._fault(exit_code, stderr)

    def _miscount(self) -> str | None:
        """Return a warning if the model answered and no reply of it was counted."""
        if self._counted or not (self.worked or self.message):
            return None
        lost = f"{self.argv[0]}'s running count of tokens was not found or not recognised"
        if not self._stated:
            return f"{lost}, so this beat does not count towards the limit"
        return (
            f"{lost}, so the limit is only checked between beats, and sub-agents and beats that are cut short"
            " may go uncounted"
        )

    def _fault(self, exit_code: int, stderr: str) -> str | None:
        if self.error:
            return text.one_line(self.error)
        if exit_code:
            return f"exit {exit_code}: {self.complaint(stderr)}"
        if self.interruptible:
            return "it ended without giving a result"
        if self.worked:
            return None
        if self.denial:
            return f"it was not allowed to use its tools ({text.one_line(self.denial)})"
        return None if self.message.strip() else "it did nothing, and its reply was empty"
