"""All that a trial may know. It is gathered once for each audit, after the checks have run, and is never masked."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal
from donewhen.proof.baseline.baseline import Baseline, Comparison
from donewhen.proof.baseline.known_tests import KnownTests
from donewhen.proof.baseline.protection import Protection
from donewhen.proof.syntax.inline import may_hold_tests, with_tests_of
from donewhen.proof.versions import Version, read_in_clear
from donewhen.workspace.copies.copy import CopyError
from donewhen.workspace.workspace import Tree, Workspace

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Evidence:
    file: GoalFile
    workspace: Workspace
    tree: Tree
    baseline: Baseline
    """If the goal has none, today's tree stands in for it, so nothing differs and nothing is protected."""
    has_baseline: bool
    comparison: Comparison
    verdicts: Mapping[str, Verdict]
    """What each check found in the workspace, by the check's key."""
    baseline_tests: Mapping[str, KnownTests | CopyError] = field(default_factory=dict)
    """For each check that passes, the baseline's tests that it answers for, or why they could not be listed."""
    ever_failed: frozenset[str] = frozenset()
    """The keys of the checks that have been seen to fail, at the baseline or since."""
    failed_at_baseline: frozenset[str] = frozenset()
    """The keys of those that are known to have failed there."""
    ignored_changes: frozenset[str] = frozenset()
    """The ignored files that an action created or changed, installed packages aside."""
    laid_over: Mapping[str, bytes] = field(default_factory=dict)
    """Test files that are no part of the tree, but that the check on trial runs. `now` reads them too."""
    is_red: bool = False
    """A required check has fallen short, so this audit proves nothing whatever the other trials find."""
    memos: dict[object, Any] = field(default_factory=dict, init=False)
    """What `once_per_audit` keeps."""

    @property
    def goal(self) -> Goal:
        return self.file.goal

    @property
    def root(self) -> Path:
        return self.workspace.root

    @property
    def protected(self) -> Protection:
        return self.baseline.protected

    @property
    def diff(self) -> dict[str, str]:
        """Return each path that differs from the baseline, with git's letter for how."""
        return self.comparison.diff

    def known_tests(self, check: Check) -> KnownTests:
        """Return the baseline's tests that this check answers for. Raises CopyError if they could not be listed."""
        known = self.baseline_tests.get(check.key, KnownTests())
        if isinstance(known, CopyError):
            raise known
        return known

    def unloaded_at_baseline(self, check: Check) -> list[str]:
        """Return the files and packages that the check's command could not load at the baseline."""
        recorded = self.baseline.tests.get(check.suite.key) if check.suite else None
        return (recorded or self.known_tests(check)).unloaded

    def accepted_by(self, path: str, gone: Iterable[str] = ()) -> str | None:
        """Return who has accepted the path as it is now, with these tests gone from it."""
        return self.baseline.accepted_by(self.root, path, gone)

    @functools.cached_property
    def old(self) -> Version:
        """Return the files as the baseline has them."""
        changed = [path for path, how in self.diff.items() if how != "A"]
        return Version(functools.partial(read_in_clear, self.workspace, self.baseline.commit), changed)

    @functools.cached_property
    def now(self) -> Version:
        """Return the files as they are today."""
        changed = [path for path in {**self.diff, **dict.fromkeys(self.added_tests)} if self.diff.get(path) != "D"]
        return Version(lambda path: self.laid_over.get(path) or self.workspace.read(None, path), changed)

    @property
    def added_tests(self) -> list[str]:
        """Return the new test files, helpers and data."""
        return self.comparison.added_tests

    @functools.cached_property
    def inline_tests(self) -> dict[str, bytes]:
        """Return each source file or document whose inline tests changed, with the baseline's tests put back in."""
        if self.protected.has_tests or any(check.suite for check in self.goal.checks):
            return self.grafted(code=self.now, tests=self.old)
        return {}

    def grafted(self, *, code: Version, tests: Version) -> dict[str, bytes]:
        """Return each file whose inline tests differ, as one side's code with the other side's tests."""
        grafts = {}
        for path, how in self.diff.items():
            if how == "M" and may_hold_tests(path) and not self.protected.is_test(path):
                grafts[path] = with_tests_of(path, code.content(path), tests.content(path))
        return {path: content for path, content in grafts.items() if content is not None}

    @functools.cached_property
    def edited_tests(self) -> frozenset[str]:
        """Return the baseline's tests, helpers, data and settings that differ, and files with changed inline tests."""
        return frozenset([*self.comparison.edited_tests, *self.inline_tests])

    @functools.cached_property
    def freed(self) -> set[str]:
        """Return the edited tests that the goal lets the agent change."""
        return {path for path in self.edited_tests if self.protected.match_protect(path) is False}


def once_per_audit(compute: Callable[[Evidence], _Result]) -> Callable[[Evidence], _Result]:
    """Keep a function's result on the evidence that it was computed from, so that audits in threads share nothing."""

    @functools.wraps(compute)
    def remembered(evidence: Evidence) -> _Result:
        if compute not in evidence.memos:
            evidence.memos[compute] = compute(evidence)
        result: _Result = evidence.memos[compute]
        return result

    return remembered
