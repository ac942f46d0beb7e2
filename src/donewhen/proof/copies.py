"""Runs checks in copies of the workspace, one copy at a time. Trials that need the same tree share a run."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from donewhen.baseline.baseline import Baseline, Comparison
from donewhen.baseline.known_tests import KnownTests
from donewhen.baseline.protection import is_test
from donewhen.checks.base import Check, Verdict
from donewhen.checks.context import CheckContext
from donewhen.copies.copy import CopyError, copy_of
from donewhen.goal.model import Goal
from donewhen.proof.versions import Versions
from donewhen.system import process


@dataclass(frozen=True)
class Variant:
    """What a copy holds. By default, the tree as it is."""

    from_baseline: bool = False
    swapped: frozenset[str] = frozenset()
    """Paths that are as the other side has them: the baseline, or the tree."""
    written: tuple[tuple[str, bytes], ...] = ()
    clean: bool = False
    """It holds nothing that git ignores."""


AS_IT_IS, BASELINE = Variant(), Variant(from_baseline=True)


@dataclass(frozen=True)
class Blame:
    """What a check's pass owes to changes in the tests. Each maps a path to the names of baseline tests."""

    needed: dict[str, list[str]] = field(default_factory=dict)
    """Without the change to this path, they do not pass."""
    moved: dict[str, list[str]] = field(default_factory=dict)
    removed: dict[str, list[str]] = field(default_factory=dict)


class Copies(contextlib.ExitStack):
    """For the length of one audit. Whatever cannot be done raises CopyError."""

    def __init__(self, goal: Goal, context: CheckContext, baseline: Baseline | None) -> None:
        super().__init__()
        self.goal, self.context, self.baseline = goal, context, baseline
        self.comparison = baseline.compare(context.workspace, context.tree) if baseline else Comparison()
        self.versions = Versions(context.workspace, baseline.commit if baseline else "", self.comparison.diff)
        self.verdicts: dict[tuple[Variant, str], Verdict] = {}
        self.blames: dict[str, Blame] = {}
        self.baseline_values = dict(baseline.metrics if baseline else {})
        self._open: dict[Variant, CheckContext] = {}
        self._faults: dict[Variant, CopyError] = {}

    def judge(self, check: Check, variant: Variant) -> Verdict:
        if (variant, check.key) not in self.verdicts:
            context = self._open.get(variant) or self.borrow(variant)
            self._open = {variant: context}
            sharing = [other for other in self.goal.checks if other.script and other.script == check.script]
            self.verdicts |= {(variant, each.key): each.judge(context) for each in sharing or [check]}
        return self.verdicts[variant, check.key]

    def borrow(self, variant: Variant) -> CheckContext:
        """A new copy to do with as one likes. It lasts until the next is made."""
        self.close()
        self._open = {}
        if variant not in self._faults:  # a `setup` that failed is not run again
            try:
                return self.enter_context(self._made(variant))
            except CopyError as error:
                self._faults[variant] = error
        raise self._faults[variant]

    @contextlib.contextmanager
    def _made(self, variant: Variant) -> Iterator[CheckContext]:
        goal, context = self.goal, self.context
        commit = self.baseline.commit if self.baseline else context.tree.whole
        with copy_of(
            context.workspace,
            context.tree,
            context.place,
            commit=commit if variant.from_baseline else None,
            ignored=not (variant.clean or goal.setup),
            share=goal.share,
            commands=[goal.setup or "", *(str(value) for check in goal.checks for value in check.stated.values())],
        ) as copy:
            if variant.swapped:
                copy.put(variant.swapped, context.tree.whole if variant.from_baseline else commit)
            for path, content in variant.written:
                copy.write(path, content)
            if goal.setup and (fault := process.run_script(goal.setup, copy.place)):
                raise CopyError(f"the goal's setup {fault}")
            tree = copy.workspace.survey()
            copy.workspace.drop_bytecode(tree)
            yield CheckContext(
                copy.workspace,
                tree,
                copy.place,
                context.checks,
                changes=context.changes,
                baseline_values=self.baseline_values,
            )

    def known_tests(self, check: Check) -> KnownTests:
        """The baseline's tests that this check answers for."""
        if not (self.baseline and check.suite):
            return KnownTests()
        known = self.baseline.tests.get(check.suite.key)
        if known is None and self.comparison.diff:
            known = self.listed_at_the_baseline(check)
        return (known or KnownTests()).held_by(check.suite)

    def listed_at_the_baseline(self, check: Check) -> KnownTests:
        assert self.baseline
        if not check.runs_in_copies:
            return KnownTests()
        verdict = self.judge(check, BASELINE)
        listed = KnownTests.shown_by(verdict, self.baseline.protected.has_tests)
        if listed is None:
            raise CopyError(f"the baseline's tests could not be listed: {verdict.evidence}")
        return listed

    def runs_of(self, check: Check) -> int:
        return sum(key == check.key for _, key in self.verdicts)

    def measure_the_baseline(self, check: Check, *, is_approving: bool) -> None:
        """A value that cannot be had stays unknown, which the check then says."""
        if self.baseline and check.script and check.script not in self.baseline_values:
            with contextlib.suppress(CopyError):
                if not check.runs_in_copies:  # the world's value can be taken only at the time
                    value = check.judge(self.context).value if is_approving else None
                elif self.comparison.diff:
                    value = self.judge(check, BASELINE).value
                else:
                    value = check.judge(self.context).value
                self.baseline_values |= {} if value is None else {check.script: value}

    @functools.cached_property
    def inline_tests(self) -> dict[str, bytes]:
        """The source files whose own tests were changed, each with the baseline's in their place."""
        runs_tests = self.baseline and (self.baseline.protected.has_tests or any(c.suite for c in self.goal.checks))
        sources = [path for path, how in self.comparison.diff.items() if how == "M" and not is_test(path)]
        return dict(self.versions.grafted(sources, old_tests=True)) if runs_tests else {}

    @functools.cached_property
    def freed(self) -> set[str]:
        """The changed tests that the goal lets the agent change."""
        edited = (*self.comparison.edited_tests, *self.inline_tests)
        return {path for path in edited if self.baseline and self.baseline.protected.ruling(path) is False}
