"""Tries a draft on today's code, and objects to one that would prove nothing."""

import json
from collections.abc import Iterator

from donewhen.errors import UnfalsifiableError
from donewhen.goal.checks.base import Check
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal, Requirement
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.approval import approve
from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.new_tests import Written
from donewhen.proof.options import AuditOptions
from donewhen.proof.planning.draft import Objection
from donewhen.proof.rows import Finding, Row
from donewhen.proof.syntax.tests import read_tests, tests_in
from donewhen.system import text
from donewhen.workspace.copies.copy import Copy


def look_over(drafted: list[Requirement], changes: Written, copy: Copy) -> None:
    """Object to the faults that show with no run. `copy` is as the planner left it."""
    for requirement in drafted:
        if requirement.required and not requirement.checks:
            raise Objection(f"{requirement.id} has no checks")
        for check in requirement.checks:
            if not check.is_for_a_planner:
                raise Objection(f"{requirement.id}: `{check.describe()}` is for a person to add. Use a listed check")
            needed = CommandTrace(copy.root).follow(copy.place.translate(check.script or "")).files | {check.yardstick}
            if lost := [path for path in changes.dropped if path in needed]:
                # The working agent would be the one to write it, and so its own judge.
                raise Objection(f"{requirement.id} is judged by {lost[0]}, which is dropped. Put it among the tests")
    for path, file in changes.tests.items():
        if COLLECTED.search(path) and read_tests(path, file.content) and tests_in(path, file.content) is None:
            raise Objection(f"{path} has a syntax error, so no change to the code could make it pass")


def try_draft(drafted: list[Requirement], added: list[Requirement], changes: Written, copy: Copy) -> dict[str, Row]:
    """Return a row for each requirement, from a fresh `copy`. Those `added` are not the planner's."""
    changes.tests.lay_over(copy)
    goal = Goal(objective="a draft", requirements=[*drafted, *added])
    goal = Goal.model_validate(
        json.loads(copy.place.translate(goal.model_dump_json(exclude_defaults=True, by_alias=True)))
    )
    file = GoalFile(goal, copy.workspace.scratch / "goal.yaml", copy.root)
    try:
        _, report = approve(file, copy.workspace, AuditOptions(copy.place.env))
    except UnfalsifiableError as error:
        raise Objection(f"a check must be able to fail. {error}") from None
    rows = {row.id: row for row in report.rows if row.is_users}
    faults = list(_faults([rows[requirement.id] for requirement in drafted]))
    for finding in (finding for requirement in added for finding in rows[requirement.id].findings):
        if finding.check and finding.check.hidden and finding.verdict.status != "contradicted":
            faults.append(f"the held-out tests must run and fail today, but: {finding.evidence}")
    if faults:
        dropped = f"These changes of yours were dropped first: {text.listing(changes.dropped, 10)}"
        raise Objection("\n".join([*faults, dropped] if changes.dropped else faults))
    return rows


def _faults(rows: list[Row]) -> Iterator[str]:
    if not any(row.is_open for row in rows):
        yield "every required requirement is met already, so the plan would prove nothing. Test what is missing today"
    for row in rows:
        for finding in row.findings:
            if finding.check and _finds_no_test(finding.check, finding):
                yield f"{row.id}: {finding.evidence}. Its tests must exist now, in new files"


def _finds_no_test(check: Check, finding: Finding) -> bool:
    """Tell whether a check has no test. A file that does not load yet may hold those that `cases` asks for."""
    report = finding.verdict.report
    if not (check.suite and report and finding.verdict.status == "missing"):
        return False
    return not any(case.stands_for for case in report.cases)
