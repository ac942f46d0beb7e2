"""Where checks run, and what they may ask about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.runners.report import Report
from donewhen.system import process
from donewhen.system.place import Place
from donewhen.value import Value
from donewhen.workspace.workspace import Tree, Workspace


@dataclass(frozen=True)
class Ran:
    exit: process.Exit
    ending: str
    fingerprint: str
    matched: set[str]
    """The regexes that some line of the output matched."""
    reports: dict[str, Report | str]
    """For each glob, what was written during the run, or why there is no report."""
    unbuilt: bool
    """Whether the output says that tests could not be built or loaded."""
    test_runs: int
    """How many runs of a test runner the command holds, as far as its text can tell."""
    stdout: str = ""
    """Its end, where a check reads it apart from stderr."""
    has_stderr: bool = False
    slow: Mapping[str, str] = field(default_factory=dict)
    """The regexes that timed out on it, and what to say of each."""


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
    """Of metrics, by command."""
    share: Sequence[str] = ()
    """The goal's own, for a check that makes a copy."""
    goal_path: str = ""
    """The goal file, as named from the workspace."""
    logs: Path | None = None
    attempt: int = 0
    """Each repeat of a command is a run of its own."""
    runs: dict[tuple[str, int], Ran] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.workspace.root
