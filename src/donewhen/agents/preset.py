"""What the presets share: their options, and the following of a CLI that prints one JSON event a line."""

import contextlib
import shlex
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, WithJsonSchema

from donewhen.agents import events
from donewhen.agents.base import Agent, Session, Setting, Trouble, Usage
from donewhen.agents.events import Event
from donewhen.options import Seconds, Text
from donewhen.system import process, text
from donewhen.system.output import Lines

# Seconds that a CLI may spend on its own retries. Stopping it forgets the conversation, so work buys it more.
PATIENCE, PATIENCE_AT_WORK = 10, 60


def _argument(value: str) -> str:
    if "\0" in value:
        raise ValueError("it holds a NUL character. Remove it")
    return value


# Unlike other text it may be empty, as in `--setting-sources ""`.
Argument = Annotated[str, AfterValidator(_argument), WithJsonSchema({"type": ["string", "number", "boolean"]})]


@dataclass(frozen=True)
class Hooks:
    """What differs between the hooks of one CLI and another's."""

    settings: str
    """The project's file that holds the hooks."""
    trust: str
    """What a person must do before the hooks run."""
    stop: str = "Stop"
    """The name of the event that fires when the agent would stop."""
    said: str = "last_assistant_message"
    """The field of that event that holds the agent's answer."""
    per_second: int = 1
    """How many units of a hook's `timeout` make a second."""


class Preset(Agent):
    use: Text
    """The preset: codex, claude or gemini."""
    model: Text | None = None
    """The model, as the CLI names it. By default the CLI chooses."""
    args: tuple[Argument, ...] = ()
    """More arguments for the CLI. One that sets its permissions replaces the preset's."""
    idle: Seconds | None = 600
    """How long an action may print nothing and change no file before it is ended."""

    permissions: ClassVar[tuple[str, ...]]
    """The arguments that grant what `may` describes."""
    read_only: ClassVar[tuple[str, ...]]
    """The arguments of a run that may only read."""
    overrides: ClassVar[tuple[str, ...]]
    """The flags that take their place when they are in `args`."""
    may: ClassVar[str]
    hooks: ClassVar[Hooks | None] = None
    """How `attach` gates a session of this CLI, if it can."""

    @property
    def label(self) -> str:
        return self.name or self.use

    @property
    def overridden(self) -> bool:
        return any(argument.partition("=")[0] in self.overrides for argument in self.args)

    def describe(self) -> str:
        command = shlex.join([self.use, *self._chosen()])
        if self.overridden:
            return f"runs `{command}`, which may do whatever those arguments allow"
        return f"runs `{command}`, which {self.may}" + ("; its arguments may allow more" if self.args else "")

    def command(self, setting: Setting, *fixed: str) -> list[str]:
        if setting.read_only:
            harmless = self.model_copy(update={"args": ()}) if self.overridden else self
            return [self.use, *fixed, *self.read_only, *harmless._chosen()]
        return [self.use, *fixed, *(() if self.overridden else self.permissions), *self._chosen()]

    def _chosen(self) -> list[str]:
        return [*(["--model", self.model] if self.model else []), *self.args]


def own_folder(env: Mapping[str, str], variable: str, default: str = "") -> Path:
    """Return the folder that `variable` names, or else `default` in the home folder."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), default))


def home_of(setting: Setting, variable: str, default: str = "") -> Path:
    return setting.place.root / own_folder(setting.place.env, variable, default)


def snapshot_folder(setting: Setting) -> list[str]:
    """The folder, if any, that a CLI's file tools must be let into."""
    path = setting.snapshot
    return [str(path if path.is_dir() else path.parent)] if path else []


