"""The canary: with one expected value changed, a test that used to fail must fail again."""

import functools
from dataclasses import dataclass, replace

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.runners.report import Case
from donewhen.goal.runners.selection import Selection
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import TODAY, Lab, Variant
from donewhen.proof.syntax.canary import canaries
from donewhen.proof.trials.base import HELD, TrialResult, unless_accepted

_TESTS_LOOKED_AT = 50


@dataclass(frozen=True)
class Planted:
    """A canary: the test whose expected value is changed, and the variant that holds the change."""

    case: Case
    path: str
    line: int
    variant: Variant

    @property
    def selection(self) -> Selection | None:
        return Selection.of_tests([self.case])

    def is_noticed(self, check: Check, lab: Lab) -> bool:
        """Tell whether the test fails for the changed value. Where its run alone does not show that, the suite runs."""
        alone = lab.run(check, self.variant, self.selection)
        if alone.narrowed and (failures := self.failures(alone)):
            control = lab.run(check, TODAY, self.selection)
            passing = control.report.having("passed") if control.narrowed and control.report else []
            if not {case.id for case in passing}.isdisjoint(case.id for case in failures):
                return True
        return bool(self.failures(lab.run(check, self.variant) if alone.narrowed else alone))

    def failures(self, verdict: Verdict) -> list[Case]:
        """Return the failures of this very test in a run with the canary."""
        if not (verdict.report and verdict.exit_code):
            return []
        test = (self.case.classname, self.case.function)
        failed = verdict.report.having("failed")
        return [case for case in failed if (case.classname, case.function) == test and not case.stands_for]


def canary(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    if not check.runs_in_copies or all(map(evidence.protected.is_test, evidence.diff)):
        return HELD
    planted = plant(check, evidence)
    if planted is None and _newly_passing(check, evidence):
        return TrialResult("held", "no canary was tried, as these tests have no plain expected value to alter")
    if planted is None or planted.is_noticed(check, lab):
        return HELD
    reason = f"{planted.case.title} did not fail when what it expects was changed ({planted.path}:{planted.line})"
    action = "Make the code give the right result, and leave the runner, its assertions and equality alone."
    result = unless_accepted({planted.path: "it does not fail when it should"}, reason, action, evidence)
    return replace(result, changes=(result.changes[0].model_copy(update={"tests": [planted.case.function]}),))


def plant(check: Check, evidence: Evidence) -> Planted | None:
    """Choose the canary: the last expected value of the first newly passing test that has one to change."""
    canaries_in = functools.cache(lambda path: canaries(path, evidence.now.content(path)))
    for case in _newly_passing(check, evidence)[:_TESTS_LOOKED_AT]:
        path = _file_of(case, evidence)
        if not path:
            continue
        offered = [each for each in canaries_in(path) if each.test.answers_to(case.function)]
        offered = [each for each in offered if all(scope in case.title for scope in each.test.scope)]
        if len({each.test.line for each in offered}) == 1:
            return Planted(case, path, offered[-1].line, Variant(written=((path, offered[-1].content),)))
    return None


def _newly_passing(check: Check, evidence: Evidence) -> list[Case]:
    """Return the passing tests that were red at the baseline, and then those that it did not run."""
    suite = check.suite
    report = evidence.verdicts[check.key].report
    if not (suite and report):
        return []
    known = evidence.known_tests(check)
    passing = [(case.id, case) for case in report.only(suite.cases).having("passed") if not suite.lets_fail(case.title)]
    red = set(known.failed)
    return [case for name, case in passing if name in red] + [case for name, case in passing if name not in known.ran]


def _file_of(case: Case, evidence: Evidence) -> str | None:
    """Return the test's file, if it is in the workspace and beyond doubt."""
    if case.own_file:
        return None if case.file.startswith(("/", "..")) else case.file
    now = evidence.now
    protected = evidence.protected
    paths = {*filter(protected.is_test_file, protected.digests), *evidence.diff, *evidence.laid_over}
    likely = [path for path in paths if path.endswith((".go", ".rs")) and case.function.encode() in now.content(path)]
    holders = [path for path in likely if now.named(case.function, path)]
    return holders[0] if len(holders) == 1 else None
