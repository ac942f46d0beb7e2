"""Finds the file that a baseline test was in, and whether the test lives on under another name."""

import functools
import re
from collections import Counter
from collections.abc import Iterable

from donewhen.goal.runners.report import Case, Report
from donewhen.proof.baseline.known_tests import KnownTests, names_file
from donewhen.proof.evidence import Evidence
from donewhen.proof.versions import Version
from donewhen.system import files


def short_name(name: str) -> str:
    """Return a test's id without its file, module or package."""
    return name.partition("::")[2] or name


def _family(name: str) -> str:
    """Return the id that all the cases of one test function share."""
    place, _, leaf = name.rpartition("::")
    is_go = re.match(r"(?:Test|Fuzz|Example)\w*/", leaf)
    return f"{place}::{leaf.partition('/' if is_go else '[')[0]}"


def holders(name: str, version: Version, evidence: Evidence) -> list[str]:
    """Return the changed files that hold a test of this name. One that cannot be parsed need only mention it."""
    unparsed = filter(evidence.protected.is_test, version.unparsed)
    return version.holders(name) + [path for path in unparsed if name.encode() in version.content(path)]


class Origins:
    """Tells which file held a baseline test. It trusts the runner's word in `cases` first."""

    def __init__(self, cases: list[Case], evidence: Evidence) -> None:
        self._evidence = evidence
        self._reported: dict[str, str] = {}
        for case in reversed(cases):
            for name in filter(None, (case.id, case.stands_for)):
                self._reported[name] = case.file or case.stands_for or ""
        self._named_files = functools.cache(self._files_named_by)

    def file_of(self, name: str) -> str | None:
        evidence = self._evidence
        reported = self._reported.get(name, "")
        is_exact = reported and not reported.endswith((".rs", ".toml"))  # Cargo names only a target's first file
        if is_exact and (reported in evidence.diff or (evidence.root / reported).is_file()):
            return reported
        place, separator, _ = name.rpartition("::")
        named = self._named_files(place + separator or name)
        defining = holders(short_name(name), evidence.old, evidence)
        candidates = [path for path in defining if path in named] or _nearest_first(name, defining) or named
        return candidates[0] if candidates else reported or None

    def by_file(self, names: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in names:
            found.setdefault(self.file_of(name) or name.partition("::")[0], []).append(name)
        return found

    def _files_named_by(self, name: str) -> list[str]:
        """Return the baseline's test files that an id names, with the changed ones first."""
        diff = self._evidence.diff
        protected = self._evidence.protected
        changed = [path for path, how in diff.items() if how != "A" and names_file(name, path)]
        return [*filter(protected.is_test, changed), *(path for path in protected.digests if names_file(name, path))]


def _nearest_first(name: str, paths: list[str]) -> list[str]:
    """Sort the paths by how many of their words the id repeats."""
    words = set(re.findall(r"\w+", name))
    return sorted(paths, key=lambda path: -len(words.intersection(re.findall(r"\w+", path))))


class _Bodies:
    """Gives each test of one version a digest of its body, by which it is known again under another name."""

    def __init__(self, version: Version, evidence: Evidence) -> None:
        self._version = version
        self._is_test = evidence.protected.is_test
        self._file_digest = functools.cache(lambda path: files.content_digest(version.content(path)))

    def of(self, name: str, path: str) -> str | None:
        if self._version.tests(path) is None:  # in a language that cannot be parsed, the file must have moved whole
            return f"{self._file_digest(path)} {name.rpartition('::')[2]}" if self._is_test(path) else None
        found = self._version.named(short_name(name), path)
        in_scope = [test for test in found if all(scope in name for scope in test.scope)]
        return (in_scope or found)[0].body if found else None


def _new_bodies(today: Report, known: KnownTests, evidence: Evidence) -> Counter[str]:
    """Count the bodies of the tests that pass today and did not run at the baseline."""
    cases = [(case.id, case) for case in today.having("passed")]
    passing = Counter(name for name, _ in cases)
    bodies = _Bodies(evidence.now, evidence)
    found = Counter[str]()
    changed = {*evidence.diff, *evidence.added_tests}
    for name, case in cases:
        if passing[name] <= known.ran.get(name, 0):
            continue
        paths = [case.file]
        if case.own_file not in changed:
            paths = [*evidence.now.holders(short_name(name)), *evidence.now.unparsed]
        found.update({body for path in paths if (body := bodies.of(name, path))})
    return found


def moved_tests(
    gone: list[str], known: KnownTests, today: Report, with_old_tests: Report, origins: Origins, evidence: Evidence
) -> set[str]:
    """Return the `gone` tests that have a successor, and whose own version still passes on today's code."""
    if not gone:
        return set()
    passing = Counter(case.id for case in today.having("passed"))
    skipped = {case.id for case in today.having("skipped")}
    old_version_ran = {case.id for case in with_old_tests.cases}
    old_version_passes = Counter(case.id for case in with_old_tests.having("passed"))
    cases_at_baseline, cases_today, cases_in_old_version = (
        Counter(map(_family, tests.elements())) for tests in (Counter(known.ran), passing, old_version_passes)
    )
    successors = _new_bodies(today, known, evidence)
    old_bodies = _Bodies(evidence.old, evidence)

    moved = set()
    for name in gone:
        if name in skipped:
            continue
        family = _family(name)
        still_passes = name in old_version_passes
        # Ids that come from the source shift under the baseline's version too.
        shifted = name not in old_version_ran and cases_in_old_version[family] >= cases_at_baseline[family]
        if cases_today[family] >= cases_at_baseline[family] > 0 and (still_passes or shifted):
            moved.add(name)
            continue
        path = origins.file_of(name)
        if not path:
            continue
        # A test inside a source file goes where that code goes, so the same body passing there has to do.
        is_inline = not evidence.protected.is_test(path) and name not in old_version_ran
        body = old_bodies.of(name, path)
        count = known.ran.get(name, 1) - passing[name]
        if body and successors[body] >= count and (still_passes or is_inline):
            successors[body] -= count
            moved.add(name)
    return moved
