"""Changes a list's own workspace between tasks: finished work joins it, and unfinished work leaves it.

Each change is saved before it is made, so that the next run can finish it after a crash.
"""

import shlex
from dataclasses import replace

from donewhen.flows import baselines
from donewhen.flows.run import Run
from donewhen.flows.takeover import recover
from donewhen.flows.task import red_paths, run_of
from donewhen.goal import task_file
from donewhen.proof.baseline.baseline import Baseline
from donewhen.state import moves
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import Cursor, Move
from donewhen.state.sites import task_checkout
from donewhen.state.sites.base import Work
from donewhen.system import files
from donewhen.tasks import record
from donewhen.tasks.ship import ship
from donewhen.tasks.step import say
from donewhen.workspace import history


def task_run(run: Run, key: str) -> Run:
    """Return a run on one task's state, in the list's own workspace and under the list's claim."""
    return replace(run_of(run.state.of_task(key), run.workspace, runner=run.claim.name), claim=run.claim)


def join(run: Run, key: str, task: Cursor) -> None:
    """Record a task as finished, and then bring its work here, tick it and commit it."""
    store = run.state
    finished = task.finished
    assert finished
    joined = [key, *checklist.red_before(store.checklist, store.tasks, key)]
    outcome = checklist.record_of(task, checklist.stage_after(task.decision))
    progress = checklist.finish(store.checklist, store.tasks, key, outcome)
    if finished.examinations:
        store.set_examinations(store.examinations | finished.examinations)
    progress = replace(
        progress,
        occupant="",
        joining=replace(finished, examinations={}),
        ignored_files=tuple(dict.fromkeys([*progress.ignored_files, *finished.ignored_files])),
    )
    run.save(replace(store.cursor, checklist=progress))
    finish_joining(run)
    for each in joined:
        run.workspace.git("update-ref", "-d", f"{store.refs}/tasks/{each}/aside")
        say(f"task {store.tasks[each].id} · {outcome.stage}")


def finish_joining(run: Run) -> None:
    finished = run.state.checklist.joining
    if not finished:
        return
    if not run.site.is_users_folder:  # where the task has worked right here, this changes nothing
        moves.carry_out(run.state, run.workspace, Move(f"{finished.commit}^", finished.commit))
    set_ticks(run)
    cursor = run.state.cursor
    if not run.site.is_users_folder:
        work = Work(run.workspace.survey().whole, finished.message, shipped_ignored_files(run), follows_on=True)
        cursor = replace(cursor, commit=ship(run, work, cursor.commit))
    # In the user's folder the tree may have changed since the proof, and the next run must see that.
    proved = run.workspace.commit(finished.tree, "The proved tree", None) if run.site.is_users_folder else None
    take_the_tip(run, cursor.with_checklist(joining=None), proved)


def shipped_ignored_files(run: Run) -> tuple[str, ...]:
    return tuple(path for path in run.state.checklist.ignored_files if (run.file.root / path).is_file())


def set_ticks(run: Run) -> None:
    """Tick the proved tasks in the list's file, and no others."""
    task_file.set_ticks(run.state.file, run.state.tasks, checklist.ticks(run.state.checklist, run.state.tasks))


def take_the_tip(run: Run, cursor: Cursor, tip: str | None = None) -> None:
    """Save the workspace, which holds no unfinished work, as the list's baseline and as what tasks build on."""
    assert run.state.baseline
    baseline = Baseline.take(run.state.file, run.workspace, run.workspace.survey(), run.state.baseline.protected.exempt)
    record.keep(run, {"tip": tip or baseline.commit})
    cursor = replace(cursor, drift={}, commit=None if run.site.lasts else cursor.commit)
    run.save_baseline(cursor.with_checklist(tip=tip or baseline.commit, conflicted={}), baseline)


def vacate(run: Run, *, as_it_stands: bool = True) -> None:
    """Put aside the work of the task that occupies the list's workspace. Raises OutOfReach if git cannot."""
    key = run.state.checklist.occupant
    if not key:
        return
    task = task_run(run, key)
    recover(task)
    if task.state.baseline and not task.state.cursor.aside:
        aside = baselines.put_aside(task, as_it_stands=as_it_stands).aside
        _say_what_is_aside(task, aside)
    move = None
    if paths := red_paths(task):
        now = run.workspace.survey().whole
        move = Move(now, history.overlaid(run.workspace, now, run.state.checklist.tip, only=paths))
    run.save(replace(run.state.cursor, move=move).with_checklist(occupant=""))
    run.finish_move()


def _say_what_is_aside(task: Run, aside: str) -> None:
    paths = sorted(task.workspace.diff(f"{aside}^", aside))
    if paths and task.site.is_users_folder and task.state.cursor.decision.cause != "red":
        option = f"--task {shlex.quote(task.task.id)}" if task.task else ""
        way_back = f"`donewhen diff {option}` shows them, and `donewhen resume {option}` brings them back"
        if not task.task:  # it has left the list
            way_back = f"`git cherry-pick --no-commit {aside}` brings them back"
        say(f"these files are put aside: {', '.join(paths)}. {way_back}")


def note_as_aside(run: Run, key: str) -> None:
    """See that a task whose own workspace is gone has its work in a commit, from which it can go on."""
    task = task_run(run, key)
    cursor = task.state.cursor
    if task.state.baseline and not cursor.aside:
        cursor = moves.last_kept(run.workspace, task.state.baseline.commit, cursor)
        record.keep(task, {"aside": cursor.aside})
        task.save(cursor)


def close_checkout(run: Run, key: str, *, keeps_the_work: bool = True) -> None:
    """Remove a task's own checkout, if it has one. Its work is kept as a commit first, unless that has joined."""
    if site := task_checkout.of(run.site, key):
        store = run.state.of_task(key, site)
        if keeps_the_work and store.baseline:
            with store.workspace() as workspace:
                own = replace(run_of(store, workspace), claim=run.claim)
                recover(own)
                if not store.cursor.aside:
                    baselines.put_aside(own)
        files.remove(store.home)
    task_checkout.remove(run.site, key)
