"""Tells whether a task's work is just failing tests, which the next task may be given to make pass."""

from donewhen.goal.model import PROTECTED_FILES
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.rows import Audit
from donewhen.system import text


def fault(audit: Audit, baseline: Baseline) -> str | None:
    """Say what stands against ending with `TESTS FIRST`, or return None if nothing does."""
    if others := [path for path in audit.diff if not baseline.protected.is_test(path)]:
        return f"more than tests has changed: {text.listing(others)}"
    if any(row.id == PROTECTED_FILES for row in audit.open):
        return "an older test or another protected file has changed"
    failing = []
    for finding in audit.findings:
        check = finding.check
        report = finding.verdict.report
        if check and check.suite and report and not check.hidden:
            known = baseline.tests.get(check.suite.key)
            cases = [case for case in report.having("failed") if not check.suite.lets_fail(case.title)]
            older = [case for case in cases if (known and case.id in known.ran) or _is_elsewhere(case.file, audit)]
            if older:
                return f"older tests fail: {text.listing([case.title for case in older], 3)}"
            failing += cases
    return None if failing and audit.diff else "no new test fails"


def _is_elsewhere(file: str, audit: Audit) -> bool:
    return bool(file) and file not in audit.diff
