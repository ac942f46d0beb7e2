"""The tests that ran at the baseline."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Self

from donewhen.goal.checks.base import Suite, Verdict
from donewhen.goal.runners.report import Case, Report, named_by
from donewhen.system import files, text
from donewhen.value import Stored

_DIGEST = re.compile(r" \(id ([0-9a-f]{12})\)$")


@dataclass(frozen=True)
class KnownTests(Stored):
    """The tests that one command ran, by their ids."""

    ran: dict[str, int] = field(default_factory=dict)
    """How many tests ran under each id."""
    unloaded: list[str] = field(default_factory=list)
    """Files and packages that the runner could not collect."""
    failed: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, report: Report) -> "KnownTests":
        ran = Counter(case.id for case in report.cases if case.result != "skipped" and not case.stands_for)
        unloaded = {case.stands_for for case in report.having("failed") if case.stands_for}
        failed = {case.id for case in report.having("failed") if not case.stands_for}
        counts = dict.fromkeys(ran, 1) if report.has_reruns else dict(ran)
        return cls(counts, sorted(unloaded), sorted(failed))

    @classmethod
    def shown_by(cls, verdict: Verdict, has_tests: bool) -> "KnownTests | None":
        """Return the tests of a run at the baseline, or None if that run does not tell which there are."""
        if verdict.report:
            return cls.of(verdict.report)
        ended_by_itself = verdict.exit_code is not None and verdict.exit_code < 128
        if verdict.unbuilt or (ended_by_itself and not has_tests):
            return cls()
        return None

    def __or__(self, other: "KnownTests") -> "KnownTests":
        ran = dict(Counter(self.ran) | Counter(other.ran))
        return KnownTests(ran, sorted({*self.unloaded, *other.unloaded}), sorted({*self.failed, *other.failed}))

    def __bool__(self) -> bool:
        return bool(self.ran or self.unloaded)

    def masked(self) -> Self:
        """Return the form that is stored. An id that holds a secret is masked, and ends with its own digest."""
        secrets = text.secrets()

        def stored(name: str) -> str:
            if ("://" not in name and not any(secret in name for secret in secrets)) or text.safe(name) == name:
                return name
            return f"{text.safe(name)} (id {files.digest(name, 12)})"

        ran = {stored(name): count for name, count in self.ran.items()}
        return replace(self, ran=ran, unloaded=[*map(stored, self.unloaded)], failed=[*map(stored, self.failed)])

    def unmasked(self, cases: list[Case]) -> Self:
        """Return the tests with each masked id replaced by the raw one, where one of these cases has it."""
        if not any(text.MASK in name for name in (*self.ran, *self.unloaded)):
            return self
        counts = Counter(case.id for case in cases if not case.stands_for)
        origins = {name for case in cases for name in (case.file, case.classname, case.stands_for or "")}
        raw_names: dict[str, list[str]] = {}
        for name in (*counts, *origins):
            raw_names.setdefault(files.digest(name, 12), []).append(name)
            raw_names.setdefault(text.safe(name), []).append(name)  # earlier releases stored no digest

        def raw(name: str) -> list[str]:
            digest = _DIGEST.search(name)
            return raw_names.get(digest[1] if digest else name, []) if text.MASK in name else []

        ran = Counter[str]()
        for name, count in self.ran.items():
            found = [each for each in dict.fromkeys(raw(name)) for _ in range(counts[each])][:count]
            ran.update(found)
            if len(found) < count:
                ran[name] += count - len(found)
        unloaded = [(raw(name) or [name])[0] for name in self.unloaded]
        failed = [each for name in self.failed for each in raw(name) or [name]]
        return replace(self, ran=dict(ran), unloaded=unloaded, failed=failed)

    def held_by(self, suite: Suite) -> "KnownTests":
        """Return the tests that one check answers for."""
        return self.only(lambda name: not suite.cases or named_by(suite.cases, name))

    def only(self, wanted: Callable[[str], bool]) -> "KnownTests":
        ran = {name: count for name, count in self.ran.items() if wanted(name)}
        return KnownTests(ran, list(filter(wanted, self.unloaded)), list(filter(wanted, self.failed)))

    def absent_from(self, cases: list[Case]) -> list[str]:
        """Return the tests, and the files that could not be collected, that `cases` do not account for."""
        named = [(case.id, case) for case in cases if not case.stands_for]
        found = Counter(name if name in self.ran else case.released_id for name, case in named)
        new = [case for name, case in named if case.passed and (name not in self.ran or found[name] > self.ran[name])]
        silent = [name for name in self.unloaded if not any(case.comes_from(name) for case in new)]
        spare: dict[str, Counter[str]] = {}
        for name, count in (found - Counter(self.ran)).items():
            spare.setdefault(_last_name(name), Counter())[name] = count
        gone = Counter(self.ran) - found
        return [name for name, count in gone.items() if not _take_rerooted(spare, name, count)] + silent


def _last_name(name: str) -> str:
    """Return the end of an id, from its last module or class on."""
    place, _, leaf = name.partition("::")
    return f"{place.rpartition('.')[2]}::{leaf}"


def _take_rerooted(spare: dict[str, Counter[str]], name: str, count: int) -> bool:
    """Use up a spare test that is this one under a longer or shorter module name, and return whether there was one.

    pytest names a test outside the workspace from wherever it finds its root, and that differs in a copy.
    """
    if "::" not in name:
        return False
    alike = spare.get(_last_name(name), Counter())
    for other in alike:
        if alike[other] >= count and (other.endswith(f".{name}") or name.endswith(f".{other}")):
            alike[other] -= count
            return True
    return False


def names_file(name: str, path: str) -> bool:
    """Return whether a test's id names this file, by its path or as a Python module."""
    place = name.rpartition("::")[0]
    if path in (place, name):
        return True
    return path.endswith(".py") and f".{path.rpartition('/')[2].removesuffix('.py')}." in f".{place or name}."


def is_in(name: str, contents: dict[str, bytes]) -> bool:
    """Return whether a test, of which only the id is known, is in one of these files."""
    title = re.split(r"[\[/]", name.rpartition("::")[2].rpartition(" > ")[2])[0]
    for path, content in contents.items():
        # Not every runner names the file, but a Python one does.
        if names_file(name, path) or (PurePosixPath(path).suffix != ".py" and title.encode() in content):
            return True
    return False
