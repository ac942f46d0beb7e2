"""`fail_to_pass`: a test of the change must pass now, and not pass on the baseline's code."""

import re
from collections import Counter
from dataclasses import replace

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.runners.report import Case, Report
from donewhen.goal.runners.selection import Selection
from donewhen.proof.changes.successors import holders
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import BASELINE, TODAY, Lab, Variant
from donewhen.proof.trials.base import HELD, TrialResult, inconclusive
from donewhen.proof.trials.canary import plant
from donewhen.system import text

_WRITE_ONE = "Make the change, with a test that passes now and would fail on the code as it was before."
_NONE_FAILS = "each of them passes on the baseline's code too"
_ASSERTS = re.compile(rb"assert|expect|should|verify", re.IGNORECASE)
_TESTS_DESCRIBED = 200


def fail_to_pass(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    suite = check.suite
    verdict = evidence.verdicts[check.key]
    protected = evidence.protected
    if not (suite and suite.fail_to_pass and verdict.report):
        return HELD
    if not evidence.has_baseline:
        return inconclusive("`fail_to_pass` needs a baseline. Audit with --base, or run the goal")
    if all(protected.is_test(path) or path == protected.goal_path for path in evidence.diff):
        return TrialResult("refuted", f"{verdict.evidence}, but the code is still the baseline's", _WRITE_ONE)
    passing = [case for case in verdict.report.only(suite.cases).having("passed") if not suite.lets_fail(case.title)]
    result = _lacks_a_test(_NONE_FAILS, check, evidence)
    selections = _selections(passing, check, evidence)
    while selections:
        selection = selections.pop(0)
        there = lab.run(check, _new_tests_on_old_code(evidence), selection)
        if not (there.report or there.unbuilt or _refuses_only_new_tests(there, check, evidence, lab)):
            return inconclusive(f"on the baseline's code the tests gave no result: {there.evidence}")
        ran_whole = there.report and not there.narrowed
        result = _compare(None if ran_whole else selection, there, passing, check, evidence, lab)
        if ran_whole or result.outcome == "held":
            break
        if result.outcome == "inconclusive":  # the tests may depend on others that run before them
            selections = [None] if selection else []
    return result


def _selections(passing: list[Case], check: Check, evidence: Evidence) -> list[Selection | None]:
    """Return ever wider selections of the tests that may show the change. None is the whole suite.

    Any other test passed at the baseline, and is the same on the baseline's code with today's tests.
    """
    known = evidence.known_tests(check)
    red = set(known.failed)
    counts = Counter(case.id for case in passing)
    newly = {name for name, count in counts.items() if name in red or count > known.ran.get(name, 0)}
    changed = {*evidence.edited_tests, *evidence.added_tests, *filter(evidence.protected.is_test, evidence.diff)}
    written = [case for case in passing if case.id in newly or _is_new_test(case, evidence)]
    # A test also changes with what stands beside it in its file, and any test may with a helper or with data.
    beside = [case for case in passing if case.file in changed or not case.file]
    selections = [Selection.of_tests(cases) for cases in (written, written + beside) if cases]
    if changed - {case.file for case in _today(check, evidence)}:
        selections.append(None)
    return list(dict.fromkeys(selections))


def _compare(
    selection: Selection | None, there: Verdict, passing: list[Case], check: Check, evidence: Evidence, lab: Lab
) -> TrialResult:
    """Look for a test of the change among the selected ones that pass today, given their run on the old code."""
    on_old_code = there.report.cases if there.report else []
    failed = {case.id for case in on_old_code if case.result == "failed"}
    passed = {case.id for case in on_old_code if case.passed} - failed
    candidates = [case for case in passing if case.id not in passed and (not selection or selection.holds(case))]
    if not candidates:
        return _lacks_a_test(_NONE_FAILS, check, evidence)
    found = [case for case in candidates if case.id in failed or _is_new_test(case, evidence)]
    if not found:
        names = text.listing([case.title for case in candidates], 3)
        why = f"the tests that do not run on the baseline's code are unchanged, or assert nothing: {names}"
        return _lacks_a_test(why, check, evidence)

    sound_ids = _passing_in_a_copy(selection, there, check, evidence, lab)
    sound = [case for case in found if case.id in sound_ids]
    if not sound:
        return inconclusive(f"{text.listing([case.title for case in found], 3)} does not pass in a plain copy")
    return TrialResult("held", _describe(sound, evidence))


def _lacks_a_test(why: str, check: Check, evidence: Evidence) -> TrialResult:
    return TrialResult("refuted", f"{evidence.verdicts[check.key].evidence}, but {why}", _WRITE_ONE, wants_a_test=True)


def _today(check: Check, evidence: Evidence) -> list[Case]:
    return (evidence.verdicts[check.key].report or Report()).cases


def _refuses_only_new_tests(there: Verdict, check: Check, evidence: Evidence, lab: Lab) -> bool:
    """Tell whether a step that comes first, such as a linter, failed on the old code only because of the new tests."""
    if there.status != "contradicted":
        return False
    known = evidence.known_tests(check)
    old = [case for case in _today(check, evidence) if case.id in known.ran]
    return lab.run(check, BASELINE, Selection.of_tests(old[:1]) if old else None).report is not None


def _passing_in_a_copy(
    selection: Selection | None, on_old_code: Verdict, check: Check, evidence: Evidence, lab: Lab
) -> set[str]:
    """Return the ids of the tests that pass in a copy of today's tree, when run as they were on the old code."""
    if not selection and (passing := _passing_beside_the_canary(on_old_code, check, evidence, lab)):
        return passing
    control = lab.run(check, TODAY, selection)
    if not control.report or (on_old_code.narrowed and not control.narrowed):
        return set()
    return {case.id for case in control.report.having("passed")}


def _passing_beside_the_canary(on_old_code: Verdict, check: Check, evidence: Evidence, lab: Lab) -> set[str]:
    """Return the ids of the tests that pass in the canary's run, if that is a whole one, which saves another."""
    planted = plant(check, evidence)
    if not planted:
        return set()
    verdict = lab.run(check, planted.variant, planted.selection)
    # The canary's own test came as far as the changed value, unless it failed just as it does on the old code.
    old_failures = {(case.id, case.message) for case in (on_old_code.report or Report()).having("failed")}
    reached = {case.id for case in planted.failures(verdict) if (case.id, case.message) not in old_failures}
    if verdict.narrowed or not (verdict.report and reached):
        return set()
    return reached | {case.id for case in verdict.report.having("passed")}


def _new_tests_on_old_code(evidence: Evidence) -> Variant:
    tests = frozenset(filter(evidence.protected.is_test, evidence.diff))
    inline = evidence.grafted(code=evidence.old, tests=evidence.now)
    return Variant(from_baseline=True, swapped=tests, written=tuple(inline.items()))


def _is_new_test(case: Case, evidence: Evidence) -> bool:
    """Return whether a test is new or has changed, and asserts something."""
    old = evidence.old
    now = evidence.now
    for path in _changed_files_of(case, evidence):
        if now.tests(path) is None:  # it is in a language that cannot be parsed here
            content = now.content(path)
            name = case.function.encode()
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
