"""The report-only audit: the loop's gates, with no agent. It reads the goal's state, and changes none."""

import os
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace

from donewhen.goal import confinement, task_file, task_goals
from donewhen.goal.model import EXAMINATION, PROTECTED_FILES, Requirement
from donewhen.proof.approval import from_revision
from donewhen.proof.audit import audit
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.examination import Examination
from donewhen.proof.options import AuditOptions, Gate
from donewhen.proof.rows import Audit, Finding, Row
from donewhen.report import folder
from donewhen.result import Result
from donewhen.state.loop import checklist
from donewhen.state.reader import Reader
from donewhen.state.sites import checkout
from donewhen.state.sites.base import Subject
from donewhen.system import text
from donewhen.system.observer import observer


def report_only(state: Reader, base: str | None, gate: Gate, *, accept: Sequence[str] = ()) -> tuple[Result, Audit]:
    file = state.file
    if not base:
        state.load()
    if state.cursor.checklist and state.baseline:
        state.refresh_tasks(is_running=False)
    outcome = state.outcome() if base else state.cursor.decision.outcome
    with state.workspace() as workspace, state.site.subject(workspace.read_only(), outcome) as subject:
        audited = state
        earlier: Mapping[str, Examination] = {}
        if file.goal.tasks:
            audited, subject, earlier = _for_a_list(state, subject, base)
        baseline = _baseline(audited, subject, base)
        baseline = baseline and replace(baseline, accepted_globs=tuple(accept))
        report = audit_of(audited, subject, baseline, gate, earlier, asks_the_examiner=bool(base))
        if base:  # what only lies in the folder is no part of the pull request
            tracked = subject.workspace.tracked()
            diff = {path: how for path, how in report.diff.items() if how != "A" or path in tracked}
            report = replace(report, diff=diff)
    report = _for_a_maintainer(report, base, accept)
    result = Result(
        goal=file.goal.id,
        outcome="unproved" if report.open else "proved",
        reason=f"{report.verdict} (in {subject.name})" if subject.name else report.verdict,
        basis=report.basis,
        completed_steps=report.completed_steps,
        tokens=report.usage.tokens,
        cost_usd=report.usage.cost_usd,
        tree=report.tree.id,
        requirements=report.summaries,
        changes=report.changes,
        patch=report.patch,
        sandbox=confinement.kind(file.goal),
    )
    if file.goal.tasks:
        result = _with_its_tasks(state, subject, result, base)
    try:
        folder.write_reports(file, result, report, state.cursor.beats, with_cursor=False)
    except OSError as error:
        observer().warn(f"no report was written: {error}")
    return folder.public_result(file, result, report) if state.may_be_agent else result, report


def audit_of(
    state: Reader,
    subject: Subject,
    baseline: Baseline | None,
    gate: Gate,
    earlier: Mapping[str, Examination],
    *,
    asks_the_examiner: bool = False,
) -> Audit:
    """Audit the subject with what the state remembers. `earlier` are more examinations that must hold."""
    cursor = state.cursor
    env = {**subject.env, **state.variables(cursor.effort.iteration, uuid.uuid4().hex)}
    known = AuditOptions(
        env, state.signature, gate, lambda step: observer().show(f"audit · {step}"), cursor.effort.failed_on
    )
    known = replace(known, opinions=cursor.opinions, allowance=cursor.allowance, examination=cursor.examination)
    last = cursor.last_action
    no_test = last.no_test if last and (state.task_key or task_goals.demands_a_test(subject.file.goal)) else None
    known = replace(known, earlier_examinations=earlier, no_test=no_test or "")
    file = task_goals.without_its_change(subject.file) if state.task_key and no_test else subject.file
    if not asks_the_examiner and checkout.landed(state.file):  # its tests went with the goal's state
        file = replace(file, goal=file.goal.but(examiner=None))
    return audit(file, subject.workspace, baseline, replace(known, asks_the_examiner=asks_the_examiner))


def _for_a_list(state: Reader, subject: Subject, base: str | None) -> tuple[Reader, Subject, dict[str, Examination]]:
    """Choose what to judge: the task whose work is in the tree, or else what must hold for the finished ones."""
    done = {key: state.tasks[key] for key in checklist.done(state.checklist, state.tasks)}
    ids = [task.id for task in (done.values() if state.baseline else subject.file.goal.inline_tasks)]
    earlier = checklist.by_id(state.examinations, done)
    key = state.checklist.occupant
    if key in state.tasks and not subject.base and (task := state.of_task(key)).baseline and not task.cursor.aside:
        at_hand = task_file.as_written(subject.file, key, state.tasks[key])
        env = {**subject.env, "DONEWHEN_TASK": at_hand.id}
        return task, replace(subject, file=task_goals.for_a_task(subject.file, key, at_hand, ids), env=env), earlier
    return state, replace(subject, file=task_goals.for_the_last_tree(subject.file, ids)), earlier


def _with_its_tasks(state: Reader, subject: Subject, result: Result, base: str | None) -> Result:
    """Add a list's tasks to the result. Only a run can prove a task, so one that is unfinished holds the list open."""
    if base or checkout.landed(state.file):
        return result.but(reason=f"{result.reason}; the tasks themselves were not judged")
    result = checklist.with_its_tasks(
        result, replace(state.checklist, shown=""), state.tasks or task_file.read_tasks(subject.file)
    )
    if left := [task.id for task in result.tasks if task.status not in ("proved", "ticked")]:
        return result.but(
            outcome="unproved", basis=None, reason=f"task {text.listing(left)} is not proved; {result.reason}"
        )
    return result


def _baseline(state: Reader, subject: Subject, base: str | None) -> Baseline | None:
    if base:
        return from_revision(subject.file, subject.workspace, base)
    if subject.base:
        accepted = state.baseline.accepted if state.baseline else dict(subject.accepted)
        return replace(from_revision(subject.file, subject.workspace, subject.base), accepted=accepted)
    if state.baseline and subject.file.root == state.file.root:
        state.restamp(subject.workspace)
        return state.baseline_in(subject.workspace)
    return None


def _for_a_maintainer(report: Audit, base: str | None, accepted: Sequence[str]) -> Audit:
    """Reword the next actions: give the flag that accepts a change, and no order to undo the work."""
    paths = [*accepted, *(change.path for change in report.changes if change.needs_person)]
    flags = shlex.join([*(["--base", base] if base else []), *(word for path in paths for word in ("--accept", path))])
    label = os.environ.get("DONEWHEN_ACCEPT_LABEL")  # set by action.yml
    how = f"add the label `{label}`, or take it off and add it again" if label else f"audit with {flags}"

    def owned(row: Row) -> Requirement:
        if not base or "owner" in row.requirement.model_fields_set:
            return row.requirement
        is_to_accept = any(finding.acceptable for finding in row.findings)
        return row.requirement.model_copy(update={"owner": "maintainer" if is_to_accept else "author"})

    def reworded(row: Row, finding: Finding) -> Finding:
        verdict = replace(finding.verdict, detail="") if row.id == PROTECTED_FILES else finding.verdict
        if row.id == EXAMINATION and finding is row.findings[0] and verdict.status == "contradicted":
            verdict = replace(
                verdict, next_action="Read these tests in the audit: either the work or the test is wrong."
            )
        if finding.acceptable:
            verdict = replace(verdict, next_action=f"If the change is meant, {how}")
        return replace(finding, verdict=verdict)

    rows = (Row(owned(row), tuple(reworded(row, each) for each in row.findings), row.repeats) for row in report.rows)
    return replace(report, rows=tuple(rows))
