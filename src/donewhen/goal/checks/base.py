"""The base of every kind of check, which turns its options into a verdict."""

import functools
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from pydantic import model_validator

from donewhen.agents import Agent
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.runners.report import Report, named_by
from donewhen.options import Count, OptionError, Options, Seconds, Text
from donewhen.result import Status
from donewhen.system import files, text

WORST_FIRST: tuple[Status, ...] = ("contradicted", "missing", "weak", "proved")


@dataclass(frozen=True)
class Verdict:
    """What one check found. Its text is raw, so whatever shows or stores it must mask it first."""

    status: Status
    evidence: str
    next_action: str = ""
    detail: str = ""
    """Many lines, such as the end of a command's output."""
    fingerprint: str = ""
    """What tells this result from another, where that is more than the evidence."""
    exit_code: int | None = None
    report: Report | None = None
    value: float | None = None
    distance: float | None = None
    """How far a metric's value is from its bound."""
    lacks_a_tool: bool = False
    unbuilt: bool = False
    """There is no report, because the tests could not be built or loaded."""
    unfalsifiable: bool = False
    narrowed: bool = False
    """It judges only the tests that were selected. Otherwise the whole command ran, and is judged."""

    @property
    def passed(self) -> bool:
        return self.status in ("weak", "proved")


@dataclass(frozen=True)
class Suite:
    """What a check that lists its tests asks of them. The patterns are regexes."""

    key: str
    """The key under which the baseline keeps this suite's tests."""
    cases: str | None
    may_fail: str | None
    may_remove: str | None
    fail_to_pass: bool

    def lets_fail(self, name: str) -> bool:
        return bool(self.may_fail and named_by(self.may_fail, name))

    def lets_go(self, name: str) -> bool:
        return bool(self.may_remove and named_by(self.may_remove, name))


class Check(Options, ABC):
    timeout: Seconds = 600
    """How long the check may take."""
    repeat: Count = 1
    """How many times it must pass."""
    hidden: bool = False
    """Keep the check and its output from the agent."""
    external: bool = False
    """It reads the world, not the workspace."""
    fails_when: Text | None = None
    """A command that must make the check fail, in a copy of the workspace."""

    kind: ClassVar[str]
    """The key that names this kind of check, and holds its subject."""
    measures_progress: ClassVar[bool] = False
    """Its results can be ranked, so `limits.patience` applies."""
    blank_means_default: ClassVar[bool] = False

    @model_validator(mode="after")
    def _runs_in_a_copy(self) -> Self:
        if self.fails_when and (self.reads_the_world or self.statement):
            raise OptionError("an external check or a sign-off never runs in a copy. Remove it", "fails_when")
        return self

    @property
    def reads_the_world(self) -> bool:
        return self.external

    @property
    def script(self) -> str | None:
        """Return the command that it runs in the workspace."""
        return None

    @property
    def is_metric(self) -> bool:
        return self.kind == "metric"

    @property
    def overlay(self) -> str | None:
        """Return the folder of test files to lay over a copy. A check that has one never runs in the workspace."""
        return None

    @property
    def suite(self) -> Suite | None:
        return None

    @property
    def ratchets(self) -> bool:
        """Return whether it is held to its own value at the baseline."""
        return False

    @property
    def path(self) -> str | None:
        """Return the file that it judges."""
        return None

    @property
    def statement(self) -> str | None:
        """Return what a person must sign."""
        return None

    @property
    def question(self) -> str | None:
        """Return what a model is asked."""
        return None

    def reviewer(self, ladder: list[Agent]) -> Agent | None:
        """Return the agent that is asked the question."""
        return None

    @property
    def yardstick(self) -> str | None:
        """Return a file that it judges by, and that is therefore protected."""
        return None

    @property
    def output(self) -> str | None:
        """Return a glob for what it writes, which is therefore no part of the tree."""
        return None

    @property
    def runs_in_copies(self) -> bool:
        return self.script is not None and not self.external

    @property
    def is_for_a_planner(self) -> bool:
        """Return whether a draft may hold it. A draft is tried before anyone approves it, and only in a copy."""
        return not self.reads_the_world

    def caution(self, root: Path) -> str | None:
        """Return what a person should know before approving it."""
        return None

    @functools.cached_property
    def stated(self) -> dict[str, object]:
        """Return the options that differ from their defaults, the kind first."""
        options = self.model_dump(exclude_defaults=True, by_alias=True)
        return {self.kind: options.pop(self.kind), **options}

    @functools.cached_property
    def key(self) -> str:
        return files.digest(self.stated, 12)

    def describe(self) -> str:
        """Return the check on one line, much as the goal file has it."""
        shown = {name: value for name, value in self.stated.items() if name != "headers"}
        parts = (f"{k}: {v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)}" for k, v in shown.items())
        return text.safe(", ".join(parts)).strip().replace("\n", " ⏎ ")

    @abstractmethod
    def judge(self, context: CheckContext) -> Verdict: ...
