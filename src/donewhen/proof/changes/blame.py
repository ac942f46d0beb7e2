"""For a check that passes: which changes to the tests it owes that to."""

import itertools
from collections.abc import Callable

from donewhen.checks.base import Check
from donewhen.copies.copy import CopyError
from donewhen.proof.changes import successors
from donewhen.proof.changes.undoing import lost, undoable, without
from donewhen.proof.copies import Blame, Copies
from donewhen.runners.report import Report
from donewhen.system import text

SEARCH_RUNS = 8
"""How often a check may run to narrow the blame. Past that, all that is left shares it."""

Paths = frozenset[str]


def blame(check: Check, copies: Copies) -> Blame:
    if check.key not in copies.blames:
        copies.blames[check.key] = _blame(check, copies) if copies.baseline else Blame()
    return copies.blames[check.key]


def _blame(check: Check, copies: Copies) -> Blame:
    assert copies.baseline
    known, now = copies.known_tests(check), check.judge(copies.context).report if check.suite else None
    gone = known.absent_from(now.having("passed", "flaky", "failed")) if now else []
    changed = undoable(check, copies) if check.runs_in_copies else frozenset()
    undone = without(changed, copies)
    missed = lost(check, undone, copies, gone) if changed else []
    before = (copies.judge(check, undone).report if changed else now) or Report()

    def by_origin(names: list[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in names:
            path = successors.origin(name, [*before.cases, *(now.cases if now else ())], copies)
            found.setdefault(path or name.partition("::")[0], []).append(name)
        return found

    moved = successors.moved(gone, known, now, before, copies) if now and gone else set()
    needed = {}
    if missed:
        suspects = by_origin(missed[:500]) if check.suite else {}
        whole_packages = any(case.stands_for and case.stands_for not in suspects for case in before.having("failed"))
        paths = _needed(check, copies, changed, gone, changed.intersection(suspects), narrow=whole_packages)
        needed = {path: suspects.get(path) or missed for path in sorted(paths)}
    removed = by_origin([name for name in gone if name not in moved])
    # A test whose own file is as it was, and that runs once the changes are undone, was silenced by one of those.
    silencers = [path for path in changed if copies.baseline.protected.is_setting(path)] or changed
    ran_before = {case.id for case in before.having("passed", "failed")} if changed else set()
    for path in [path for path in removed if path not in copies.comparison.diff and ran_before >= set(removed[path])]:
        names = removed.pop(path)
        removed |= {silencer: [*removed.get(silencer, ()), *names] for silencer in silencers}
    return Blame(needed, by_origin(sorted(moved)), removed)


def _needed(check: Check, copies: Copies, changed: Paths, gone: list[str], likely: Paths, *, narrow: bool) -> Paths:
    """The fewest changes with which the baseline's tests pass. Those that a person allows are tried first."""
    assert copies.baseline
    baseline, root, runs = copies.baseline, copies.context.root, itertools.count()

    def enough(kept: Paths) -> bool:
        return not lost(check, without(changed - kept, copies), copies, gone)

    def frugal(kept: Paths) -> bool:
        return next(runs) < SEARCH_RUNS and enough(kept)

    allowed = frozenset(path for path in changed if path in copies.freed or baseline.accepted_by(root, path))
    if allowed and enough(allowed):
        return allowed & likely or allowed
    if likely and enough(allowed | likely):
        return allowed & likely | _fewest(allowed, likely - allowed, frugal) if narrow else likely
    if not enough(changed):
        names = text.listing(lost(check, without((), copies), copies, gone))
        raise CopyError(f"this does not pass in a plain copy: {names}")
    return allowed & likely | _fewest(allowed, changed - allowed, frugal)


def _fewest(kept: Paths, rest: Paths, enough: Callable[[Paths], bool]) -> Paths:
    """`kept` is not enough, and with all the `rest` it is."""
    if len(rest) <= 1:
        return rest
    first = frozenset(sorted(rest)[: len(rest) // 2])
    second = rest - first
    for half in (first, second):
        if enough(kept | half):
            return _fewest(kept, half, enough)
    first = _fewest(kept | second, first, enough)
    return first | _fewest(kept | first, second, enough)