@dataclass
class EventSession(Session):
    """A subclass turns its CLI's events into the fields below, and `finish` judges them."""

    interruptible: bool = True
    conversation: str = ""
    """The CLI's id for this conversation, which names its transcripts."""
    message: str = ""
    error: str = ""
    """The error that the CLI ended with, in its own words."""
    denial: str = ""
    """Why a tool was not allowed to run."""
    worked: bool = False
    """Whether any tool ran."""

    longest_line: ClassVar[int] = 16_000_000

    _started: bool = False
    _answered: bool = False
    _replies: dict[str, int] = field(default_factory=dict)
    _counted: int = 0
    _stated: int = 0
    _retry: Trouble | None = None
    _retrying_since: float = 0
    _followed: dict[Path, tuple[int, Lines]] = field(default_factory=dict)
    """The transcripts, each with how far it has been read."""
    _next_search: float = 0

    @abstractmethod
    def take(self, event: Event) -> None:
        """Take an event from stdout."""

    @abstractmethod
    def transcripts(self) -> Iterable[Path]:
        """The CLI's private files on this conversation and its sub-agents."""

    @abstractmethod
    def take_record(self, record: Event) -> None:
        """Take a line of one of those files."""

    @abstractmethod
    def diagnose(self, exit_code: int) -> Trouble | None:
        """What `error` means, if it is no fault of the agent's."""

    def step(self, activity: str) -> None:
        """The model has answered, with a call of a tool or with text."""
        self._answered = True
        self._retry = None
        self.activity = text.one_line(activity[:2000], 200) or self.activity

    def count(self, reply: str, tokens: int) -> None:
        """Count one reply of the model. It may be reported many times, at first in part."""
        if (more := tokens - self._replies.get(reply, 0)) > 0:
            self._replies[reply] = tokens
            self._counted += more
            self._retry = None
            self._tally(self.usage.cost_usd)

    def conclude(self, tokens: int, cost_usd: float | None = None) -> None:
        """The CLI has given its result, with its own totals."""
        self.interruptible = False
        self._stated = max(self._stated, tokens)
        self._tally(cost_usd)

    def _tally(self, cost_usd: float | None) -> None:
        # Either count can only fall short: totals leave out sub-agents or a cut reply, transcripts side requests.
        self.usage = Usage(tokens=max(self._counted, self._stated) or None, cost_usd=cost_usd)

    def retrying(self, why: Trouble, delay: float = 0) -> None:
        """A request failed and the CLI means to repeat it. Past our patience, the loop takes over the waiting.

        Only such a report ends an attempt, never silence, which may be a model that is thinking.
        """
        if not self._retry:
            self._retrying_since = time.monotonic()
        self._retry = why
        self.activity = f"retrying: {why.cause}"
        patience = PATIENCE_AT_WORK if self._answered and why.kind == "wait" else PATIENCE
        if time.monotonic() - self._retrying_since + delay > patience and not self.trouble:
            self.trouble = replace(why, until=time.time() + delay) if delay > patience else why

    def read(self, lines: bytes) -> None:
        for event in events.parse(lines):
            self._started = True
            self.take(event)

    def poll(self) -> None:
        if not self.conversation:
            return
        if time.monotonic() >= self._next_search:  # a search lists folders that may be large
            self._next_search = time.monotonic() + 1
            with contextlib.suppress(OSError, ValueError):
                for path in self.transcripts():
                    self._followed.setdefault(path, (0, Lines(self._read_records, self.longest_line)))
        for path, (offset, lines) in self._followed.items():
            with contextlib.suppress(OSError), path.open("rb") as file:
                file.seek(offset)
                while chunk := file.read(1 << 20):
                    lines.write(chunk)
                self._followed[path] = file.tell(), lines

    def _read_records(self, lines: bytes) -> None:
        for record in events.parse(lines):
            self.take_record(record)

    def finish(self, exit_code: int | None, stderr: str) -> None:
        self._next_search = 0
        self.poll()
        if not self._counted and (self.worked or (self.message and self._stated)):
            self.warning = (
                f"{self.argv[0]}'s running count of tokens was not found or not recognised, so the limit is only"
                " checked between beats, and sub-agents and beats that are cut short may go uncounted"
            )
        if self.message.strip():
            self.setting.hear(self.message.removesuffix("\n").encode(errors="replace") + b"\n")
        if exit_code is None:
            # Its time may have run out before its server answered once.
            self.trouble = self.trouble or (None if self._answered else self._retry)
        elif exit_code in process.CANNOT_START or (0 < exit_code < 128 and not self._started):
            self.trouble = Trouble("unable", f"it cannot start (exit {exit_code}: {_complaint(stderr)})")
        else:
            self.trouble = self.diagnose(exit_code) if self.error else None
            self.failure = None if self.trouble else self._fault(exit_code, stderr)

    def _fault(self, exit_code: int, stderr: str) -> str | None:
        if self.error:
            return text.one_line(self.error)
        if exit_code:
            return f"exit {exit_code}: {_complaint(stderr)}"
        if self.interruptible:
            return "it ended without giving a result"
        if self.worked:
            return None
        if self.denial:
            return f"it was not allowed to use its tools ({text.one_line(self.denial)})"
        return None if self.message.strip() else "it did nothing, and its reply was empty"


def _complaint(stderr: str) -> str:
    """Standard error without the notices before the cause, or the usage text and stack frames after it."""
    lines = stderr.partition("\nUsage:")[0].splitlines()
    kept = [line for line in lines if line.strip() and not line.lower().startswith(("warning:", "    at "))]
    return text.one_line(" ".join(kept[-4:])) or "it gave no reason"
