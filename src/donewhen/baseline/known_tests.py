"""The tests that ran at the baseline."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from donewhen.checks.base import Suite, Verdict
from donewhen.runners.report import Case, Report, named_by
from donewhen.value import Stored


@dataclass(frozen=True)
class KnownTests(Stored):
    """The tests that one command ran."""

    ran: dict[str, int] = field(default_factory=dict)
    """How many tests ran under each name."""
    unloaded: list[str] = field(default_factory=list)
    """Files and packages that the runner could not collect."""
    failed: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, report: Report) -> "KnownTests":
        ran = Counter(case.id for case in report.cases if case.result != "skipped" and not case.stands_for)
        unloaded = {case.stands_for for case in report.having("failed") if case.stands_for}
        failed = sorted({case.id for case in report.having("failed") if not case.stands_for})
        return cls(
            failed=failed, ran=dict.fromkeys(ran, 1) if report.has_reruns else dict(ran), unloaded=sorted(unloaded)
        )

    @classmethod
    def shown_by(cls, verdict: Verdict, has_tests: bool) -> "KnownTests | None":
        """What a run at the baseline tells. None if it tells nothing."""
        if verdict.report:
            return cls.of(verdict.report)
        ended_by_itself = verdict.exit_code is not None and verdict.exit_code < 128
        return cls() if verdict.unbuilt or (ended_by_itself and not has_tests) else None

    def __or__(self, other: "KnownTests") -> "KnownTests":
        ran = dict(Counter(self.ran) | Counter(other.ran))
        return KnownTests(ran, sorted({*self.unloaded, *other.unloaded}), sorted({*self.failed, *other.failed}))

    def __bool__(self) -> bool:
        return bool(self.ran or self.unloaded)

    def held_by(self, suite: Suite) -> "KnownTests":
        """The part that one check answers for."""
        return self.only(lambda name: not suite.cases or named_by(suite.cases, name))

    def only(self, wanted: Callable[[str], bool]) -> "KnownTests":
        ran = {name: count for name, count in self.ran.items() if wanted(name)}
        return KnownTests(ran, list(filter(wanted, self.unloaded)), list(filter(wanted, self.failed)))

    def absent_from(self, cases: list[Case]) -> list[str]:
        """The tests, and the files that could not be collected, that `cases` do not account for."""
        cases = [case for case in cases if not case.stands_for]
        found = Counter(case.id if case.id in self.ran else case.released_id for case in cases)
        new = [
            case for case in cases if case.passed and (case.id not in self.ran or found[case.id] > self.ran[case.id])
        ]
        silent = [name for name in self.unloaded if not any(case.comes_from(name) for case in new)]
        spare = found - Counter(self.ran)
        gone = (Counter(self.ran) - found).items()
        return [name for name, count in gone if not _take_rerooted(spare, name, count)] + silent


def _take_rerooted(spare: Counter[str], name: str, count: int) -> bool:
    """pytest names a test outside the workspace from wherever it finds its root, and that differs in a copy."""
    for other in spare if "::" in name else ():
        if spare[other] >= count and (other.endswith(f".{name}") or name.endswith(f".{other}")):
            spare[other] -= count
            return True
    return False


def is_in(name: str, texts: dict[str, bytes]) -> bool:
    """Whether a test, of which only the name is known, is in one of these files."""
    place, _, leaf = name.rpartition("::")
    for path, content in texts.items():
        file = PurePosixPath(path)
        if path in (place, name):
            return True
        if file.suffix == ".py" and re.search(rf"(?:^|\.){re.escape(file.stem)}(?:$|\.)", place or name):
            return True
        # Not every runner names the file, but a Python one does.
        if file.suffix != ".py" and re.split(r"[\[/]", leaf.rpartition(" > ")[2])[0].encode() in content:
            return True
    return False
