"""Judges a tree: the audit, with each requirement's gate as a task run, and the decision that follows it."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from donewhen.agents.action import Action
from donewhen.agents.base import Usage
from donewhen.goal import task_goals
from donewhen.proof.audit import audit
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.examination import Examination
from donewhen.proof.options import AuditOptions
from donewhen.proof.rows import Audit, Row
from donewhen.report import folder
from donewhen.state.loop import decide
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.state.loop.evidence import absorb
from donewhen.state.prefect.store import Store
from donewhen.system.observer import observer
from donewhen.tasks.context import Context
from donewhen.tasks.step import Step, warn
from donewhen.workspace import history
from donewhen.workspace.git import GitError
from donewhen.workspace.originals import Originals

BIG_FILE = 40_000_000

_gate = Step[Row]("gate", lambda row: (row.status.title(), row.evidence, row.status == "proved"))
_decide = Step[Decision]("decide", lambda d: ("Retry" if d.outcome == "running" else d.outcome.title(), d.reason, True))


def _announce(store: Store, stage: str, step: str) -> None:
    store.claim.activity = f"{stage} · {step}"
    observer().show(store.claim.activity)


def gate(store: Store, stage: str, name: str, judge: Callable[[], Row]) -> Row:
    _announce(store, stage, f"checking {name}")
    return _gate(f"{stage} · gate · {name}", judge)


def circumstances(context: Context, cursor: Cursor, stage: str) -> AuditOptions:
    last = cursor.effort.pending or cursor.effort.action
    wrote = last.wrote if last else ()

    def save(examination: Examination, spent: Usage) -> None:
        context.store.save(cursor.examined(examination, spent))  # so that the examiner is not paid again after a crash

    return AuditOptions(
        context.environment(cursor),
        context.store.signature,
        functools.partial(gate, context.store, stage),
        announce=functools.partial(_announce, context.store, stage),
        failed_on=cursor.effort.failed_on,
        written=wrote if context.snapshot else None,
        logs=folder.made(context.file, "beats", str(cursor.beat_number)) if cursor.in_a_beat else None,
        opinions=cursor.opinions,
        allowance=cursor.allowance,
        examination=cursor.examination.raising(last.disputes if last and cursor.in_a_beat else ()),
        on_examined=save,
        has_acted_well=not (last and last.failure),
        no_test=(last and last.no_test) or "",
    )


def stage_of(cursor: Cursor) -> str:
    return cursor.beat_name if cursor.in_a_beat else "start"


def judge(context: Context, cursor: Cursor, stage: str, report: Audit | None = None) -> tuple[Cursor, Audit]:
    """Audit the tree, unless `report` has. Then keep it, fold the audit into the cursor, and decide."""
    file = task_goals.without_its_test(context.file) if context.no_test(cursor) else context.file
    report = report or audit(file, context.workspace, context.baseline, circumstances(context, cursor, stage))
    if file.goal.examiner and not report.open:
        folder.write_examination(context.file, {context.task.id if context.task else "": report.examination})
    store = context.store
    read_mail = functools.partial(store.mailbox.read, store.claim.name, saved=store.cursor.requests.heard)
    with ThreadPoolExecutor(1) as aside:  # the server answers while git keeps the beat
        mail = aside.submit(contextvars.copy_context().run, read_mail)
        changed = _changed_files(context, cursor, report)
        warn_of_big_files(context, changed)
        if cursor.in_a_beat and cursor.effort.pending:
            cursor = replace(cursor, commit=_keep_beat(context, cursor, cursor.effort.pending, report))
    cursor, report = absorb(cursor, report, file.goal, changed, context.task.id if context.task else "")
    guidance, must_stop = mail.result()
    cursor = cursor.told(guidance)
    decision = _decide(f"{stage} · decide", functools.partial(decide.decide, cursor, report, must_stop=must_stop))
    return cursor.decided(decision), report


def keep_baseline(context: Context, baseline: Baseline) -> None:
    workspace = context.workspace
    is_the_first = not workspace.git.resolve(f"{context.store.refs}/start")
    names = ["baseline", "start"] if context.file.goal.tasks and is_the_first else ["baseline"]
    keep(context, dict.fromkeys(names, baseline.commit))
    if context.site.lasts:
        since = workspace.diff(baseline.commit, workspace.survey().whole)
        Originals(workspace).remember(baseline.commit, set(workspace.files(baseline.commit)) - since.keys())


def keep(context: Context, commits: Mapping[str, str], tip: str | None = None) -> None:
    """Keep commits under the goal's refs, where they outlast the run. `tip` is what the work has come to."""
    refs = {f"{context.store.refs}/{name}": commit for name, commit in commits.items()}
    context.workspace.set_refs(refs)
    if not context.site.lasts:
        context.store.claim.confirm()
    context.site.keep(refs, tip)


def _keep_beat(context: Context, cursor: Cursor, action: Action, audit: Audit) -> str:
    """Keep the tree after a beat as a commit. Returns the commit that holds the audited tree."""
    workspace, baseline = context.workspace, context.baseline.commit
    parent, after = cursor.commit or baseline, _tree_after(context, action, audit)
    message = f"{context.file.goal.id}: beat {cursor.beat_number}"
    commit = history.commit_beat(workspace, parent, action.started_on, after, message)
    commits = {"baseline": baseline, f"beat-{cursor.beat_number}": commit}
    if after != audit.tree.whole:
        commit = commits["audited"] = workspace.commit(audit.tree.whole, "Changes after the beat", commit)
    if context.site.lasts:
        Originals(workspace).remember(commit, audit.diff.keys())
    keep(context, commits, commit)
    return commit


def _tree_after(context: Context, action: Action, audit: Audit) -> str:
    return action.ended_on if action.ended_on and context.workspace.has(action.ended_on) else audit.tree.whole


def _changed_files(context: Context, cursor: Cursor, audit: Audit) -> list[str]:
    action = cursor.effort.pending
    if action and action.started_on:
        with contextlib.suppress(GitError):  # the agent may have pruned the tree that it started on
            return sorted(context.workspace.diff(action.started_on, _tree_after(context, action, audit)))
    return []


def hash_protected_changes(context: Context) -> dict[str, str | None]:
    """Hash the changed protected files and the added tests, without running an audit."""
    tree = context.workspace.survey()
    return context.baseline.changed_digests(context.workspace, tree)


def warn_of_big_files(context: Context, changed: Iterable[str]) -> None:
    for path in changed:
        with contextlib.suppress(OSError):
            if (size := (context.file.root / path).lstat().st_size) > BIG_FILE:
                warn(f"{path} is {size // 10**6} MB, and each version of it is kept in git. If it is output, ignore it")


def blame_the_session(context: Context, cursor: Cursor) -> Cursor:
    """Count all that changed while a session held the goal as its agent's work, whether or not a beat has seen it."""
    if context.store.baseline and context.store.is_held:
        return replace(cursor, drift=hash_protected_changes(context))
    return cursor
