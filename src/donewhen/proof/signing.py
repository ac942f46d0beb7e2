"""Work that no test and no review shows waits for a person to read it, and to sign."""

from dataclasses import replace

from donewhen.goal.checks.base import Verdict
from donewhen.goal.model import NO_TEST_STATEMENT, Goal
from donewhen.proof.options import AuditOptions
from donewhen.proof.rows import Finding, Row

_ASK = "Only a person can close this, with `donewhen signoff`."


def requirement_to_sign(goal: Goal) -> str:
    """Return the id of the requirement that demands a test, or else of the first required one."""
    required = [requirement for requirement in goal.requirements if requirement.required]
    demanding = (each for each in required if any(check.suite and check.suite.fail_to_pass for check in each.checks))
    return next(demanding, required[0]).id


def signature_finding(goal: Goal, tree: str, options: AuditOptions) -> Finding:
    """Return the finding on whether a person has signed for this tree."""
    signature = options.signature(requirement_to_sign(goal), NO_TEST_STATEMENT)
    if signature and signature.tree == tree:
        verdict = Verdict("proved", f"{signature.who} read the change, and signed for this tree at {signature.at}")
        return Finding(None, verdict, shows="signed")
    parts = ["no test shows the work"]
    if options.no_test:
        parts[0] += f" (the agent says: {options.no_test})"
    if goal.examiner:
        parts.append("the examiner gave no verdict on it")
    parts.append(f"{signature.who} signed for another tree" if signature else "nobody has signed")
    verdict = Verdict("weak" if signature else "missing", "; ".join(parts), _ASK)
    return Finding(None, verdict, needs_a_person=True, lacks_a_test=True)


def saying_only_unsigned(row: Row) -> Row:
    """Return a row that lacks only the signature with that one finding, so that nothing in it is called proved."""
    if [finding.lacks_a_test for finding in row.unproved] != [True]:
        return row
    (unsigned,) = row.unproved
    visible = [finding for finding in row.findings if not (finding.check and finding.check.hidden)]
    changes = tuple(change for finding in visible for change in finding.changes)
    verdict = unsigned.verdict
    if len(row.findings) > 1:
        verdict = replace(verdict, evidence=f"its checks pass, but {verdict.evidence}")
    return replace(row, findings=(replace(unsigned, verdict=verdict, changes=changes),))
