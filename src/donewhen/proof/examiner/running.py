"""Runs a set of tests in a copy, and tells what became of each test."""

from dataclasses import dataclass, field, replace

from donewhen.goal.checks.tests import Tests
from donewhen.goal.runners.report import Case
from donewhen.proof.lab import Lab, Variant
from donewhen.proof.new_tests import TestSet
from donewhen.system import text

SKIPPED = "it was skipped"
RERUN = "it passed only on a rerun"


@dataclass(frozen=True)
class Outcome:
    """What became of one test, or of a file that could not be built or loaded."""

    path: str
    case: Case

    @property
    def shortfall(self) -> str:
        """Say how it fell short of a clean pass. It is empty if it did not."""
        if self.case.result == "failed":
            return text.one_line(self.case.message, 1000) or "it failed"
        return {"passed": "", "skipped": SKIPPED, "flaky": RERUN}[self.case.result]


@dataclass(frozen=True)
class Results:
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By the test's id, or by the path of a file that stands for its tests."""
    said: dict[str, str] = field(default_factory=dict)
    """For each file, what the run that held it came to."""
    errors: dict[str, str] = field(default_factory=dict)
    """For each file, a failure of that run which belongs to no test."""

    def __or__(self, other: "Results") -> "Results":
        return Results(self.outcomes | other.outcomes, self.said | other.said, self.errors | other.errors)

    def of(self, tests: TestSet) -> "Results":
        """Return the part that came from these files."""
        return replace(self, outcomes={name: each for name, each in self.outcomes.items() if each.path in tests})

    @property
    def has_run_a_test(self) -> bool:
        return any(name != each.path and each.case.result != "skipped" for name, each in self.outcomes.items())

    @property
    def shortfalls(self) -> dict[str, str]:
        return {name: each.shortfall for name, each in self.outcomes.items() if each.shortfall}


def run(command: Tests, tests: TestSet, lab: Lab, variant: Variant) -> Results:
    """Run the tests. One file that hangs or cannot be built can stop them all, so it is found by halving the set."""
    paths = tests.test_files
    if not paths:
        return Results()
    together = _run_together(command, tests, paths, lab, variant)
    if len(paths) == 1 or set(paths) <= {each.path for each in together.outcomes.values()}:
        return together
    half = len(paths) // 2
    first = run(command, tests.without(paths[half:]), lab, variant)
    return first | run(command, tests.without(paths[:half]), lab, variant)


def _run_together(command: Tests, tests: TestSet, paths: list[str], lab: Lab, variant: Variant) -> Results:
    with lab.open(variant) as copy:
        verdict = copy.judge_overlay(command, tests, "examiner's test")
    cases = verdict.report.cases if verdict.report else []
    outcomes: dict[str, Outcome] = {}
    for case in cases:
        path = _file_of(case, tests, paths)
        if path and not case.by_subtests:
            name = path if case.stands_for else case.id
            if name not in outcomes or not outcomes[name].shortfall:
                outcomes[name] = Outcome(path, case)
    unbuilt = [case.message for case in cases if case.stands_for and case.result == "failed"]
    if len(paths) == 1 and not outcomes and (unbuilt or verdict.unbuilt):  # only now is it clear who is to blame
        (path,) = paths
        cause = unbuilt[0] if unbuilt else verdict.detail
        outcomes[path] = Outcome(path, Case("", path, path, "failed", cause, stands_for=path))
    printed = "" if verdict.report else f"\n{text.tail(verdict.detail, 1000)}"  # a linter may have refused them
    errors = dict.fromkeys(paths, verdict.report.errors[0]) if verdict.report and verdict.report.errors else {}
    return Results(outcomes, dict.fromkeys(paths, verdict.evidence + printed), errors)


def _file_of(case: Case, tests: TestSet, paths: list[str]) -> str | None:
    if case.file or case.stands_for:
        return case.file if case.file in paths else None
    name = (case.function or case.name).encode()  # this runner names no files
    return next((path for path in paths if name in tests[path].content), None)
