"""Records what an audit has found: the tree as a commit, and the evidence in the cursor."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from donewhen.agents.action import Action
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.rows import Audit
from donewhen.state.loop import tests_first
from donewhen.state.loop.cursor import Cursor
from donewhen.state.loop.evidence import absorb
from donewhen.tasks.context import Context
from donewhen.tasks.step import warn
from donewhen.workspace import history
from donewhen.workspace.git import GitError
from donewhen.workspace.originals import Originals

BIG_FILE = 40_000_000


def record(context: Context, cursor: Cursor, audit: Audit) -> tuple[Cursor, Audit]:
    """Keep the tree after a beat, and fold the audit into the cursor. The audit comes back with the row `action`."""
    changed = _changed_files(context, cursor, audit)
    warn_of_big_files(context, changed)
    if cursor.in_a_beat and (action := cursor.effort.pending):
        cursor = replace(cursor, commit=_keep_beat(context, cursor, action, audit))
        if action.tests_first and not action.failure and (fault := fault_in_red_tests(context, audit)):
            cursor = cursor.finish_action(replace(action, tests_first=None, message=f"{action.message} ({fault})"))
            warn(fault)
    return absorb(cursor, audit, context.file.goal, changed, context.task.id if context.task else "")


def fault_in_red_tests(context: Context, audit: Audit) -> str | None:
    """Say why the work cannot end with `TESTS FIRST`, or return None if it can."""
    fault = tests_first.fault(audit, context.baseline) if context.in_list.may_end_red else "no task waits for its tests"
    return fault and f"TESTS FIRST does not count, since {fault}"


def keep(context: Context, commits: Mapping[str, str], tip: str | None = None) -> None:
    """Keep commits under the goal's refs, where they outlast the run. `tip` is what the work has come to."""
    refs = {f"{context.state.refs}/{name}": commit for name, commit in commits.items()}
    context.workspace.set_refs(refs)
    if not context.site.lasts:
        context.claim.confirm()
    context.site.keep(refs, None if context.state.task_key else tip)  # only its list puts a task's work on the branch


def keep_baseline(context: Context, baseline: Baseline) -> None:
    workspace = context.workspace
    is_a_lists_first = context.state.cursor.checklist and not workspace.git.resolve(f"{context.state.refs}/start")
    keep(context, dict.fromkeys(["baseline", "start"] if is_a_lists_first else ["baseline"], baseline.commit))
    if context.site.lasts:
        since = workspace.diff(baseline.commit, workspace.survey().whole)
        Originals(workspace).remember(baseline.commit, set(workspace.files(baseline.commit)) - since.keys())


def _keep_beat(context: Context, cursor: Cursor, action: Action, audit: Audit) -> str:
    """Keep the tree after a beat as a commit. Returns the commit that holds the audited tree."""
    workspace = context.workspace
    baseline = context.baseline.commit
    after = _tree_after(context, action, audit)
    message = f"{context.file.goal.id}: beat {cursor.beat_number}"
    commit = history.commit_beat(workspace, cursor.commit or baseline, action.started_on, after, message)
    commits = {"baseline": baseline, f"beat-{cursor.beat_number}": commit}
    if after != audit.tree.whole:
        commit = commits["audited"] = workspace.commit(audit.tree.whole, history.AFTER_THE_BEAT, commit)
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


def with_protected_changes(context: Context, cursor: Cursor) -> Cursor:
    """Count the changed protected files and the added tests as the agent's work, without running an audit."""
    return replace(cursor, drift=context.baseline.changed_digests(context.workspace, context.workspace.survey()))


def warn_of_big_files(context: Context, changed: Iterable[str]) -> None:
    for path in changed:
        with contextlib.suppress(OSError):
            if (size := (context.file.root / path).lstat().st_size) > BIG_FILE:
                warn(f"{path} is {size // 10**6} MB, and each version of it is kept in git. If it is output, ignore it")
