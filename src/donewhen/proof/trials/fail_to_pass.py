"""`fail_to_pass`: a test of the change must pass now, and not pass on the baseline's code."""

import re
from dataclasses import replace

from donewhen.goal.checks.base import Check
from donewhen.goal.runners.report import Case
from donewhen.proof.changes.successors import holders
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import BASELINE, TODAY, Lab, Variant
from donewhen.proof.trials.base import HELD, TrialResult, inconclusive
from donewhen.proof.trials.canary import plant
from donewhen.system import text

_WRITE_ONE = "Make the change, with a test that passes now and would fail on the code as it was before."
_ASSERTS = re.compile(rb"assert|expect|should|verify", re.IGNORECASE)
_TESTS_DESCRIBED = 200


def fail_to_pass(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    suite, verdict, protected = check.suite, evidence.verdicts[check.key], evidence.protected
    if not (suite and suite.fail_to_pass and verdict.report):
        return HELD
    if not evidence.has_baseline:
        return inconclusive("`fail_to_pass` needs a baseline. Audit with --base, or run the goal")

    def refuted(why: str, *, has_changed: bool = True) -> TrialResult:
        return TrialResult("refuted", f"{verdict.evidence}, but {why}", _WRITE_ONE, wants_a_test=has_changed)

    if all(protected.is_test(path) or path == protected.goal_path for path in evidence.diff):
        return refuted("the code is still the baseline's", has_changed=False)
    there = lab.run(check, _new_tests_on_old_code(evidence))
    # A linter or type checker that comes first may refuse the new tests there, as a compiler would.
    if not (there.report or there.unbuilt or (there.status == "contradicted" and lab.run(check, BASELINE).report)):
        return inconclusive(f"on the baseline's code the tests gave no result: {there.evidence}")

    on_old_code = there.report.cases if there.report else []
    failed = {case.id for case in on_old_code if case.result == "failed"}
    passed = {case.id for case in on_old_code if case.passed} - failed
    passing = verdict.report.only(suite.cases).having("passed")
    candidates = [case for case in passing if case.id not in passed and not suite.lets_fail(case.title)]
    if not candidates:
        return refuted("each of them passes on the baseline's code too")
    found = [case for case in candidates if case.id in failed or _is_new_test(case, evidence)]
    if not found:
        names = text.listing([case.title for case in candidates], 3)
        return refuted(f"the tests that do not run on the baseline's code are unchanged, or assert nothing: {names}")

    sound_ids = _passing_in_a_copy(check, evidence, lab, on_old_code)
    sound = [case for case in found if case.id in sound_ids]
    if not sound:
        return inconclusive(f"{text.listing([case.title for case in found], 3)} does not pass in a plain copy")
    return TrialResult("held", _describe(sound, evidence))


def _passing_in_a_copy(check: Check, evidence: Evidence, lab: Lab, on_old_code: list[Case]) -> set[str]:
    """Return the ids of the tests that pass in a copy of today's tree. One that fails in any copy shows nothing.

    The canary's run is such a copy with one value changed, so it serves where there is one.
    """
    planted = plant(check, evidence)
    alarms = planted.failures(lab.run(check, planted.variant)) if planted else []
    # The canary's own test came as far as the changed value, unless it failed just as it does on the old code.
    old_failures = {(case.id, case.message) for case in on_old_code if case.result == "failed"}
    reached = {case.id for case in alarms if (case.id, case.message) not in old_failures}
    control = lab.run(check, planted.variant if planted and reached else TODAY)
    if not control.report:
        return set()
    return reached | {case.id for case in control.report.having("passed")}


def _new_tests_on_old_code(evidence: Evidence) -> Variant:
    tests = frozenset(filter(evidence.protected.is_test, evidence.diff))
    inline = evidence.grafted(code=evidence.old, tests=evidence.now)
    return Variant(from_baseline=True, swapped=tests, written=tuple(inline.items()))


def _is_new_test(case: Case, evidence: Evidence) -> bool:
    """Return whether a test is new or has changed, and asserts something."""
    old, now = evidence.old, evidence.now
    for path in _changed_files_of(case, evidence):
        if now.tests(path) is None:  # it is in a language that cannot be parsed here
            content, name = now.content(path), case.function.encode()
            if name in content and name not in old.content(path) and _ASSERTS.search(content):
                return True
        if any(test.asserts and (test.body, test.cases) not in old.bodies for test in now.named(case.function, path)):
            return True
    return False


def _changed_files_of(case: Case, evidence: Evidence) -> list[str]:
    """Return the changed files that may hold this test."""
    if case.own_file:
        return [case.file] if case.file in evidence.diff or case.file in evidence.added_tests else []
    return holders(case.function, evidence.now, evidence) if case.function else []


def _describe(found: list[Case], evidence: Evidence) -> str:
    """Name the tests of the change, with those that were written for it first."""
    new = [case for case in found[:_TESTS_DESCRIBED] if _is_new_test(case, evidence)]
    said = f"the change is tested by {text.listing(_titles(list(dict.fromkeys([*new, *found]))))}"
    if paths := sorted({path for case in new for path in _changed_files_of(case, evidence)}):
        return f"{said} (written with the change, in {text.listing(paths, 3)})"
    return said


def _titles(cases: list[Case]) -> list[str]:
    """Return one title for each test, so that the subtests or parameters of one do not crowd out the others."""
    parts: dict[str, list[str]] = {}
    for case in cases:
        if case.name.startswith((f"{case.function}/", f"{case.function}[")):
            whole = replace(case, name=case.function)
            parts.setdefault(whole.title, []).append(case.title)
        else:
            parts.setdefault(case.title, [])
    titles = []
    for title, its_parts in parts.items():
        if len(its_parts) > 1:
            titles.append(f"{title} ({len(its_parts)} cases)")
        else:
            titles.extend(its_parts or [title])
    return titles
