"""Plans how a goal's work is taken out of the workspace and put back, and changes the files accordingly."""

from collections.abc import Collection
from dataclasses import replace

from donewhen.errors import DonewhenError
from donewhen.state.history import History
from donewhen.state.loop.cursor import Cursor, Move
from donewhen.state.reader import Reader
from donewhen.system import text
from donewhen.workspace import history
from donewhen.workspace.merge import merged_with_markers
from donewhen.workspace.restoration import Restoration
from donewhen.workspace.workspace import Workspace


class OutOfReach(DonewhenError):
    """The work has changed something that git cannot put back, such as a submodule or an ignored file."""


def taken_out(
    workspace: Workspace,
    baseline: str,
    cursor: Cursor,
    ignored_files: Collection[str] = (),
    *,
    as_it_stands: bool = True,
) -> Cursor:
    """Return the cursor with its work in a commit, and with the move that takes that work out of the tree.

    What a person has since made of the work's files goes with it. Without `as_it_stands`, such files are left alone.
    """
    now = workspace.survey().whole
    changed = workspace.diff(baseline, now).keys()
    ignored_drift = [path for path, digest in cursor.drift.items() if digest and path not in changed]
    if as_it_stands and (stuck := [*history.submodules_changed(workspace, baseline, now), *ignored_drift]):
        raise OutOfReach(f"git cannot undo the change to {text.listing(sorted(stuck))}")
    whole = _reach_of(workspace)
    if as_it_stands:
        now = history.with_files(workspace, now, ignored_files)
        paths = _worked_on(workspace, baseline, cursor, ignored_files)
        aside = _commit_of(whole, baseline, now, paths)
    else:
        aside = last_kept(workspace, baseline, cursor).aside
        paths = _worked_on(workspace, baseline, cursor) - whole.diff(aside, now).keys()
    without = history.overlaid(whole, now, baseline, only=paths)
    return replace(cursor, aside=aside, move=Move(now, without), finished=None)


def last_kept(workspace: Workspace, baseline: str, cursor: Cursor) -> Cursor:
    """Return the cursor with its work in a commit, for a goal whose own workspace is gone."""
    last = cursor.finished.commit if cursor.finished else cursor.commit
    last = last if last and workspace.has(last) else baseline
    paths = _worked_on(workspace, baseline, cursor, cursor.finished.ignored_files if cursor.finished else ())
    return replace(cursor, aside=_commit_of(_reach_of(workspace), baseline, last, paths), move=None, finished=None)


def _reach_of(workspace: Workspace) -> Workspace:
    """Return all that the work may have changed: in a checkout or a clone, that is the whole repository."""
    return workspace.from_top() if workspace.owns_the_repository else workspace


def _worked_on(workspace: Workspace, baseline: str, cursor: Cursor, more: Collection[str] = ()) -> set[str]:
    """Return the paths that the goal's actions have changed, an action that was cut included."""
    whole = _reach_of(workspace)
    prefix = workspace.repository.prefix.removesuffix(whole.repository.prefix)
    paths = {prefix + path for path in (*cursor.drift, *more)}
    if cursor.commit and workspace.has(cursor.commit):
        paths |= history.changed_by_beats(whole, baseline, cursor.commit)
    pending = cursor.effort.pending
    if pending and workspace.has(pending.started_on) and workspace.has(pending.ended_on):
        paths |= whole.diff(pending.started_on, pending.ended_on).keys()
    return paths


def _commit_of(workspace: Workspace, baseline: str, tree: str, paths: Collection[str]) -> str:
    without = workspace.commit(history.overlaid(workspace, tree, baseline, only=paths), "Without the work", baseline)
    return workspace.commit(f"{tree}^{{tree}}", "Work that was put aside", without)


def brought_back(workspace: Workspace, baseline: str, cursor: Cursor) -> Cursor:
    """Return the cursor with the move that merges its work into the tree. A conflict is left for the agent."""
    now = workspace.survey().whole
    before = f"{cursor.aside}^"
    tree, conflicts = merged_with_markers(workspace, before, now, cursor.aside, ("newer work", "your work"))
    return replace(
        cursor,
        aside="",
        move=Move(now, tree),
        commit=workspace.commit(tree, "Earlier work, brought back", baseline),
        is_on_a_newer_tree=cursor.is_on_a_newer_tree or bool(workspace.diff(before, now)),
        conflicts=tuple(dict.fromkeys([*cursor.conflicts, *conflicts])),
    )


def carry_out(state: Reader, workspace: Workspace, move: Move) -> None:
    """Give each path that the move changes its new content. In the user's folder, the tree is kept first."""
    now = workspace.survey().whole
    workspace = _reach_of(workspace)
    changes = dict(workspace.diff(move.source, move.target))
    restoration = Restoration(workspace, now, history.overlaid(workspace, now, move.target, only=changes))
    if restoration.paths:
        if state.site.is_users_folder:
            History(state, workspace).keep(restoration)
        restoration.carry_out()
    for path in workspace.ignored({path for path, how in changes.items() if how == "D"}):
        if workspace.read(None, path) == workspace.read(move.source, path):
            (workspace.root / path).unlink()
