"""Every difference from the baseline's tests, by kind."""

from collections.abc import Iterable, Mapping

from donewhen.baseline import sections
from donewhen.baseline.protection import is_test
from donewhen.checks.base import Check
from donewhen.proof.changes.successors import bare
from donewhen.proof.copies import Blame, Copies
from donewhen.result import Change, ChangeKind
from donewhen.system import text


def removed_unasked(check: Check, blame: Blame, copies: Copies) -> dict[str, list[str]]:
    """The tests that are gone, by file, less those that the goal or a person lets go."""
    if not (copies.baseline and check.suite):
        return {}
    unasked = {}
    for path, names in blame.removed.items():
        names = [name for name in names if not check.suite.lets_go(name)]
        if names and not copies.baseline.accepted_by(copies.context.root, path, map(bare, names)):
            unasked[path] = names
    return unasked


def changes(copies: Copies, drift: Mapping[str, str | None], *, unexcused: Iterable[str]) -> list[Change]:
    """From the checks that have been tried. Nothing that a run could show excuses the `unexcused` paths."""
    assert copies.baseline
    baseline, comparison, root = copies.baseline, copies.comparison, copies.context.root
    tried = [(check, copies.blames[check.key]) for check in copies.goal.checks if check.key in copies.blames]
    required = {check.key for check in copies.goal.required_checks}
    paths = {*drift, *comparison.edited_tests, *comparison.added_tests, *copies.inline_tests}
    paths |= {path for check, blame in tried if not check.hidden for path in (*blame.moved, *blame.removed)}

    in_the_way = set(unexcused)
    for check, blame in tried:
        if check.key in required:
            in_the_way |= blame.needed.keys() - copies.freed
    unasked = {
        path for check, blame in tried if check.key in required for path in removed_unasked(check, blame, copies)
    }

    listed = []
    for path in sorted(paths):
        kind, tests = _kind(path, copies, tried)
        notes = [_keys(path, copies)] if baseline.protected.is_setting(path) else []
        if who := baseline.accepted_by(root, path):
            notes.append(f"accepted by {who}")
        elif path in copies.freed:
            notes.append("freed by the goal")
        listed.append(
            Change(
                path=text.safe(path),
                kind=kind,
                tests=[text.safe(name) for name in dict.fromkeys(tests)],
                needs_person=path in unasked or (path in in_the_way and not who),
                note="; ".join(filter(None, notes)),
            )
        )
    return listed


def _kind(path: str, copies: Copies, tried: list[tuple[Check, Blame]]) -> tuple[ChangeKind, list[str]]:
    assert copies.baseline
    rule, versions = copies.baseline.protected.kind(path), copies.versions

    def names(part: str) -> list[str] | None:
        """None if no check has anything of that sort to say about the path."""
        found = [(check, getattr(blame, part)[path]) for check, blame in tried if path in getattr(blame, part)]
        return [bare(n) for check, tests in found if check.suite and not check.hidden for n in tests] if found else None

    if (removed := names("removed")) is not None:
        return "removed", removed
    if copies.baseline.protected.is_setting(path):
        return "settings", names("needed") or []
    if rule in ("goal", "whole") and not is_test(path):
        return "protected", []
    is_new = path in copies.comparison.added_tests
    if (needed := names("needed")) is not None and not is_new:
        return "expectation", needed
    if (moved := names("moved")) is not None:
        return "moved", moved
    old = {(test.name, test.body, test.cases) for test in versions.tests_before(path) or ()}
    differing = [test.name for test in versions.tests_now(path) or () if (test.name, test.body, test.cases) not in old]
    return "added" if is_new else "edited", differing


def _keys(path: str, copies: Copies) -> str:
    assert copies.baseline
    parts = copies.baseline.protected.sections(path) if copies.baseline.protected.kind(path) == "section" else None
    keys = sections.changed_keys(path, copies.versions.old(path), copies.versions.now(path), parts)
    return text.safe(text.listing(keys, 10))
