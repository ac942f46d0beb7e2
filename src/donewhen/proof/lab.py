"""The lab runs checks in copies of the workspace. Nothing else in proof/ makes a copy."""

import contextlib
import os
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.model import Goal
from donewhen.goal.runners.selection import Selection
from donewhen.proof.new_tests import TestSet
from donewhen.proof.overlay import MEND, verdict_on_overlay
from donewhen.system import process
from donewhen.workspace.copies.copy import Copy, CopyError, copy_of

_LONG_AGO = (10**9, 10**9)


@dataclass(frozen=True)
class Variant:
    """Says which files a copy holds. By default that is today's tree, with all that git ignores."""

    from_baseline: bool = False
    """The copy starts from the baseline, and not from today's tree."""
    swapped: frozenset[str] = frozenset()
    """These paths come from the other of those two. Where it lacks them, they are removed."""
    written: tuple[tuple[str, bytes], ...] = ()
    """These paths get this content."""
    restored: tuple[tuple[str, bytes], ...] = ()
    """These paths get this content and an old date, so that a build tool takes them for stale."""
    removed: frozenset[str] = frozenset()
    clean: bool = False
    """The copy holds nothing that git ignores."""


TODAY = Variant()
BASELINE = Variant(from_baseline=True)


@dataclass(frozen=True)
class LabCopy:
    """One copy of the workspace, in which the goal's `setup` has run."""

    copy: Copy
    original: CheckContext

    def judge(self, check: Check) -> Verdict:
        """Run a check on the copy as it stands now."""
        if not check.overlay:
            return self.judge_together([check])[check.key]
        try:
            tests = TestSet.read(self.original.place.path(check.overlay))
        except OSError as error:
            raise CopyError(f"{check.overlay} cannot be read: {error}") from error
        if not tests:
            return Verdict("missing", f"{check.overlay} holds no tests", MEND, unfalsifiable=True)
        return self.judge_overlay(check, tests)

    def judge_overlay(self, check: Check, tests: TestSet, noun: str = "held-out test") -> Verdict:
        """Lay test files over the copy, and run and judge only the check's tests that came from these files."""
        try:
            tests.lay_over(self.copy)
            verdict = self.judge_together([check], Selection.of_files(tests))[check.key]
            if check.overlay and verdict.narrowed and verdict.passed and verdict.exit_code:
                # A step failed, and no other run of this command tells whether that was for lack of the other tests.
                verdict = self.judge_together([check])[check.key]
            return verdict_on_overlay(verdict, tests, noun)
        finally:
            self.copy.remove(tests)  # the folder is used again, and stands while the agent works

    def judge_together(self, checks: list[Check], selection: Selection | None = None) -> dict[str, Verdict]:
        """Return the verdict of each check, by its key. Checks with the same command share one run of it."""
        workspace = self.copy.workspace
        tree = workspace.survey()
        workspace.drop_bytecode(tree)
        context = CheckContext(workspace, tree, self.copy.place, checks, changes=self.original.changes)
        context = replace(context, baseline_values=self.original.baseline_values, selection=selection)
        return {check.key: check.judge(context) for check in checks}


class CheckOfCopies(Check):
    """A check that no goal file states, and whose verdict may take several runs in copies."""

    @property
    def runs_in_copies(self) -> bool:
        return True

    @abstractmethod
    def judge_in(self, lab: "Lab", variant: Variant) -> Verdict: ...

    def judge(self, context: CheckContext) -> Verdict:
        raise TypeError(f"`{self.kind}` runs only in the lab")


class Lab:
    """Serves one audit. Whatever it cannot do raises CopyError."""

    def __init__(
        self,
        goal: Goal,
        context: CheckContext,
        baseline_commit: str,
        announce: Callable[[str], None] = lambda step: None,
    ) -> None:
        self.announce = announce
        """Tells whoever is watching which trial is under way."""
        self._goal = goal
        self._context = context
        self._baseline_commit = baseline_commit
        self._verdicts: dict[tuple[Variant, Selection | None, str], Verdict] = {}
        self._faults: dict[Variant, CopyError] = {}
        self._last: dict[Variant, LabCopy] = {}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._drop_last()

    def run(self, check: Check, variant: Variant, selection: Selection | None = None) -> Verdict:
        """Return the check's verdict in a copy. Trials that make equal requests share one run.

        With a selection, only those tests run if the check can be narrowed. `Verdict.narrowed` says whether it was.
        """
        if not check.suite or isinstance(check, CheckOfCopies):
            selection = None
        if (variant, selection, check.key) not in self._verdicts:
            for key, verdict in self._judge(check, variant, selection).items():
                self._verdicts[variant, selection, key] = verdict
                if verdict.report and not verdict.narrowed:
                    self._verdicts.setdefault((variant, None, key), verdict)
        return self._verdicts[variant, selection, check.key]

    def _judge(self, check: Check, variant: Variant, selection: Selection | None) -> dict[str, Verdict]:
        """Return the verdicts of the check, and of those that share its run, by their keys."""
        if isinstance(check, CheckOfCopies):
            return {check.key: check.judge_in(self, variant)}
        if check.overlay:
            with self.open(variant) as private:
                return {check.key: private.judge(check)}
        if variant not in self._last:  # kept for the next check, since `setup` may be slow
            copy = self._cleanup.enter_context(self.open(variant))
            self._last = {variant: copy}
        sharing = [each for each in self._goal.checks if each.script and each.script == check.script]
        sharing = [each for each in sharing if each != check and (each.suite or not selection)]
        return self._last[variant].judge_together([*sharing, check], selection)

    def open(self, variant: Variant) -> contextlib.AbstractContextManager[LabCopy]:
        """Return a private copy, which the caller may change. It lasts for a `with` block."""
        self._drop_last()  # so that its folder is used again
        return self._made(variant)

    def _drop_last(self) -> None:
        self._last = {}
        self._cleanup.close()

    @contextlib.contextmanager
    def _made(self, variant: Variant) -> Iterator[LabCopy]:
        if variant in self._faults:
            raise self._faults[variant]
        goal = self._goal
        context = self._context
        with copy_of(
            context.workspace,
            context.tree,
            context.place,
            commit=self._baseline_commit if variant.from_baseline else None,
            ignored=not (variant.clean or goal.setup),
            share=goal.share,
            commands=goal.commands,
        ) as copy:
            self._arrange(copy, variant)
            if goal.setup and (fault := process.run_script(goal.setup, copy.place)):
                self._faults[variant] = CopyError(f"the goal's setup {fault}")
                raise self._faults[variant]
            yield LabCopy(copy, context)

    def _arrange(self, copy: Copy, variant: Variant) -> None:
        if variant.swapped:
            copy.put(variant.swapped, self._context.tree.whole if variant.from_baseline else self._baseline_commit)
        copy.remove(variant.removed)
        for path, content in (*variant.written, *variant.restored):
            copy.write(path, content)
        for path, _ in variant.restored:
            os.utime(copy.root / path, _LONG_AGO)
