"""What a run leaves for people and automations: reports, artifacts and events."""

import contextlib
import contextvars
import functools
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import httpx
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.client.schemas.actions import ArtifactCreate
from prefect.events import emit_event
from prefect.runtime import flow_run

from donewhen.agents.action import Action
from donewhen.errors import BusyError, UsageError
from donewhen.goal import document
from donewhen.goal.load import STATE_KEY, GoalFile
from donewhen.goal.model import ACTION, EXAMINATION, PROTECTED_FILES, Goal
from donewhen.proof.rows import Audit
from donewhen.report import folder, markdown
from donewhen.report.beats import as_markdown, heading
from donewhen.report.markup import escaped
from donewhen.result import Result
from donewhen.state import records
from donewhen.state.loop.cursor import Beat, Cursor
from donewhen.state.prefect.store import Store
from donewhen.system import files, text
from donewhen.tasks.context import Context
from donewhen.tasks.step import say, warn
from donewhen.workspace.git import GitError
from donewhen.workspace.history import patch_to_read


class Publisher(contextlib.ExitStack):
    """Tells people of each audit of one loop. On its way out it waits for the artifacts that are still being sent."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._progress = context, _Progress()
        self._sender = self.enter_context(ThreadPoolExecutor(1))
        self._unsent: list[Callable[[], None]] = []
        self.callback(self.send_beats)

    def publish(self, stage: str, cursor: Cursor, audit: Audit, action: Action | None) -> None:
        """Publish one audit. `action` is given if the audit ends that action's beat."""
        context = self._context
        _publish_findings(context, stage, cursor, audit)
        if action:
            folder.write_beats_audit(context.file, cursor.beat_number, audit)
            if cursor.beats[-1].broke:
                warn(f"{stage} {cursor.beats[-1].broke}")
            self._unsent.append(functools.partial(_publish_beat, context, cursor.beats[-1], action, audit))
        self._progress.update(cursor.result())
        if cursor.decision.outcome != "running":
            result = cursor.result().but(outcome=cursor.decision.outcome, reason=cursor.decision.reason)
            publish_audit(context.store, context.file.goal, result, audit, cursor.beats)

    def send_beats(self) -> None:
        """Send the beats' artifacts from a thread. Call it after a save, since SQLite takes one write at a time."""
        while self._unsent:  # without our settings, a thread would start a server of its own
            self._sender.submit(contextvars.copy_context().run, self._unsent.pop(0))


class _Progress:
    """A progress bar that shows how many of the goal's own required rows are proved."""

    def __init__(self) -> None:
        self._id: UUID | None = None
        self._share: float | None = None

    def update(self, result: Result) -> None:
        required = [row for row in result.requirements if row.required and row.id not in (ACTION, PROTECTED_FILES)]
        proved = sum(row.status == "proved" for row in required)
        share, description = (
            100 * proved / max(len(required), 1),
            f"{proved} of {len(required)} required requirements proved",
        )
        with contextlib.suppress(httpx.HTTPError):  # not worth a beat
            if self._id is None:
                self._id = create_progress_artifact(share, description=description, _sync=True)  # type: ignore[call-arg,assignment]
            elif share != self._share:
                update_progress_artifact(self._id, share, description=description, _sync=True)  # type: ignore[call-arg]
            self._share = share


def _publish_findings(context: Context, stage: str, cursor: Cursor, audit: Audit) -> None:
    folder.write_reports(context.file, cursor.result(), audit, cursor.beats, with_cursor=True)
    files.write_whole(context.file.reports / STATE_KEY, context.store.key)
    shown = audit.public(context.file.goal) if context.store.may_be_agent else audit
    rows = [row for row in shown.open if (row.id, row.status) != (EXAMINATION, "missing")] or shown.open
    found = text.listing([f"{row.id} {row.status} ({text.head(row.evidence, 120)})" for row in rows], 3)
    say(f"{stage} · {found or 'all proved'}")


def _has_own_id(file: GoalFile) -> bool:
    if file.goal.id != file.path.stem:
        return True
    try:
        return document.read(file.path, lambda data: "id" in data)
    except UsageError:  # an agent has broken or deleted the file
        return False


def title_of(store: Store) -> str:
    """Return the goal's name in Prefect. It includes the project where the id alone would not tell goals apart."""
    file, repo = store.file, text.without_credentials(store.site.repo)
    if repo:
        return f"{file.goal.id} · {repo.rstrip('/').rpartition('/')[2]}"
    if _has_own_id(file):
        return file.goal.id
    return f"{file.goal.id} · {text.printable((file.users_folder or file.root).name)}"


