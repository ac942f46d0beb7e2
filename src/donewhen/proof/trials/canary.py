"""The canary: with one expected value changed, a test that used to fail must fail again."""

from dataclasses import dataclass

from donewhen.baseline.protection import COLLECTED, is_test
from donewhen.checks.base import Check, Verdict
from donewhen.proof.copies import Copies, Variant
from donewhen.proof.trials.base import HELD, Answer
from donewhen.result import Change
from donewhen.runners.report import Case
from donewhen.syntax.canary import canaries
from donewhen.system import text

MOST_RUNS = 3
"""In copies, of one check, in an audit that proves."""
_LOOKED_AT = 50


@dataclass(frozen=True)
class Planted:
    case: Case
    path: str
    line: int
    variant: Variant

    def failures(self, verdict: Verdict) -> list[Case]:
        """Of that very test, in a run with the canary."""
        failed = verdict.report.having("failed") if verdict.report and verdict.exit_code else []
        return [case for case in failed if self.is_about(case) and not case.stands_for]

    def is_about(self, case: Case) -> bool:
        return (case.classname, case.function) == (self.case.classname, self.case.function)


def canary(check: Check, verdict: Verdict, copies: Copies) -> Answer:
    baseline, diff = copies.baseline, copies.comparison.diff
    if not (baseline and check.runs_in_copies and verdict.report) or all(map(is_test, diff)):
        return HELD
    suspects = used_to_fail(check, verdict, copies)
    planted = plant(suspects, copies)
    if planted is None:
        return Answer("held", "no canary, since no expected value could be changed" if suspects else "")
    if copies.runs_of(check) >= MOST_RUNS and (planted.variant, check.key) not in copies.verdicts:
        return Answer("held", "no canary, since the other trials took all its runs")
    if planted.failures(copies.judge(check, planted.variant)):
        return HELD
    who = baseline.accepted_by(copies.context.root, planted.path)
    evidence = f"{planted.case.title} did not fail when what it expects was changed ({planted.path}:{planted.line})"
    note = f"accepted by {who}" if who else "it does not fail when it should"
    change = Change(
        path=text.safe(planted.path), kind="suspect", tests=[planted.case.function], needs_person=not who, note=note
    )
    if who:
        return Answer("held", changes=(change,))
    action = "Make the code give the right result, and leave the runner, its assertions and equality alone."
    return Answer("refuted", evidence, action, acceptable=True, changes=(change,))


def used_to_fail(check: Check, verdict: Verdict, copies: Copies) -> list[Case]:
    """The passing tests that were red at the baseline, and then those that it did not run."""
    assert check.suite and verdict.report
    known = copies.known_tests(check)
    passing = [
        case
        for case in verdict.report.only(check.suite.cases).having("passed")
        if not check.suite.lets_fail(case.title)
    ]
    red = set(known.failed)
    return [case for case in passing if case.id in red] + [case for case in passing if case.id not in known.ran]


def plant(cases: list[Case], copies: Copies) -> Planted | None:
    """In the first of these tests that has a value to change. Its last, so that all before that still runs."""
    for case in cases[:_LOOKED_AT]:
        for path in _files_of(case, copies):
            offered = [
                each for each in canaries(path, copies.versions.now(path)) if each.test.answers_to(case.function)
            ]
            offered = [each for each in offered if all(scope in case.title for scope in each.test.scope)]
            if len({each.test.line for each in offered}) == 1:
                return Planted(case, path, offered[-1].line, Variant(written=((path, offered[-1].content),)))
    return None


def _files_of(case: Case, copies: Copies) -> list[str]:
    """Its file, if that is beyond doubt."""
    assert copies.baseline
    if case.own_file:
        return [case.file] if not case.file.startswith(("/", "..")) else []
    paths = {*filter(COLLECTED.search, copies.baseline.protected.digests), *copies.comparison.diff}
    name, versions = case.function, copies.versions
    holders = [
        p
        for p in paths
        if p.endswith((".go", ".rs")) and name.encode() in versions.now(p) and versions.defines(name, p)
    ]
    return holders if len(holders) == 1 else []
