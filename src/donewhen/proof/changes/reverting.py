"""Runs today's code in a copy, with the changes to its tests reverted."""

import re
from collections.abc import Collection
from dataclasses import replace

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.runners.report import Report
from donewhen.goal.runners.selection import Selection
from donewhen.goal.runners.tools import RUNNERS
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.baseline import sections
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import TODAY, Lab, Variant

COVERAGE = re.compile(r"\b(?:cov|coverage|c8|nyc)\b", re.IGNORECASE)


def paths_to_revert(check: Check, evidence: Evidence) -> frozenset[str]:
    """Return the changed test files to revert before the check runs again in a copy."""
    if not check.runs_in_copies:
        return frozenset()
    if evidence.added_tests and _runs_baseline_tests(check, evidence):
        return evidence.edited_tests.union(evidence.added_tests)
    return evidence.edited_tests


def _runs_baseline_tests(check: Check, evidence: Evidence) -> bool:
    runners = RUNNERS.keys() & evidence.protected.tools
    if check.suite:
        return bool(runners or evidence.known_tests(check))
    # A plain command names no tests, so it stands as one, unless it asks for the new ones or counts coverage.
    trace = CommandTrace(evidence.root).follow(check.script or "")
    needs_new_tests = COVERAGE.search(trace.text) or any(path in trace.text for path in evidence.added_tests)
    return bool(runners & trace.tools) and not needs_new_tests


def reverted(paths: Collection[str], evidence: Evidence) -> Variant:
    """Return today's tree with the tests and settings in these paths as the baseline has them."""
    protected = evidence.protected
    added = set(evidence.added_tests)
    written = {}
    scripts = " ".join(check.script or "" for check in evidence.goal.checks if check.suite)
    for path in sorted(paths):
        if path in evidence.inline_tests:
            written[path] = evidence.inline_tests[path]
        elif protected.kind(path) == "section":  # the rest of that file may hold a new dependency
            old = evidence.old.content(path)
            now = evidence.now.content(path)
            written[path] = sections.grafted(path, old, now, protected.sections(path))
        elif path in added and path in scripts:
            written[path] = b""  # a runner that is given a path that does not exist runs nothing at all
    return Variant(swapped=frozenset(paths).difference(written), written=tuple(written.items()))


def run_reverted(paths: Collection[str], check: Check, evidence: Evidence, lab: Lab) -> Verdict:
    """Return the check's verdict on today's code, with the tests and settings in these paths as the baseline has them.

    Any test file can patch the code for any other test, so a proof needs the whole suite to run. A red audit runs only
    the edited files, and takes the other tests' results from the workspace.
    """
    variant = reverted(paths, evidence)
    today = evidence.verdicts[check.key]
    edited = evidence.edited_tests
    can_narrow = all(path in evidence.inline_tests or evidence.old.tests(path) for path in edited)  # no helper
    if not (evidence.is_red and can_narrow and check.suite and today.report):
        return lab.run(check, variant)
    others = [case for case in today.report.cases if case.file not in edited and case.file not in paths]
    if not edited:
        return replace(today, report=Report(others))
    selection = Selection.of_files(edited)
    there = lab.run(check, variant, selection)
    if not (there.narrowed and there.report):
        return there
    if not (there.passed or lab.run(check, TODAY, selection).passed):  # they may depend on tests that run before them
        return lab.run(check, variant)
    return replace(there, report=replace(there.report, cases=there.report.cases + others))


def failing_without(
    paths: frozenset[str], check: Check, evidence: Evidence, lab: Lab, gone: Collection[str]
) -> list[str]:
    """Revert these paths, and return the baseline's tests that do not pass then, less those that are `gone` today.

    Where the run names no tests, the list holds what the check said instead.
    """
    verdict = run_reverted(paths, check, evidence, lab)
    suite = check.suite
    if not (suite and verdict.report):
        return [] if verdict.passed else [verdict.evidence]
    known = evidence.known_tests(check)
    report = verdict.report.only(suite.cases)
    still_changed = evidence.diff.keys() - paths if paths else set()
    excused = set(report.excused_by(suite.may_fail))
    failed = []
    for case in report.having("failed"):
        if case.stands_for:  # the tests that it stands for are missed by name, if they were ever known
            counts = case.stands_for in known.unloaded or (not known.ran and case.stands_for not in paths)
        else:  # a new test, in a file that is as it is today, is none of the baseline's
            counts = case not in excused and (case.id in known.ran or case.file not in still_changed)
        if counts:
            failed.append(case.stands_for or case.id)
    absent = known.absent_from([*verdict.report.having("passed", "flaky"), *excused])
    if verdict.status == "contradicted" and not report.having("failed") and not absent:
        # Old tests do not cover new code, so a bar for coverage counts only if it was itself moved.
        if paths and not any(map(evidence.protected.is_setting, paths)) and COVERAGE.search(verdict.detail):
            return []
        return [verdict.evidence]
    names = dict.fromkeys([*failed, *absent])
    return [name for name in names if name not in gone and not (suite.lets_fail(name) or suite.lets_go(name))]
