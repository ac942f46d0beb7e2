"""Finds a project's own test command, by running the likely ones until one runs tests."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from donewhen.goal.checks.base import Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.checks.run import DEFAULT_REPORT
from donewhen.goal.checks.tests import Tests
from donewhen.goal.runners.starters import starters
from donewhen.goal.runners.tools import LINTERS
from donewhen.goal.runners.trace import CommandTrace
from donewhen.system import process
from donewhen.system.place import Place
from donewhen.workspace.workspace import Workspace

_OTHER_LINTERS = {"xo", "standard", "tsd", "tstyche", "oxlint", "stylelint"}
_REPORT_BY_THEMSELVES = {"tox", "nox", "nextest", "gotestsum", "xmlrunner"}


@dataclass(frozen=True)
class FoundSuite:
    check: Tests
    verdict: Verdict
    """The verdict on one run, made just now."""
    notes: list[str]

    @property
    def ran_tests(self) -> bool:
        report = self.verdict.report
        return bool(report and any(not case.stands_for for case in report.cases))

    @property
    def is_unreadable(self) -> bool:
        """Tell whether it passes, but by a runner that gives no report."""
        return self.verdict.exit_code == 0 and self.verdict.report is None


def find_suite(
    root: Path, workspace: Workspace, place: Place, announce: Callable[[str], None] = lambda command: None
) -> FoundSuite | None:
    """Return the first likely command of the project at `root` that runs a test, or else the likeliest.

    The commands run in `workspace` and `place`, which may be a copy. `announce` is told of each before it runs.
    """
    tree = workspace.survey()
    tried = []
    for starter in starters(root, workspace.files(tree.whole), process.inherited_environment()):
        announce(starter.command)
        check = Tests(tests=starter.command, report=starter.report or DEFAULT_REPORT)
        context = CheckContext(workspace, tree, place, [check])
        suite = FoundSuite(check, check.judge(context), [note for note in (starter.note, _lints(root, check)) if note])
        if suite.ran_tests or any(ran.exit.stopped for ran in context.runs.values()):
            return suite
        tried.append(suite)
    with_report = (suite for suite in tried if suite.verdict.report or suite.verdict.unbuilt or suite.is_unreadable)
    return next(with_report, tried[0]) if tried else None


def runs_known_runner(root: Path, command: str) -> bool:
    """Tell whether the command's text leads to a runner that needs no reporter flag."""
    trace = CommandTrace(root).follow(command)
    words = {word for call in trace.test_runs for word in call}
    return bool(words) and "jvm" not in trace.tools and words.isdisjoint(_REPORT_BY_THEMSELVES) and command[0] != "!"


def _lints(root: Path, check: Tests) -> str:
    trace = CommandTrace(root).follow(check.tests)
    programs = {call.program for call in trace.calls}
    linters = sorted((trace.tools & LINTERS.keys()) | (programs & _OTHER_LINTERS))
    return f"It also runs {', '.join(linters)}, which must pass too." if linters else ""
