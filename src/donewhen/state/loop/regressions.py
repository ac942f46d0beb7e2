"""Finds the tests that passed before a beat and fail after it."""

from collections.abc import Iterator

from donewhen.goal.runners.report import Case
from donewhen.proof.rows import Audit
from donewhen.system import files, text


def _cases(audit: Audit, result: str) -> Iterator[Case]:
    """Yield the tests with that result, less those that are hidden or known to be flaky."""
    for finding in audit.findings:
        check = finding.check
        report = finding.verdict.report
        if check and check.suite and report and not check.hidden:
            cases = (case for case in report.cases if case.result == result)
            yield from (case for case in cases if not check.suite.lets_fail(case.title))


def passing(audit: Audit) -> str:
    """Return short digests of the tests that pass, and of their files, which may cease to load."""
    names = {name for case in _cases(audit, "passed") for name in (case.id, case.file) if name}
    return " ".join(sorted(files.digest(name, 8) for name in names))


def broken(passed_before: str, audit: Audit) -> str:
    """Say which tests the beat broke. The answer is empty if it broke none."""
    before = set(passed_before.split())
    failed = (case for case in _cases(audit, "failed") if files.digest(case.stands_for or case.id, 8) in before)
    titles = list(dict.fromkeys(case.title for case in failed))
    if not titles:
        return ""
    return text.one_line(
        f"broke {text.counted(len(titles), 'test')} that passed before: {text.listing(titles, 8)}", 900
    )
