"""Runs the examiner's tests in a copy, the way that held-out tests run."""

from collections.abc import Mapping

from donewhen.goal.checks.tests import Tests
from donewhen.goal.runners.report import Case
from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.examination import Results
from donewhen.proof.lab import Lab, Variant
from donewhen.proof.syntax.tests import tests_in
from donewhen.system import text


def test_files(files: Mapping[str, bytes]) -> list[str]:
    """List the files that hold tests, or that are named so and cannot be parsed. The others are helpers and data."""
    parsed = {path: tests_in(path, content) for path, content in files.items()}
    return [path for path, tests in parsed.items() if tests or (tests is None and COLLECTED.search(path))]


def run(check: Tests, files: Mapping[str, bytes], lab: Lab, variant: Variant) -> Results:
    """In Go and Rust one file that cannot be built stops them all. So if some give no result, each runs by itself."""
    tests, together = test_files(files), _run_together(check, files, lab, variant)
    if len(tests) < 2 or set(tests) <= set(together.homes.values()):
        return together
    support, results = {path: content for path, content in files.items() if path not in tests}, Results(together.said)
    for path in tests:
        alone = _run_together(check, support | {path: files[path]}, lab, variant)
        results.homes |= alone.homes
        results.passed |= alone.passed
        results.failed |= alone.failed
    return results


def _run_together(check: Tests, files: Mapping[str, bytes], lab: Lab, variant: Variant) -> Results:
    tests = {path: files[path] for path in test_files(files)}
    if not tests:
        return Results("no test is left")
    with lab.open(variant) as copy:
        verdict = copy.judge_overlay(check, files, "examiner's test")
    printed = "" if verdict.report else f"\n{text.tail(verdict.detail, 1000)}"  # a linter may have refused them
    results, cases = Results(verdict.evidence + printed), verdict.report.cases if verdict.report else []
    for case in cases:
        home = _home(case, tests)
        if not home or case.by_subtests:
            continue
        name = home if case.stands_for else case.id
        results.homes[name] = home
        if case.result == "passed":
            results.passed.add(name)
        elif case.result != "skipped":
            results.failed[name] = _how(case)
    unbuilt = [_how(case) for case in cases if case.stands_for and case.result == "failed"]
    if len(tests) == 1 and not results.homes and (unbuilt or verdict.unbuilt):  # only now is it clear who is to blame
        (path,) = tests
        results.homes[path], results.failed[path] = path, unbuilt[0] if unbuilt else text.one_line(verdict.detail, 1000)
    results.passed -= results.failed.keys()
    return results


def _home(case: Case, tests: Mapping[str, bytes]) -> str | None:
    if case.file or case.stands_for:
        return case.file if case.file in tests else None
    name = (case.function or case.name).encode()  # this runner names no files
    return next((path for path, content in tests.items() if name in content), None)


def _how(case: Case) -> str:
    return "it passed only on a rerun" if case.result == "flaky" else text.one_line(case.message, 1000) or "it failed"
