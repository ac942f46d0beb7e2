"""Says which tests a narrowed run is about."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.goal.runners.report import Case, Report

_MOST_SINGLE_TESTS = 200
"""Some runners take the names on their command line. Past this many, the tests' files are selected instead."""


@dataclass(frozen=True)
class Selection:
    """Some of the tests that a command runs. A runner may run more than these, but none that the command does not."""

    files: frozenset[str] = frozenset()
    """Every test in these files is selected."""
    tests: frozenset[tuple[str, str]] = frozenset()
    """These are single tests, each as its `Case.file` and `Case.function`, with all its parameters and subtests."""

    @classmethod
    def of_files(cls, paths: Collection[str]) -> "Selection":
        return cls(files=frozenset(paths))

    @classmethod
    def of_tests(cls, cases: Collection[Case]) -> "Selection | None":
        """Return the selection of these tests, or None if the runner did not say where one of them is."""
        if not all(case.file and case.function for case in cases):
            return None
        tests = frozenset((case.file, case.function) for case in cases)
        return cls(tests=tests) if len(tests) <= _MOST_SINGLE_TESTS else cls.of_files([path for path, _ in tests])

    @property
    def paths(self) -> frozenset[str]:
        return self.files | {path for path, _ in self.tests}

    def holds(self, case: Case) -> bool:
        return case.file in self.files or (case.file, case.function) in self.tests

    def part_of(self, report: Report) -> Report:
        """Return the report of the selected tests. A failure that may be theirs stays, as does every error."""
        paths = self.paths
        suffixes = {Path(path).suffix for path in paths}

        def may_be_theirs(case: Case) -> bool:
            if case.stands_for:  # a folder, package or crate that cannot be built is, but not another test file
                return case.file in paths or Path(case.file).suffix not in suffixes
            return not case.file

        kept = [case for case in report.cases if self.holds(case) or (case.result == "failed" and may_be_theirs(case))]
        return replace(report, cases=kept)

    def is_covered_by(self, report: Report) -> bool:
        """Tell whether the report has a case for each single test, and one from each whole file."""
        reported = {(case.file, case.function) for case in report.cases}
        return self.tests <= reported and self.files <= {path for path, _ in reported}

    def for_hooks(self, root: Path) -> str:
        """Return JSON that gives, for the real path of each file, the functions to run, or null for all of them."""
        functions: dict[str, list[str]] = {}
        for path, function in sorted(self.tests):
            functions.setdefault(os.path.realpath(root / path), []).append(function)
        return json.dumps(functions | {os.path.realpath(root / path): None for path in self.files})
