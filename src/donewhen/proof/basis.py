"""Says what stands behind each pass, and from that, what shows that the objective is met."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from donewhen.goal.checks.base import Check
from donewhen.goal.checks.changed import Changed
from donewhen.proof.evidence import Evidence
from donewhen.proof.rows import Backing, Finding, Row
from donewhen.result import Basis
from donewhen.system import files


def with_backing(finding: Finding, evidence: Evidence, *, no_test: bool) -> Finding:
    """Return a finding with what stands behind its pass. After `NO TEST`, no check shows the objective."""
    check = finding.check
    if not check or finding.verdict.status != "proved" or _takes_any_change(check):
        return finding
    return replace(
        finding,
        backing=_backing(check, evidence, no_test=no_test),
        shows=None if no_test else _shown_by(check, evidence),
        own_word=_judges_an_agents_file(check, evidence),
    )


def basis_of(rows: Sequence[Row]) -> Basis:
    """Return the first basis that the required rows give."""
    findings = [finding for row in rows if row.requirement.required for finding in row.findings]
    shown = {finding.shows for finding in findings}
    bases: tuple[Basis, ...] = get_args(Basis)
    if found := next((basis for basis in bases if basis in shown), None):
        return found
    if any(finding.is_review for finding in findings):
        return "reviewed"
    return "signed" if any(finding.is_signoff for finding in findings) else "unbroken"


def _takes_any_change(check: Check) -> bool:
    """Tell whether the check only demands that something changed, as a task does. That says nothing of the work."""
    return isinstance(check, Changed) and [glob for glob in check.changed if glob[0] != "!"] == ["*"]


def _backing(check: Check, evidence: Evidence, *, no_test: bool) -> Backing:
    if check.fails_when or (check.suite and check.suite.fail_to_pass and not no_test):
        return "seen to fail"
    if check.suite and evidence.added_tests and not evidence.known_tests(check) and not check.hidden:
        return "judged by the agent's own tests"
    return "seen to fail" if check.key in evidence.ever_failed else "never seen to fail"


def _shown_by(check: Check, evidence: Evidence) -> Basis | None:
    was_red = check.key in evidence.failed_at_baseline
    if not check.suite:
        return "checked" if was_red else None
    known = evidence.known_tests(check)
    if was_red and (known or any(map(evidence.protected.is_test_file, evidence.protected.digests))):
        return "checked"
    # The check picks its tests by name, and the approved file that holds them did not load before.
    unloaded = evidence.unloaded_at_baseline(check)
    passed = evidence.verdicts[check.key].report
    cases = passed.only(check.suite.cases).having("passed") if passed else []
    if any(case.comes_from(origin) and case.file not in evidence.diff for case in cases for origin in unloaded):
        return "checked"
    had_no_tests = check.key in evidence.baseline_tests and not known
    return "tested" if check.suite.fail_to_pass or (had_no_tests and evidence.diff) else None


def _judges_an_agents_file(check: Check, evidence: Evidence) -> bool:
    if not (check.path and evidence.has_baseline and evidence.goal.agents) or check.path in evidence.tree.made:
        return False
    return files.stamp(evidence.root / check.path) != evidence.baseline.stamps.get(check.path)
