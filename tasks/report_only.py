"""The report-only audit: the loop's gates, with no agent. It reads the goal's state, and changes none."""

import shlex
import uuid
from collections.abc import Sequence
from dataclasses import replace

from donewhen.goal import confinement, task_goals
from donewhen.goal.model import EXAMINATION, PROTECTED_FILES
from donewhen.proof.approval import from_revision
from donewhen.proof.audit import audit
from donewhen.proof.baseline.baseline import Baseline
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
    outcome = state.outcome() if base else state.cursor.standing.outcome
    with state.workspace() as workspace, state.site.subject(workspace.read_only(), outcome) as subject:
        subject = _for_a_list(state, subject, base) if file.goal.tasks else subject
        baseline = _baseline(state, subject, base)
        baseline = baseline and replace(baseline, accepted_globs=tuple(accept))
        report = audit_of(state, subject, baseline, gate, asks_the_examiner=bool(base))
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
    state: Reader, subject: Subject, baseline: Baseline | None, gate: Gate, *, asks_the_examiner: bool = False
) -> Audit:
    cursor = state.cursor
    env = {**subject.env, **state.variables(cursor.effort.iteration, uuid.uuid4().hex)}
    known = AuditOptions(
        env, state.signature, gate, lambda step: observer().show(f"audit · {step}"), cursor.effort.failed_on
    )
    known = replace(known, opinions=cursor.opinions, allowance=cursor.allowance, examination=cursor.examination)
    file = subject.file
    if not asks_the_examiner and checkout.landed(state.file):  # its tests went with the goal's state
        file = replace(file, goal=file.goal.but(examiner=None))
    return audit(file, subject.workspace, baseline, replace(known, asks_the_examiner=asks_the_examiner))


def _for_a_list(state: Reader, subject: Subject, base: str | None) -> Subject:
    """Judge the task at hand if there is one, and otherwise what must hold once the tasks are done."""
    task, done = state.tasks.get(checklist.of(state.cursor).current), checklist.done_ids(state.cursor, state.tasks)
    if task and not subject.base:
        return replace(subject, file=task_goals.for_a_task(subject.file, task, done))
    all_ids = [inline.id for inline in subject.file.goal.inline_tasks]
    file = task_goals.for_the_last_tree(subject.file, done if state.baseline else all_ids)
    if base or subject.base:  # donewhen's own ticks differ from that base too
        file = replace(file, goal=file.goal.but(protect=subject.file.goal.protect))
    return replace(subject, file=file)


def _with_its_tasks(state: Reader, subject: Subject, result: Result, base: str | None) -> Result:
    """Only a run can prove a task, so an audit never calls a list proved that a run has not finished."""
    if base or checkout.landed(state.file):
        return result.but(reason=f"{result.reason}; the tasks themselves were not judged")
    cursor, tasks = state.cursor, state.tasks or task_goals.by_key(task_goals.read_tasks(subject.file))
    result = result.but(tasks=checklist.results(cursor, tasks))
    if left := [task.id for task in result.tasks if task.status not in ("proved", "ticked")]:
        return result.but(outcome="unproved", reason=f"task {text.listing(left)} is not proved; {result.reason}")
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

    def reworded(row: Row, finding: Finding) -> Finding:
        verdict = replace(finding.verdict, detail="") if row.id == PROTECTED_FILES else finding.verdict
        if row.id == EXAMINATION and verdict.status == "contradicted":
            verdict = replace(
                verdict, next_action="Read these tests in the audit: either the work or the test is wrong."
            )
        if finding.acceptable:
            verdict = replace(verdict, next_action=f"If the change is meant, audit with {flags}")
        return replace(finding, verdict=verdict)

    return replace(
        report,
        rows=tuple(replace(row, findings=tuple(reworded(row, each) for each in row.findings)) for row in report.rows),
    )
