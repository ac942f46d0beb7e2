"""`held_out`: tests that the agent never sees pass, in a copy of the workspace with their files laid over it."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import model_validator

from donewhen.checks.base import Check, Verdict
from donewhen.checks.context import CheckContext
from donewhen.checks.run import DEFAULT_REPORT
from donewhen.checks.tests import Tests
from donewhen.copies.copy import CopyError, copy_of
from donewhen.options import OptionError, Text
from donewhen.runners.report import Case, Report
from donewhen.system import noise, text

_MEND = "A person must mend that."


class HeldOut(Check):
    held_out: Text
    """A folder of test files, laid out as they would be in the workspace."""
    run: Text
    """The project's own bash command for its tests."""
    report: Text = DEFAULT_REPORT
    """A glob of JUnit files, for a runner that donewhen cannot read by itself."""

    kind: ClassVar = "held_out"

    @model_validator(mode="after")
    def _is_hidden(self) -> Self:
        if not self.hidden:
            raise OptionError("the agent would read how these tests fail. Add `hidden: true`", "held_out")
        return self

    @property
    def is_for_a_planner(self) -> bool:
        return False

    def judge(self, context: CheckContext) -> Verdict:
        folder = context.root / self.held_out
        held = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
        if not held:
            return Verdict("missing", f"{self.held_out} holds no tests", _MEND, unfalsifiable=True)
        try:
            verdict = self._in_a_copy(context, held)
        except (CopyError, OSError) as error:
            return Verdict("missing", f"the held-out tests could not be run: {error}", _MEND)
        cases = verdict.report.cases if verdict.report else []
        broke_off = verdict.status == "contradicted" and not any(case.result == "failed" for case in cases)
        if broke_off or not any(case.file for case in cases):  # with no files named, the whole run is judged
            return verdict
        return _verdict(Report([case for case in cases if _is_from(case, held)]))

    def _in_a_copy(self, context: CheckContext, held: dict[str, Path]) -> Verdict:
        tests = Tests(tests=self.run, report=self.report, timeout=self.timeout, hidden=True)
        with copy_of(context.workspace, context.tree, context.place, share=context.share, commands=[self.run]) as copy:
            try:
                for name, path in held.items():
                    copy.write(name, path.read_bytes())
                copy.workspace.drop_bytecode(context.tree)
                return tests.judge(CheckContext(copy.workspace, context.tree, copy.place, [tests]))
            finally:
                copy.remove(held)  # the folder is used again, and stands while the agent works


def _is_from(case: Case, held: dict[str, Path]) -> bool:
    """A package that cannot be built counts, but not another test file that cannot be loaded."""
    if case.file in held:
        return True
    return case.stands_for is not None and Path(case.file).suffix not in {path.suffix for path in held.values()}


def _verdict(report: Report) -> Verdict:
    if failed := report.having("failed"):
        lines = [f"FAILED {text.one_line(f'{case.title}: {case.message}')}" for case in failed]
        titles = text.listing([case.title for case in failed], 3)
        evidence = f"{len(failed)} of {len(report.cases)} held-out tests failed: {titles}"
        action = "Meet the objective in general, not only for the visible tests."
        return Verdict(
            "contradicted", evidence, action, "\n".join(lines[:30]), noise.fingerprint(*lines), report=report
        )
    if not report.cases:
        return Verdict("missing", "the command ran none of the held-out tests", _MEND)
    if doubtful := report.having("skipped", "flaky"):
        evidence = f"skipped, or passed only on a rerun: {text.listing([case.title for case in doubtful], 3)}"
        return Verdict("weak", evidence, "Make every held-out test run and pass.", report=report)
    return Verdict("proved", f"{text.counted(len(report.cases), 'held-out test')} passed", report=report)
