"""Lists every difference from the baseline's tests, by kind."""

from collections.abc import Collection, Sequence

from donewhen.goal.checks.base import Check
from donewhen.proof.baseline import sections
from donewhen.proof.changes.changed_tests import TestChanges
from donewhen.proof.changes.successors import short_name
from donewhen.proof.changes.weakened import weakened_tests
from donewhen.proof.evidence import Evidence
from donewhen.proof.syntax.losses import Loss
from donewhen.result import Change, ChangeKind
from donewhen.system import text

Compared = Sequence[tuple[Check, TestChanges]]
"""The checks whose tests were compared with the baseline's, each with the result."""


def removed_without_consent(check: Check, changes: TestChanges, evidence: Evidence) -> dict[str, list[str]]:
    """Return the removed tests, by file, that neither `may_remove` nor a person lets go."""
    if not check.suite:
        return {}
    found = {}
    for path, names in changes.removed.items():
        names = [name for name in names if not check.suite.lets_go(name)]
        if names and not evidence.accepted_by(path, map(short_name, names)):
            found[path] = names
    return found


def list_changes(
    evidence: Evidence, compared: Compared, drift: Collection[str], inexcusable: Collection[str]
) -> list[Change]:
    """Return one change for each path. The `inexcusable` ones need a person whatever the runs showed."""
    paths = {*drift, *evidence.edited_tests, *evidence.added_tests}
    required = {check.key for check in evidence.goal.required_checks}
    weakened = weakened_tests(evidence)
    objectionable = {*inexcusable, *weakened}
    lost_tests = set[str]()
    for check, changes in compared:
        if not check.hidden:
            paths.update(changes.moved, changes.removed)
        if check.key in required:
            objectionable |= changes.needed.keys() - evidence.freed
            lost_tests.update(removed_without_consent(check, changes, evidence))

    listed = []
    for path in sorted(paths):
        kind, tests = _kind(path, evidence, compared, weakened.get(path, []))
        notes = [_changed_keys(path, evidence)] if evidence.protected.is_setting(path) else []
        notes.append(_what_was_lost(weakened.get(path, [])))
        if who := evidence.accepted_by(path):
            notes.append(f"accepted by {who}")
        elif path in evidence.freed and path not in weakened:
            notes.append("freed by the goal")
        needs_person = path in lost_tests or (path in objectionable and not who)
        note = "; ".join(filter(None, notes))
        tests = list(dict.fromkeys(tests))
        listed.append(Change(path=path, kind=kind, tests=tests, needs_person=needs_person, note=note))
    return listed


def _kind(path: str, evidence: Evidence, compared: Compared, losses: list[Loss]) -> tuple[ChangeKind, list[str]]:
    """Return the kind of a path's change, and the tests that it concerns."""
    protected = evidence.protected
    is_new = path in evidence.added_tests
    removed = [(check, changes.removed[path]) for check, changes in compared if path in changes.removed]
    needed = [(check, changes.needed[path]) for check, changes in compared if path in changes.needed]
    moved = [(check, changes.moved[path]) for check, changes in compared if path in changes.moved]
    if removed:
        return "removed", _visible_names(removed)
    if losses and (not needed or path in evidence.freed):
        return "weakened", [loss.name for loss in losses]
    if protected.is_setting(path):
        return "settings", _visible_names(needed)
    if protected.kind(path) in ("goal", "whole") and not protected.is_test(path):
        return "protected", []
    if needed and not is_new:
        return "expectation", _visible_names(needed)
    if moved:
        return "moved", _visible_names(moved)
    old = {(test.name, test.body, test.cases) for test in evidence.old.tests(path) or ()}
    differing = [test.name for test in evidence.now.tests(path) or () if (test.name, test.body, test.cases) not in old]
    return "added" if is_new else "edited", differing


def _what_was_lost(losses: list[Loss]) -> str:
    """Return a note that quotes the first few of the lost assertions."""
    quoted = [f"{loss.name} lost `{text.one_line(each, 120)}`" for loss in losses for each in loss.assertions]
    return text.listing(quoted)


def _visible_names(found: list[tuple[Check, list[str]]]) -> list[str]:
    return [short_name(name) for check, names in found if check.suite and not check.hidden for name in names]


def _changed_keys(path: str, evidence: Evidence) -> str:
    parts = evidence.protected.sections(path) if evidence.protected.kind(path) == "section" else None
    return text.listing(sections.changed_keys(path, evidence.old.content(path), evidence.now.content(path), parts), 10)
