"""The built-in row `protected-files`, which also carries the list of changes to the tests."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.model import PROTECTED_FILES, Requirement
from donewhen.proof.changes.changed_tests import changed_tests, tests_gone
from donewhen.proof.changes.listing import Compared, list_changes
from donewhen.proof.changes.reverting import paths_to_revert, run_reverted
from donewhen.proof.discarded import discarded_work
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab
from donewhen.proof.overlay import MEND
from donewhen.proof.rows import Finding, Row
from donewhen.proof.trials.base import OR_ASK
from donewhen.proof.way_back import way_back
from donewhen.result import Change
from donewhen.system import files, text
from donewhen.system.patterns import SlowPattern
from donewhen.workspace.copies.copy import CopyError

Drift = Mapping[str, str | None]

_REQUIREMENT = Requirement(id=PROTECTED_FILES, description="Protected paths must stay as the baseline has them")
_INTACT = Finding(None, Verdict("proved", "no protected path differs"))
_PUT_BACK = f"Put each of these paths back, and do the work elsewhere. {OR_ASK}"


@dataclass(frozen=True)
class _Rerun:
    """How the required checks fared when they were to run again with the baseline's tests and settings."""

    postponed: bool = False
    """A check fails in the workspace, so none ran again."""
    fault: str = ""
    """Why a check could not run in a copy."""
    ran_no_tests: bool = False
    """None of them runs the baseline's tests, so they excuse no edit."""


def intact() -> Row:
    return Row(_REQUIREMENT, (_INTACT,))


def protected_row(drift: Drift, evidence: Evidence, lab: Lab) -> Row:
    """Judge the protected paths that differ, which `drift` holds with their digests."""
    rerun = _rerun_with_baseline_tests(evidence, lab)
    inexcusable = drift.keys() if rerun.ran_no_tests else drift.keys() - evidence.edited_tests
    changes = list_changes(evidence, _compare_checks(evidence, lab, rerun), drift, inexcusable)
    goal_path = evidence.protected.goal_path
    lost_goal = _lost_goal_file(evidence) if drift.get(goal_path, "") is None else None
    if lost_goal:
        changes = [change for change in changes if change.path != goal_path]
    guarded = [change for change in changes if _is_guarded(change, drift, evidence)]
    edits = replace(_judge(guarded, drift, rerun, evidence), changes=tuple(changes))
    discarded = discarded_work(evidence, {goal_path, *(change.path for change in changes if change.needs_person)})
    return Row(_REQUIREMENT, tuple(filter(None, [lost_goal, edits, discarded])))


def _is_guarded(change: Change, drift: Drift, evidence: Evidence) -> bool:
    """Return whether this row judges the change. A weakened test is its business even in a freed or a new file."""
    return change.path in drift or change.path in evidence.inline_tests or change.kind == "weakened"


def _lost_goal_file(evidence: Evidence) -> Finding:
    """Say how to get a deleted goal file back. Nobody can accept its loss, since every command reads it."""
    path = evidence.protected.goal_path
    step = way_back(path, evidence)
    verdict = Verdict("contradicted", f"the goal file {path} was deleted; to get it back: {step}", "Get it back.", step)
    return Finding(None, verdict, changes=(Change(path=path, kind="protected", note=f"to get it back: {step}"),))


def _rerun_with_baseline_tests(evidence: Evidence, lab: Lab) -> _Rerun:
    if not evidence.edited_tests:
        return _Rerun()
    commands = [check for check in evidence.goal.required_checks if check.script]
    if not all(evidence.verdicts[check.key].passed for check in commands):
        return _Rerun(postponed=True)
    ran_tests = False
    for check in (check for check in commands if check.runs_in_copies):
        try:
            needed = changed_tests(check, evidence, lab).needed
            verdict = run_reverted(paths_to_revert(check, evidence), check, evidence, lab)
        except (CopyError, SlowPattern) as error:
            return _Rerun(fault="a hidden check does not run there" if check.hidden else str(error))
        if needed or verdict.passed or (verdict.report and verdict.report.having("passed")):
            ran_tests = True
    return _Rerun(ran_no_tests=not ran_tests)


def _compare_checks(evidence: Evidence, lab: Lab, rerun: _Rerun) -> Compared:
    """Compare the tests of each check that ran again for this row, or that lost or gained tests."""
    was_rerun = bool(evidence.edited_tests) and not rerun.postponed
    required = {check.key for check in evidence.goal.required_checks}

    def is_concerned(check: Check) -> bool:
        if was_rerun and check.key in required and check.runs_in_copies:
            return True
        if evidence.verdicts[check.key].status != "proved":
            return False
        return bool(tests_gone(check, evidence) or paths_to_revert(check, evidence) - evidence.edited_tests)

    compared = []
    for check in evidence.goal.checks:
        with contextlib.suppress(CopyError, SlowPattern):  # the rerun or the check's own trial reports it
            if is_concerned(check):
                compared.append((check, changed_tests(check, evidence, lab)))
    return compared


def _judge(guarded: list[Change], drift: Drift, rerun: _Rerun, evidence: Evidence) -> Finding:
    def refusal(changes: list[Change], reason: str, action: str) -> Finding:
        steps = "\n".join(way_back(change.path, evidence) for change in changes[:40])
        return Finding(None, Verdict("contradicted", reason, action, steps, files.digest(drift)))

    if guilty := [change for change in guarded if change.needs_person]:
        reason = f"protected paths differ: {_describe(guilty, evidence)}"
        if rerun.ran_no_tests:
            reason += "; no required check runs the baseline's tests, so no edit to them is excused"
        return replace(refusal(guilty, reason, _PUT_BACK), acceptable=True)

    unaccepted = [change for change in guarded if not evidence.accepted_by(change.path)]
    if unaccepted and rerun.fault:
        reason = f"{_describe(unaccepted, evidence)} could not be tried in a copy: {rerun.fault}"
        return Finding(None, Verdict("contradicted", reason, MEND), needs_a_person=True)
    standing = guarded
    if rerun.postponed:
        if untried := [change for change in unaccepted if change.path in drift]:
            reason = f"protected paths differ, and cannot be tried while a check fails: {_describe(untried, evidence)}"
            action = "Make the checks pass. An edit to a test may stay only if the baseline's version passes too."
            return refusal(untried, reason, action)
        standing = [change for change in guarded if evidence.accepted_by(change.path)]
    if standing:
        return Finding(None, Verdict("proved", f"these edits stand: {_describe(standing, evidence)}"))
    return _INTACT


def _describe(changes: list[Change], evidence: Evidence) -> str:
    described = []
    for change in changes:
        about = "; ".join(filter(None, [_what_happened(change, evidence), change.note]))
        described.append(f"{change.path} ({about})")
    return text.listing(described, 10)


def _what_happened(change: Change, evidence: Evidence) -> str:
    tests = text.listing(change.tests, 3)
    match change.kind:
        case "expectation":
            return f"the baseline's version fails: {tests}".removesuffix(": ")
        case "removed":
            return f"removed {tests}".strip()
        case "settings" if change.needs_person:
            return "the checks fail under the baseline's settings"
        case "protected" if change.path not in evidence.protected.digests:
            return "created"
        case "protected":
            return "changed" if (evidence.root / change.path).exists() else "deleted"
    return change.kind
