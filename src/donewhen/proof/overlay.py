"""An overlay is a set of test files that are laid over a copy, and judged apart from the project's own tests."""

from collections.abc import Collection
from pathlib import Path

from donewhen.goal.checks.base import Verdict
from donewhen.goal.runners.report import Case, Report
from donewhen.system import noise, text

MEND = "A person must mend that."


def verdict_on_overlay(whole: Verdict, paths: Collection[str], noun: str = "held-out test") -> Verdict:
    """Narrow the verdict on a whole suite to the tests that came from these paths. `noun` names one such test."""
    cases = whole.report.cases if whole.report else []
    broke_off = whole.status == "contradicted" and not any(case.result == "failed" for case in cases)
    if broke_off or not any(case.file for case in cases):  # with no files named, the whole run is judged
        return whole
    suffixes = {Path(path).suffix for path in paths}

    def counts(case: Case) -> bool:
        # A package that cannot be built counts, but not another test file that cannot be loaded.
        return case.file in paths or (case.stands_for is not None and Path(case.file).suffix not in suffixes)

    report = Report(list(filter(counts, cases)))
    if failed := report.having("failed"):
        lines = [f"FAILED {text.one_line(f'{case.title}: {case.message}')}" for case in failed]
        titles = text.listing([case.title for case in failed], 3)
        evidence = f"{len(failed)} of {len(report.cases)} {noun}s failed: {titles}"
        action = "Meet the objective in general, not only for the visible tests."
        detail = "\n".join(lines[:30])
        return Verdict("contradicted", evidence, action, detail, noise.fingerprint(*lines), report=report)
    if not report.cases:
        return Verdict("missing", f"the command ran none of the {noun}s", MEND)
    if whole.report and whole.report.errors:
        return Verdict("missing", f"not every {noun} may have run: {whole.report.errors[0]}", whole.next_action)
    if doubtful := report.having("skipped", "flaky"):
        evidence = f"skipped, or passed only on a rerun: {text.listing([case.title for case in doubtful], 3)}"
        return Verdict("weak", evidence, f"Make every {noun} run and pass.", report=report)
    return Verdict("proved", f"{text.counted(len(report.cases), noun)} passed", report=report)
