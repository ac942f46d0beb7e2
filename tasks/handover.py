"""Changes the files between two tasks of a list. Each step is safe to take again after a crash."""

from dataclasses import replace

from donewhen.goal import task_goals
from donewhen.proof.baseline.baseline import Baseline
from donewhen.state.history import History
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import Cursor, Handover
from donewhen.state.sites.base import Work
from donewhen.system import text
from donewhen.tasks import judge
from donewhen.tasks.context import Context
from donewhen.tasks.step import say, warn
from donewhen.workspace import history
from donewhen.workspace.merge import Conflict, merged
from donewhen.workspace.restoration import Restoration


def keep_stopped_work(context: Context, cursor: Cursor) -> str | None:
    """Commit what the task at hand has changed. Returns None if that cannot all be taken out of the tree again."""
    workspace, standing = context.workspace, checklist.of(cursor)
    beats = History(context.store, workspace).beats(since=standing.began_at)
    paths = {path for beat in beats for path in beat.files}
    if earlier := standing.records[standing.current].work:
        paths.update(workspace.diff(f"{earlier}^", earlier))
    now, baseline = workspace.survey().whole, context.baseline.commit
    out_of_reach = (cursor.drift.keys() - workspace.diff(baseline, now).keys()) | {
        *history.submodules_changed(workspace, baseline, now)
    }
    if out_of_reach:
        warn(f"no other task is begun, since git cannot undo the change to {text.listing(sorted(out_of_reach))}")
        return None
    without = history.overlaid(workspace, now, baseline, only=paths | cursor.drift.keys())
    work = workspace.commit(now, "A stopped task's work", workspace.commit(without, "Without that work", baseline))
    judge.keep(context, {f"task-{standing.current}": work})
    return work


def finish(context: Context, cursor: Cursor, handover: Handover) -> tuple[Cursor, Baseline]:
    """Tick and ship a task that is done, or put a stopped one's work aside. Returns the baseline for what follows."""
    file, workspace = task_goals.for_the_list(context.store.file), context.workspace
    if handover.put_aside:
        _apply(context, handover.put_aside, f"{handover.put_aside}^")
    task_goals.tick(file, checklist.of(cursor).having("proved"))
    tree = workspace.survey()
    if handover.message:
        context.store.claim.confirm()
        work = Work(tree.whole, handover.message, handover.ignored_files, follows_on=True)
        cursor = replace(cursor, commit=context.site.ship(workspace, work, cursor.commit))
    baseline = Baseline.take(file, workspace, tree, context.baseline.protected.exempt)
    return replace(checklist.handed_over(cursor), drift={}), baseline


def bring_back(context: Context, cursor: Cursor, work: str) -> Cursor:
    """Put a stopped task's work into the tree again, on top of what later tasks have done."""
    try:
        _apply(context, f"{work}^", work)
        say("its earlier work is back in the tree")
    except Conflict as paths:
        warn(f"its earlier work conflicts with later work in {paths}, so it starts afresh. To see it: git show {work}")
    return replace(checklist.handed_over(cursor), drift=judge.hash_protected_changes(context))


def _apply(context: Context, old: str, new: str) -> None:
    """Make the change from one commit to another on the disk. The tree as it stands is kept first."""
    workspace = context.workspace
    now = workspace.survey().whole
    restoration = Restoration(workspace, now, merged(workspace, old, now, new))
    if restoration.paths:
        History(context.store, workspace).keep(restoration)
        restoration.carry_out()