def artifact_key(kind: str, store: Store) -> str:
    """Return the key under which the UI groups a goal's artifacts of one kind."""
    name = store.file.goal.id if _has_own_id(store.file) else f"{title_of(store)} {store.key[:6]}"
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
        key=artifact_key(f"beat-{beat.number}", context.store),
        description=escaped(f"{heading(beat)} · {audit.verdict}"),
        data=as_markdown(beat, action, audit, patch),
        flow_run_id=flow_run.id,
    )
    context.store.api.client.create_artifact(artifact)


def publish_audit(store: Store, goal: Goal, result: Result, audit: Audit, beats: Sequence[Beat] = ()) -> None:
    key = artifact_key("audit", store)
    report = markdown.audit_report(goal, result, audit, beats)
    create_markdown_artifact(report, key=key, description=f"{escaped(goal.id)}: {result.outcome}")


def publish_list(context: Context, result: Result, audit: Audit | None) -> None:
    """Report on a whole task list. `audit` is that of the last tree, if the list has come so far."""
    file, beats = context.store.file, context.store.cursor.beats
    report = markdown.list_report(file.goal, result, beats)
    if audit:
        folder.write_reports(context.file, result, audit, beats, with_cursor=True)
    folder.write_list_report(file, result, report)
    description = f"{escaped(file.goal.id)}: {result.outcome}"
    create_markdown_artifact(report, key=artifact_key("tasks", context.store), description=description)


def _labels(result: Result, repo: str | None) -> dict[str, str]:
    return {
        "prefect.resource.id": f"donewhen.goal.{result.goal}",
        "prefect.resource.name": result.goal,
        "goal": result.goal,
        "repo": text.without_credentials(repo or ""),
    }


def announce(result: Result, repo: str | None, event: str = "") -> None:
    payload = result.model_dump(include={"outcome", "reason", "iteration", "tokens", "cost_usd", "tree"})
    emit_event(f"donewhen.goal.{event or result.outcome}", _labels(result, repo), payload=payload)


def _proofs_of_the_loop(store: Store, ref: str | None) -> tuple[str, dict[str, dict[str, str | None]]]:
    """If the loop has proved the goal, return a digest of that proof, and when and where each row was proved."""
    goal, cursor, saves = store.file.goal, store.cursor, store.find("cursor-")
    # A worker proves its branch, not every ref. A drain's proof is of one snapshot.
    proves_the_same = (store.site.lasts or ref == f"donewhen/{goal.id}") and not goal.inbox
    if not (saves and proves_the_same and cursor.standing.outcome == "proved"):
        return "", {}
    at = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(time.time() - saves[-1].age))
    proved = [row.id for row in cursor.last_audit.requirements if row.status == "proved"]
    proof = {"last_proved_at": at, "last_proved_tree": cursor.last_audit.tree}
    return files.digest([cursor.last_audit.tree, cursor.beat_number]), {id: dict(proof) for id in proved}


def announce_regressions(store: Store, result: Result, repo: str | None, ref: str | None) -> Result:
    """Emit an event for each requirement that has stopped being proved.

    Return the result with a reason that says since when each is broken, and on which tree it was last proved.
    """
    prefix, now = store.name(f"statuses-{files.digest(ref, 8)}-"), text.now()
    last, parts = records.latest(store.api, prefix)
    before, proofs, notes = parts.get("statuses", {}), parts.get("proofs", {}), []
    loop, loops_proofs = _proofs_of_the_loop(store, ref)
    if loop != parts.get("loop", ""):  # the loop's proof is newer than the last audit
        before, proofs = before | dict.fromkeys(loops_proofs, "proved"), proofs | loops_proofs
    for row in result.requirements:
        if row.status == "proved":
            proofs[row.id] = {"last_proved_at": now, "last_proved_tree": result.tree}
        elif proof := proofs.get(row.id):
            since, tree = proof.setdefault("since", now), proof["last_proved_tree"][:10]
            at = proof["last_proved_at"]
            notes.append(f"{row.id} has been broken since {since}, and was last proved on the tree {tree} at {at}")
    told = result.but(reason="; ".join([result.reason, *notes[:5]]))
    statuses = {row.id: row.status for row in result.requirements}
    try:
        store.api.save(prefix, last, statuses=statuses, proofs=proofs, loop=loop)
    except BusyError:  # an audit that ran at the same time has announced them
        return told
    for row in result.requirements:
        if before.get(row.id) == "proved" and row.status != "proved":
            labels = _labels(result, repo) | {"requirement": row.id, "status": row.status}
            payload = {"evidence": row.evidence, **proofs.get(row.id, {})}
            emit_event("donewhen.requirement.regressed", labels, payload=payload)
    return told
