"""Finds the file that a baseline test was in, and whether it lives on under another name."""

import re
from collections import Counter
from collections.abc import Iterable

from donewhen.baseline.known_tests import KnownTests, is_in
from donewhen.baseline.protection import is_test
from donewhen.proof.copies import Copies
from donewhen.runners.report import Case, Report
from donewhen.syntax.tests import TestFunction
from donewhen.system import files


def bare(name: str) -> str:
    """A test's id less its file, module or package."""
    return name.partition("::")[2] or name


def _family(name: str) -> str:
    """The id that the cases of one function share."""
    place, _, leaf = name.rpartition("::")
    is_go = re.match(r"(?:Test|Fuzz|Example)\w*/", leaf)
    return f"{place}::{leaf.partition('/' if is_go else '[')[0]}"


def origin(name: str, cases: Iterable[Case], copies: Copies) -> str | None:
    """The file that held a baseline test. `cases` may know."""
    assert copies.baseline
    versions, changed = copies.versions, [path for path, how in copies.comparison.diff.items() if how != "A"]
    file = next((case.file or case.stands_for for case in cases if name in (case.id, case.stands_for)), "") or ""
    if file and not file.endswith((".rs", ".toml")) and (file in changed or (copies.context.root / file).is_file()):
        return file  # Cargo names only a target's first file
    holders = [path for path in changed if versions.defines(bare(name), path, old=True)]
    named = [path for path in changed if is_test(path) and is_in(name, {path: b""})]
    unchanged = (path for path in copies.baseline.protected.digests if is_in(name, {path: b""}))
    likeliest = [path for path in holders if path in named] or _nearest(name, holders) or named
    return likeliest[0] if likeliest else next(unchanged, file or None)


def _nearest(name: str, paths: list[str]) -> list[str]:
    """Those first whose folders the id repeats."""
    words = set(re.findall(r"\w+", name))
    return sorted(paths, key=lambda path: -len(words.intersection(re.findall(r"\w+", path))))


def _body(name: str, path: str, tests: list[TestFunction] | None, content: bytes) -> str | None:
    if tests is None:  # in a language that cannot be parsed, only a file that moved whole is known again
        return f"{files.content_digest(content)} {name.rpartition('::')[2]}" if is_test(path) else None
    found = [test for test in tests if test.answers_to(bare(name))]
    scoped = [test for test in found if all(scope in name for scope in test.scope)]
    return (scoped or found)[0].body if found else None


def moved(gone: list[str], known: KnownTests, now: Report, before: Report, copies: Copies) -> set[str]:
    """The tests that have a successor, and whose own version still passes. `before` is a run of those versions."""
    versions, diff = copies.versions, copies.comparison.diff
    passing, ran_before = Counter(c.id for c in now.having("passed")), {case.id for case in before.cases}
    still_passing = {case.id for case in before.having("passed")}
    families = Counter(map(_family, passing.elements()))
    old_families = Counter(map(_family, Counter(known.ran).elements()))
    families_before = Counter(_family(case.id) for case in before.having("passed"))

    heirs: Counter[str] = Counter()
    homes = [path for path in dict.fromkeys([*diff, *copies.comparison.added_tests]) if diff.get(path) != "D"]
    for case in now.having("passed"):
        if passing[case.id] > known.ran.get(case.id, 0):
            places = [case.file] if case.own_file in homes else homes
            bodies = (_body(case.id, path, versions.tests_now(path), versions.now(path)) for path in places)
            heirs.update(set(filter(None, bodies)))

    found, skipped = set(), {case.id for case in now.having("skipped")}
    for name in (name for name in gone if name not in skipped):
        family, path = _family(name), origin(name, before.cases, copies)
        # Ids that come from the source shift under the baseline's version too.
        shifted = name not in ran_before and families_before[family] >= old_families[family] > 0
        if families[family] >= old_families[family] > 0 and (name in still_passing or shifted):
            found.add(name)
            continue
        # A test inside a source file goes where that code goes, so the same body passing there has to do.
        inline = path and not is_test(path) and name not in ran_before
        body = path and _body(name, path, versions.tests_before(path), versions.old(path))
        count = known.ran.get(name, 1) - passing[name]
        if body and heirs[body] >= count and (name in still_passing or inline):
            heirs[body] -= count
            found.add(name)
    return found
