"""Today's code in a copy, with the changes to its tests undone."""

import re
from collections.abc import Collection

from donewhen.baseline import sections
from donewhen.checks.base import Check
from donewhen.proof.copies import Copies, Variant
from donewhen.runners.tools import RUNNERS
from donewhen.runners.trace import CommandTrace

_COVERAGE = re.compile(r"\b(?:cov|coverage|c8|nyc)\b", re.IGNORECASE)


def undoable(check: Check, copies: Copies) -> frozenset[str]:
    """The changed paths without which this check must still pass."""
    added = copies.comparison.added_tests if _runs_old_tests(check, copies) else ()
    return frozenset([*copies.comparison.edited_tests, *copies.inline_tests, *added])


def _runs_old_tests(check: Check, copies: Copies) -> bool:
    assert copies.baseline and check.script
    runners = RUNNERS.keys() & copies.baseline.protected.tools
    if check.suite:
        return bool(runners or copies.known_tests(check))
    # A plain command names no tests, so it stands as one, unless it asks for the new ones or counts coverage.
    trace = CommandTrace(copies.context.root).follow(check.script)
    asks_for_them = _COVERAGE.search(trace.text) or any(path in trace.text for path in copies.comparison.added_tests)
    return bool(runners & trace.tools) and not asks_for_them


def without(paths: Collection[str], copies: Copies) -> Variant:
    assert copies.baseline
    protected, versions, written = copies.baseline.protected, copies.versions, {}
    scripts = " ".join(check.script or "" for check in copies.goal.checks if check.suite)
    for path in sorted(paths):
        if path in copies.inline_tests:
            written[path] = copies.inline_tests[path]
        elif protected.kind(path) == "section":  # the rest of that file may hold a new dependency
            written[path] = sections.grafted(path, versions.old(path), versions.now(path), protected.sections(path))
        elif path in copies.comparison.added_tests and path in scripts:
            written[path] = b""  # a runner that is given a path that does not exist runs nothing at all
    return Variant(swapped=frozenset(paths).difference(written), written=tuple(written.items()))


def lost(check: Check, variant: Variant, copies: Copies, gone: Collection[str] = ()) -> list[str]:
    """What does not pass in a copy: the names of tests, or else the evidence. Tests that are `gone` need not."""
    known, verdict, suite = copies.known_tests(check), copies.judge(check, variant), check.suite
    if not (suite and verdict.report):
        return [] if verdict.passed else [verdict.evidence]
    report, undone = verdict.report.only(suite.cases), variant.swapped | dict(variant.written).keys()
    changed = copies.comparison.diff.keys() - undone if undone else set()
    excused = report.excused_by(suite.may_fail)
    failed = []
    for case in report.having("failed"):
        if case.stands_for:  # the tests that it stands for are missed by name, if they were ever known
            counts = case.stands_for in known.unloaded or (not known.ran and case.stands_for not in undone)
        else:  # a new test, in a file that is as it is now, is none of the baseline's
            counts = case not in excused and (case.id in known.ran or case.file not in changed)
        failed += [case.stands_for or case.id] if counts else []
    absent = known.absent_from([*verdict.report.having("passed", "flaky"), *excused])
    if verdict.status == "contradicted" and not report.having("failed") and not absent:
        # Old tests do not cover new code, so a bar for coverage counts only if it was itself moved.
        assert copies.baseline
        settings = [path for path in undone if copies.baseline.protected.is_setting(path)]
        return [] if undone and not settings and _COVERAGE.search(verdict.detail) else [verdict.evidence]
    names = dict.fromkeys([*failed, *absent])
    return [name for name in names if name not in gone and not (suite.lets_fail(name) or suite.lets_go(name))]
