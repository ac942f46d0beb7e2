"""Where checks run, and what they may ask about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.goal.runners.report import Report
from donewhen.goal.runners.selection import Selection
from donewhen.system import process
from donewhen.system.place import Place
from donewhen.value import Value
from donewhen.workspace.workspace import Tree, Workspace


@dataclass(frozen=True)
class Ran:
    """One run of a command. Verdicts are read from it, so secrets are masked only in `shown`."""

    exit: process.Exit
    ending: str
    """The end of the output."""
    shown: str
    """The same for people and agents, masked before it was shortened."""
    fingerprint: str
    matched: set[str]
    """The regexes that some line of the output matched."""
    reports: dict[str, Report | str]
    """For each glob, what was written during the run, or why there is no report."""
    unbuilt: bool
    """Whether the output says that tests could not be built or loaded."""
    unproved_step: str
    """If tests failed, this says what else in the command may have failed or been skipped. It is "" if nothing."""
    refused_write: str | None = None
    """This names a write that the sandbox refused, and the line of the goal that allows it."""
    stdout: str = ""
    """It is kept only where a check reads it apart from stderr."""
    has_stderr: bool = False
    slow: Mapping[str, str] = field(default_factory=dict)
    """The regexes that timed out on it, and what to say of each."""
    narrowed: bool = False
    """A runner left out tests that were not selected, and the reports hold only the selected ones."""
    has_full_records: bool = True
    """Every runner that started came to its end."""


class Signature(Value):
    format: int = 1
    who: str
    tree: str
    at: str


@dataclass(frozen=True)
class CheckContext:
    """The workspace or a copy of it, for the length of one audit."""

    workspace: Workspace
    tree: Tree
    place: Place
    checks: Sequence[object]
    """All the goal's checks, since those that share a command share one run of it."""
    changes: Callable[[Workspace, Tree], list[str]] | None = None
    """Lists the paths that differ from the baseline, where there is one."""
    staleness: Callable[[str, bool | None], str | None] = lambda path, fresh: None
    """Given a path and its check's `fresh`, says why the file is too old, if it is."""
    signature: Callable[[str], Signature | None] = lambda statement: None
    baseline_values: Mapping[str, float] = field(default_factory=dict)
    """The value of each metric at the baseline, by its command."""
    logs: Path | None = None
    selection: Selection | None = None
    """The only tests to run and judge, where the runner can be narrowed."""
    attempt: int = 0
    """Each repeat of a command is a run of its own."""
    runs: dict[tuple[str, int], Ran] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.workspace.root
