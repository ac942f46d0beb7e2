"""Tells people of each audit: in the terminal, in the reports and in Prefect's artifacts."""

import contextlib
import re
from collections.abc import Sequence

import httpx
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import (
    ArtifactFilter,
    ArtifactFilterKey,
    ArtifactFilterType,
    FlowRunFilter,
    FlowRunFilterId,
)
from prefect.context import SyncClientContext
from prefect.runtime import flow_run

from donewhen.agents.action import Action
from donewhen.errors import UsageError
from donewhen.goal import document
from donewhen.goal.load import STATE_KEY, GoalFile
from donewhen.goal.model import EXAMINATION, Goal
from donewhen.proof.rows import Audit
from donewhen.report import folder, markdown
from donewhen.report.beats import as_markdown, heading
from donewhen.report.markup import escaped
from donewhen.result import Result
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import Beat, Cursor, Next
from donewhen.state.reader import Reader
from donewhen.system import files, text
from donewhen.tasks.context import Context
from donewhen.tasks.step import Ending, say, step, warn
from donewhen.workspace.git import GitError
from donewhen.workspace.history import patch_to_read


@step(title=lambda context, stage, cursor, audit, action: f"{stage} · publish", ending=lambda _: Ending("Published"))
def publish(context: Context, stage: str, cursor: Cursor, audit: Audit, action: Action | None) -> None:
    """Publish one audit. `action` is given if the audit ends that action's beat."""
    result = cursor.result()
    folder.write_reports(context.file, result, audit, cursor.beats, with_cursor=True)
    files.write_whole(folder.made(context.state.top.file) / STATE_KEY, context.state.top.key)
    _say_what_is_open(context, stage, audit)
    if action:
        folder.write_beats_audit(context.file, cursor.beat_number, audit)
        if cursor.beats[-1].broke:
            warn(f"{stage} {cursor.beats[-1].broke}")
    if context.file.goal.examiner and not context.task and not audit.open:
        folder.write_examination(context.file, {"": audit.examination})
    try:
        _publish_artifacts(context, cursor, audit, action)
    except httpx.HTTPError as error:  # a card in the UI is not worth a beat
        warn(f"an artifact could not be sent to Prefect: {error}")


def _say_what_is_open(context: Context, stage: str, audit: Audit) -> None:
    shown = audit.public(context.file.goal) if context.state.may_be_agent else audit
    rows = [row for row in shown.open if (row.id, row.status) != (EXAMINATION, "missing")] or shown.open
    found = text.listing([f"{row.id} {row.status} ({text.head(row.evidence, 120)})" for row in rows], 3)
    say(f"{stage} · {found or ('the checks pass' if context.in_list.when_all_holds else 'all proved')}")


def _publish_artifacts(context: Context, cursor: Cursor, audit: Audit, action: Action | None) -> None:
    if action:
        _publish_beat(context, cursor.beats[-1], action, audit)
    if cursor.checklist:  # `publish_list` speaks for the whole list
        return
    required = [row for row in audit.rows if row.requirement.required and (row.is_users or row.is_open)]
    show_progress(len(required) - len(audit.open), len(required), "required requirements")
    if cursor.decision.next_step is not Next.RETRY:
        key = artifact_key("audit", context.state)
        publish_audit(key, context.file.goal, _as_named(context, cursor.result()), audit, cursor.beats)


def _as_named(context: Context, result: Result) -> Result:
    return result.but(goal=f"{result.goal} · task {context.task.id}") if context.task else result


def show_progress(proved: int, total: int, what: str) -> None:
    """Bring this flow run's progress bar up to date."""
    _set_card("progress", None, 100 * proved / max(total, 1), f"{proved} of {total} {what} proved")


def _set_card(kind: str, key: str | None, data: object, description: str) -> None:
    """Give this flow run an artifact, or update the one that it has from before it was suspended."""
    of_this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run.id]))
    alike = ArtifactFilter(type=ArtifactFilterType(any_=[kind]), key=ArtifactFilterKey(any_=[key]) if key else None)
    with SyncClientContext.get_or_create() as prefect:
        for found in prefect.client.read_artifacts(artifact_filter=alike, flow_run_filter=of_this_run, limit=1):
            if (found.data, found.description) != (data, description):
                prefect.client.update_artifact(found.id, ArtifactUpdate(data=data, description=description))
            return
        new = ArtifactCreate(type=kind, key=key, description=description, data=data, flow_run_id=flow_run.id)
        prefect.client.create_artifact(new)


def _has_own_id(file: GoalFile) -> bool:
    if file.goal.id != file.path.stem:
        return True
    try:
        return document.read(file.path, lambda data: "id" in data)
    except UsageError:  # an agent has broken or deleted the file
        return False


def title_of(state: Reader) -> str:
    """Return the goal's name in Prefect. It includes the project where the id alone would not tell goals apart."""
    file = state.file
    repo = text.without_credentials(state.site.repo)
    if repo:
        return f"{file.goal.id} · {repo.rstrip('/').rpartition('/')[2]}"
    if _has_own_id(file):
        return file.goal.id
    return f"{file.goal.id} · {text.printable((file.users_folder or file.root).name)}"


def artifact_key(kind: str, state: Reader) -> str:
    """Return the key under which the UI groups a goal's artifacts of one kind."""
    name = state.file.goal.id if _has_own_id(state.file) else f"{title_of(state)} {state.key[:6]}"
    if state.task_key in state.tasks:
        name += f" task {state.tasks[state.task_key].id}"
    return f"{kind}-{re.sub('[^a-z0-9]+', '-', name.lower()).strip('-') or files.digest(name)}"


def _publish_beat(context: Context, beat: Beat, action: Action, audit: Audit) -> None:
    if not action.run_id and not beat.files:  # a wait in which nothing happened
        return
    patch = b""
    if beat.files:
        with contextlib.suppress(GitError):  # the agent may have pruned a tree
            patch = patch_to_read(context.workspace, action.started_on, action.ended_on or audit.tree.whole)
    artifact = ArtifactCreate(
        type="markdown",
        key=artifact_key(f"beat-{beat.number}", context.state),
        description=escaped(f"{heading(beat)} · {audit.verdict}"),
        data=markdown.with_narrow_tables(as_markdown(beat, action, audit, patch)),
        flow_run_id=flow_run.id,
    )
    with SyncClientContext.get_or_create() as prefect:
        prefect.client.create_artifact(artifact)


def publish_audit(key: str, goal: Goal, result: Result, audit: Audit, beats: Sequence[Beat] = ()) -> None:
    report = markdown.audit_report(goal, result, audit, beats)
    _set_report(key, report, result)


def _set_report(key: str, report: str, result: Result) -> None:
    _set_card("markdown", key, markdown.with_narrow_tables(report), f"{escaped(result.goal)}: {result.outcome}")


@step(title=lambda context, result, beats: "publish the list", ending=lambda _: Ending("Published"))
def publish_list(context: Context, result: Result, beats: Sequence[Beat]) -> None:
    """Report on a whole task list. `beats` are those of all its tasks."""
    state = context.state
    report = markdown.list_report(state.file.goal, result, beats)
    last = state.of_task(state.checklist.shown) if state.checklist.shown else state
    folder.write_list_report(state.file, result, report, last.reports)
    if state.examinations:
        folder.write_examination(state.file, checklist.by_id(state.examinations, state.tasks))
    _set_report(artifact_key("tasks", state), report, result)
    show_progress(sum(task.status in ("proved", "ticked") for task in result.tasks), len(result.tasks), "tasks")
