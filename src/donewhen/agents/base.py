"""What the loop needs from any agent: a command line in, a typed account of the action out."""

import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from donewhen.options import Options, Seconds, Text
from donewhen.system import text
from donewhen.system.output import Sink
from donewhen.system.place import Place
from donewhen.value import Value

FIRST_WAIT = 2
LONGEST_WAIT = 300


class Usage(Value):
    """What was spent. None means that nobody reported it, which is not the same as 0."""

    tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        tokens = [usage.tokens for usage in (self, other) if usage.tokens is not None]
        costs = [usage.cost_usd for usage in (self, other) if usage.cost_usd is not None]
        return Usage(tokens=sum(tokens) if tokens else None, cost_usd=round(sum(costs), 9) if costs else None)


@dataclass(frozen=True)
class Trouble:
    """Why an agent could not work: it must be waited for, or it is unable to start or log in. No run is spent."""

    kind: Literal["wait", "unable"]
    cause: str
    until: float | None = None
    """The epoch time at which the agent says its limit resets."""

    def pause(self, tries: int, left: float) -> float | None:
        """Return how long to wait for an agent that has been tried so often, or None if waiting is no use."""
        pause = min(FIRST_WAIT * 2 ** min(tries - 1, 10), LONGEST_WAIT)
        wait = max(self.until - time.time(), pause) if self.until else min(pause, left)
        return wait if self.kind == "wait" and 0 < wait <= left else None


@dataclass(frozen=True)
class Setting:
    """Where an action happens, and on what terms."""

    place: Place
    usage_file: Path
    git_folders: list[Path]
    """The workspace's git directories, which an agent must be able to write in order to commit."""
    snapshot: Path | None
    """A drain's input, which lies outside the workspace."""
    hear: Sink = lambda lines: None
    """Takes the agent's answer in whole lines: the record and lines such as `BLOCKED:` are read from it."""
    cost_left: float | None = None
    """What remains of the limit on cost, for an agent that tells its cost only at the end but can cap it."""
    read_only: bool = False
    """For a review. A preset then may not write or run hooks, whatever its arguments say."""


@dataclass
class Session(ABC):
    """One action, followed as it runs. The loop reads the fields several times a second."""

    setting: Setting
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the setting's environment."""
    usage: Usage = field(default_factory=Usage)
    activity: str = ""
    """What the agent is doing now, for a person who is watching."""
    trouble: Trouble | None = None
    """If set while the agent runs, the agent is stopped."""
    failure: str | None = None
    """Why the action failed, where the exit code alone does not say."""
    warning: str | None = None
    refused_write: str | None = None
    """A message about the first write that the sandbox was seen to refuse."""
    interruptible: bool = False
    """Whether a limit on tokens or cost may stop it now."""

    stop_signal: ClassVar[int] = signal.SIGTERM
    longest_line: ClassVar[int] = 1_000_000

    def prepare(self) -> None:  # noqa: B027
        """Get ready to run, which may change `argv` and `setting`. If this sets `trouble`, the agent is not started."""

    def look_for_refused_write(self, output: str) -> None:
        """Take what the agent or one of its tools printed."""
        if not self.refused_write and (found := self.setting.place.sandbox.refused_write(output[-50_000:])):
            self.refused_write = text.one_line(found, 1000)

    @abstractmethod
    def read(self, lines: bytes) -> None:
        """Take whole lines of stdout."""

    def read_stderr(self, lines: bytes) -> None:  # noqa: B027
        """Take whole lines of stderr as they come. Some agents say only there that they are retrying."""

    @abstractmethod
    def poll(self) -> None:
        """Bring `usage` up to date from whatever is not on stdout."""

    @abstractmethod
    def finish(self, exit_code: int | None, stderr: str) -> None:
        """Settle the fields. The exit code is None if the agent was stopped; `stderr` is an excerpt."""


class Agent(Options, ABC):
    name: Text | None = None
    """What reports call it."""
    timeout: Seconds = 1800
    """How long one action may take."""
    idle: Seconds | None = None
    """How long an action may print nothing and change no file before it is ended. By default there is no limit."""

    reports: ClassVar[tuple[str, ...]]
    """Which of the limits `tokens` and `cost` it is known to report on."""

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    def script(self) -> str:
        """Return the command that the user wrote, or nothing for a preset."""
        return ""

    @abstractmethod
    def describe(self) -> str:
        """Return what it runs and what it may do, for the person who approves it."""

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        """Return the files and folders in which the agent keeps its state and login, which it must be able to write.

        A file is listed only if it exists, so a path that is missing is a folder to be made.
        """
        return []

    def login_variables(self, env: Mapping[str, str]) -> list[str]:
        """Return globs for the variables that it logs in with, which the sandbox must not withhold."""
        return []

    def literal(self, prompt: str) -> str:
        """Return the prompt, escaped so that the agent takes all of it as text."""
        return prompt

    @abstractmethod
    def session(self, setting: Setting) -> Session: ...
