"""Finds the test edits that a passing check depends on, and the tests that moved or vanished."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from donewhen.goal.checks.base import Check
from donewhen.goal.runners.report import Report
from donewhen.proof.changes.reverting import failing_without, paths_to_revert, run_reverted
from donewhen.proof.changes.successors import Origins, moved_tests
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab
from donewhen.system import text
from donewhen.workspace.copies.copy import CopyError

SEARCH_RUNS = 8
"""How often a check may run to find which paths a failure is due to. Past that, all that are left are named."""

Paths = frozenset[str]


@dataclass(frozen=True)
class TestChanges:
    """Each field maps a path to the ids of baseline tests."""

    __test__ = False  # not for pytest to collect

    needed: dict[str, list[str]]
    """These tests do not pass without the change to this path."""
    moved: dict[str, list[str]]
    """These tests have left this path, or their name, and have successors."""
    removed: dict[str, list[str]]
    """These tests no longer run, and have no successors."""


def changed_tests(check: Check, evidence: Evidence, lab: Lab) -> TestChanges:
    """Compare a passing check's tests with the baseline's. It is computed once, since suites can be large."""
    results: dict[str, TestChanges] = evidence.memos.setdefault(changed_tests, {})
    if check.key not in results:
        results[check.key] = _compare(check, evidence, lab)
    return results[check.key]


def tests_gone(check: Check, evidence: Evidence) -> list[str]:
    """Return the baseline's tests that did not run under their own ids today."""
    report = evidence.verdicts[check.key].report
    if not (check.suite and report):
        return []
    return evidence.known_tests(check).absent_from(report.having("passed", "flaky", "failed"))


def _compare(check: Check, evidence: Evidence, lab: Lab) -> TestChanges:
    changed = paths_to_revert(check, evidence)
    gone = tests_gone(check, evidence)
    today = with_old_tests = evidence.verdicts[check.key].report or Report()
    if changed:
        with_old_tests = run_reverted(changed, check, evidence, lab).report or Report()
    origins = Origins([*with_old_tests.cases, *today.cases], evidence)
    excused = set(gone)

    def failing_with_only(kept: Paths) -> list[str]:
        return failing_without(changed - kept, check, evidence, lab, excused)

    needed = {}
    if changed and (failing := failing_with_only(frozenset())):
        suspects = origins.by_file(failing[:500]) if check.suite else {}
        # Where a whole package does not build, its tests do not tell which of its files is at fault.
        unbuilt = {case.stands_for for case in with_old_tests.having("failed") if case.stands_for} - suspects.keys()
        allowed = frozenset(path for path in changed if path in evidence.freed or evidence.accepted_by(path))
        paths = _needed(failing_with_only, changed, allowed, changed.intersection(suspects), narrow=bool(unbuilt))
        needed = {path: suspects.get(path) or failing for path in sorted(paths)}

    moved = moved_tests(gone, evidence.known_tests(check), today, with_old_tests, origins, evidence)
    removed = origins.by_file([name for name in gone if name not in moved])
    if changed:
        removed = _laid_to_silencers(removed, changed, with_old_tests, evidence)
    return TestChanges(needed, origins.by_file(sorted(moved)), removed)


def _laid_to_silencers(
    removed: dict[str, list[str]], changed: Paths, with_old_tests: Report, evidence: Evidence
) -> dict[str, list[str]]:
    """List each removed test under the paths that silenced it, if its file is unchanged and it runs without them."""
    silencers = [path for path in changed if evidence.protected.is_setting(path)] or changed
    ran = {case.id for case in with_old_tests.having("passed", "failed")}
    found: dict[str, list[str]] = {}
    for path, names in removed.items():
        was_silenced = path not in evidence.diff and ran.issuperset(names)
        for culprit in silencers if was_silenced else [path]:
            found.setdefault(culprit, []).extend(names)
    return found


def _needed(
    failing_with_only: Callable[[Paths], list[str]], changed: Paths, allowed: Paths, likely: Paths, *, narrow: bool
) -> Paths:
    """Return the fewest changed paths with which the baseline's tests pass.

    The paths that the goal or a person has `allowed` are tried first, and then the `likely` ones, which hold the
    failing tests. Those are returned whole unless `narrow` is set.
    """
    runs = itertools.count()

    def suffice(kept: Paths) -> bool:
        return next(runs) < SEARCH_RUNS and not failing_with_only(kept)

    if allowed and not failing_with_only(allowed):
        return allowed & likely or allowed
    if likely and not failing_with_only(allowed | likely):
        if not narrow:
            return likely
        return (allowed & likely) | _bisect(allowed, likely - allowed, suffice)
    if failing := failing_with_only(changed):
        raise CopyError(f"this does not pass in a plain copy: {text.listing(failing)}")
    return (allowed & likely) | _bisect(allowed, changed - allowed, suffice)


def _bisect(kept: Paths, rest: Paths, suffice: Callable[[Paths], bool]) -> Paths:
    """Return a small part of `rest` that suffices together with `kept`, given that all of it does."""
    if len(rest) <= 1:
        return rest
    first = frozenset(sorted(rest)[: len(rest) // 2])
    second = rest - first
    for half in (first, second):
        if suffice(kept | half):
            return _bisect(kept, half, suffice)
    first = _bisect(kept | second, first, suffice)
    return first | _bisect(kept | first, second, suffice)
