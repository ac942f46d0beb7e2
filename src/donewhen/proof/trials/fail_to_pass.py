"""`fail_to_pass`: a test of the change passes now, and does not pass on the baseline's code."""

import functools
import re
from dataclasses import replace

from donewhen.baseline.protection import is_test
from donewhen.checks.base import Check, Verdict
from donewhen.proof.copies import AS_IT_IS, Copies, Variant
from donewhen.proof.trials.base import HELD, Answer, inconclusive
from donewhen.proof.trials.canary import MOST_RUNS, plant, used_to_fail
from donewhen.runners.report import Case
from donewhen.system import text

_WRITE_ONE = "Make the change, with a test that passes now and would fail on the code as it was before."
_ASSERTS = re.compile(rb"assert|expect|should|verify", re.IGNORECASE)


def fail_to_pass(check: Check, verdict: Verdict, copies: Copies) -> Answer:
    if not (check.suite and check.suite.fail_to_pass and verdict.report):
        return HELD
    if not copies.baseline:
        return inconclusive("`fail_to_pass` needs a baseline. Audit with --base, or run the goal")
    if all(is_test(path) or path == copies.baseline.protected.goal_path for path in copies.comparison.diff):
        return Answer("refuted", f"{verdict.evidence}, but the code is still the baseline's", _WRITE_ONE)
    there = copies.judge(check, _on_the_old_code(copies))
    if not (there.report or there.unbuilt):
        return inconclusive(f"on the baseline's code the tests gave no result: {there.evidence}")

    results = there.report.cases if there.report else []
    failed = {case.id for case in results if case.result == "failed"}
    passed = {case.id for case in results if case.passed} - failed
    now = verdict.report.only(check.suite.cases).having("passed")
    candidates = [case for case in now if case.id not in passed and not check.suite.lets_fail(case.title)]
    found = [case for case in candidates if case.id in failed or _is_a_new_test(copies, case)]
    if not found and candidates:
        names = text.listing([case.title for case in candidates], 3)
        evidence = f"the tests that do not run on the baseline's code are unchanged, or assert nothing: {names}"
        return Answer("refuted", f"{verdict.evidence}, but {evidence}", _WRITE_ONE)
    if not found:
        return Answer("refuted", f"{verdict.evidence}, but each of them passes on the baseline's code too", _WRITE_ONE)

    sound = _passing_in_a_copy(check, verdict, copies, found, results)
    if not sound:
        return inconclusive(f"{text.listing([case.title for case in found], 3)} does not pass in a plain copy")
    return Answer("held", _named(copies, sound))


def _passing_in_a_copy(
    check: Check, verdict: Verdict, copies: Copies, found: list[Case], old: list[Case]
) -> list[Case]:
    """A test that fails in any copy shows nothing. Where runs are short, the canary's run serves for this too."""
    if copies.runs_of(check) >= MOST_RUNS:  # against a base, where the baseline's tests have vouched for the copy
        return found
    planted = plant(used_to_fail(check, verdict, copies), copies) if copies.runs_of(check) == MOST_RUNS - 1 else None
    control = copies.judge(check, planted.variant if planted else AS_IT_IS)
    if planted and not planted.failures(control):
        planted, control = None, copies.judge(check, AS_IT_IS)
    sound = {case.id for case in control.report.having("passed")} if control.report else set()
    if planted:  # its test came as far as the changed value, unless it failed just as it does on the old code
        old_failures = {(case.id, case.message) for case in old if case.result == "failed"}
        sound |= {case.id for case in planted.failures(control) if (case.id, case.message) not in old_failures}
    return [case for case in found if case.id in sound]


def _on_the_old_code(copies: Copies) -> Variant:
    diff = copies.comparison.diff
    sources = [path for path, how in diff.items() if how == "M" and not is_test(path)]
    inline = copies.versions.grafted(sources, old_tests=False)
    return Variant(from_baseline=True, swapped=frozenset(filter(is_test, diff)), written=inline)


def _is_a_new_test(copies: Copies, case: Case) -> bool:
    """Whether it is new or has changed, and asserts something."""
    versions = copies.versions
    for path in _homes(copies, case):
        tests = versions.tests_now(path)
        if tests is None:  # in a language that cannot be parsed here
            content, name = versions.now(path), case.function.encode()
            if name in content and name not in versions.old(path) and _ASSERTS.search(content):
                return True
        for test in tests or ():
            if test.answers_to(case.function) and test.asserts and (test.body, test.cases) not in versions.old_bodies:
                return True
    return False


def _homes(copies: Copies, case: Case) -> list[str]:
    """The changed files that may hold this test."""
    changed, name = [*copies.comparison.diff, *copies.comparison.added_tests], case.function
    if case.own_file:
        return [case.file] if case.file in changed else []
    defines = functools.partial(copies.versions.defines, name)
    return [path for path in dict.fromkeys(changed) if name and defines(path)]


def _named(copies: Copies, found: list[Case]) -> str:
    homes = {case: _homes(copies, case) for case in found[:200]}
    new_first = sorted(homes, key=lambda case: not (homes[case] and _is_a_new_test(copies, case)))
    titles = _titles([*new_first, *found[200:]])
    written = sorted({path for case in homes if _is_a_new_test(copies, case) for path in homes[case]})
    where = f" (written with the change, in {text.listing(written, 3)})" if written else ""
    return f"the change is tested by {text.listing(titles)}{where}"


def _titles(cases: list[Case]) -> list[str]:
    """One for each test, so that the subtests or parameters of one do not crowd out the others."""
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
