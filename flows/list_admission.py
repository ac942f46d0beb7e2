"""Readies a task list for a run: it recovers the tasks, has changes approved, and carries out what a person asks."""

from dataclasses import replace

from prefect.runtime import flow_run

from donewhen.errors import ApprovalError, UsageError
from donewhen.flows import baselines, joining, task_views, upgrade
from donewhen.flows.run import Run
from donewhen.flows.takeover import lift_stop, recover, take_consent, unless_carried_out
from donewhen.goal import task_file, task_goals
from donewhen.proof.rows import Audit
from donewhen.state import list_guard, moves
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import Decision, Move
from donewhen.state.request import Request
from donewhen.state.sites import task_checkout
from donewhen.state.sites.branch import OnBranch
from donewhen.system import text
from donewhen.tasks import admit, record
from donewhen.tasks.context import InList
from donewhen.tasks.step import say

_MAY_BE_MENDED = ("mend", "tool", "examiner", "time", "cost")


def for_the_last_tree(run: Run) -> Run:
    """Return the list's run with the goal that must hold once the finished tasks' work is together."""
    store = run.state
    done = {key: store.tasks[key] for key in checklist.done(store.checklist, store.tasks)}
    file = task_goals.for_the_last_tree(store.file, {task.id for task in done.values()})
    return replace(run, file=file, in_list=InList(examinations=checklist.by_id(store.examinations, done)))


def admit_list(run: Run, request: Request) -> Audit | None:
    """Bring the list's state up to date, or raise if an approval is lacking. Returns a new baseline's audit."""
    store = run.state
    if not store.baseline:
        return _approve_new(run, request)
    recover_list(run)
    _follow_the_branch(run)
    run.site.take_users_edits()
    request = unless_carried_out(store.cursor, request)
    named = store.key_of(request.task) if request.task else ""
    if request.answered:
        with task_views.view_of(run, request.consent_for) as view:
            take_consent(view, request)
    now = task_file.read_tasks(store.file)
    proved = [*store.checklist.keys_at("proved"), *store.signed_tasks()]
    gone = store.tasks_that_are_gone(run.workspace, run.workspace.survey().whole)
    is_approving = admit.admit(_at_hand(run), request, task_file.differences(store.tasks, now, proved))
    if is_approving:
        if store.cursor.contract.meaning != store.file.goal.meaning:
            run.site.set_up(run.workspace)
        store.set_tasks(task_file.to_approve(store.tasks, now, proved))
        store.cursor = store.cursor.approve(store.file.goal)
    _reopen(run, gone)
    _take_the_tree(run, is_approving=is_approving, has_lost_work=bool(gone))
    if request.resume or is_approving:
        _lift_stops(run, request, named)
    _update_records(run)
    return None


def _approve_new(run: Run, request: Request) -> Audit:
    """Create the list's state. Its baseline is that of the first task's goal, so a hopeless goal leaves no state."""
    store = run.state
    run.site.take_users_edits()
    tasks = task_file.read_tasks(store.file)  # a list that cannot be read is refused before anything is asked
    admit.admit(run, request)
    run.site.set_up(run.workspace)
    store.set_tasks(tasks)
    cursor = store.cursor.approve(store.file.goal)
    if request.resume:
        cursor = lift_stop(cursor, request)
    first = for_the_last_tree(run)
    for key in checklist.ready(store.checklist, tasks)[:1]:
        first = replace(
            run, file=task_goals.for_a_task(store.file, key, tasks[key], ()), in_list=InList(task=tasks[key])
        )
    baseline, audit = baselines.take(first, cursor)
    record.keep(run, {"tip": baseline.commit})
    run.save_baseline(cursor.with_checklist(tip=baseline.commit), baseline)
    return audit


def recover_list(run: Run) -> None:
    """Finish whatever the last runner was doing in the list's own workspace."""
    upgrade.split_the_shared_cursor(run)
    if key := run.state.checklist.occupant:
        recover(joining.task_run(run, key))
        if not run.site.lasts:
            joining.vacate(run, as_it_stands=False)
    list_guard.release(run.state.of_task(key) if key else run.state, run.workspace)
    run.finish_move()
    joining.finish_joining(run)
    for key in task_checkout.keys(run.site):
        if run.state.checklist.record(key).stage in ("proved", "unsigned"):
            joining.close_checkout(run, key, keeps_the_work=False)


def _follow_the_branch(run: Run) -> None:
    """If a person has moved the goal's branch, make the workspace hold what they left there."""
    site = run.site
    if isinstance(site, OnBranch) and (shipped := site.branches.shipped) and (moved := site.branches.moved_to()):
        joining.vacate(run)
        moves.carry_out(run.state, run.workspace, Move(shipped, moved))
        site.branches.adopt(moved)


def _at_hand(run: Run) -> Run:
    """Return the run whose baseline the workspace is to be held against."""
    if key := run.state.checklist.occupant:
        task = joining.task_run(run, key)
        if task.state.baseline and not task.state.cursor.aside:
            return task
    return for_the_last_tree(run)


def _reopen(run: Run, gone: list[str]) -> None:
    """Open the finished tasks again whose work is gone, or that ask something else now. Signed ones become proved."""
    store = run.state
    outdated = checklist.outdated(store.checklist, store.tasks)
    again = [key for key in store.tasks if key in gone or key in outdated]
    progress = checklist.reopen(checklist.sign(store.checklist, store.signed_tasks()), again)
    store.cursor = replace(store.cursor, checklist=progress)
    joining.set_ticks(run)  # before the save, or a crash could leave our tick to be taken for a person's
    for key in again:
        why = "its work is no longer there" if key in gone else "it asks something else now"
        say(f"task {store.tasks[key].id} is open again, since {why}")
        store.forget_task(key)
    if not store.examinations.keys().isdisjoint(again):
        store.set_examinations({key: each for key, each in store.examinations.items() if key not in again})


def _take_the_tree(run: Run, *, is_approving: bool, has_lost_work: bool) -> None:
    """Take what a person has changed since the last run into the baseline that the next audit will use."""
    store = run.state
    unfinished = checklist.waits_for(store.checklist, store.tasks)
    occupant = store.checklist.occupant
    if occupant and (has_lost_work or occupant not in unfinished or unfinished[occupant] != _red_before(run, occupant)):
        joining.vacate(run, as_it_stands=not has_lost_work)
    elif occupant:
        task = _at_hand(run)
        if is_approving and task.state.task_key:
            baselines.amend(task, task.state.cursor.inherit(store.cursor.contract))
        return
    if not (unfinished or occupant):
        if is_approving:
            baselines.amend(for_the_last_tree(run), store.cursor)
        return
    if not occupant and (paths := admit.agents_work(run, run.baseline, store.cursor)):
        raise ApprovalError(
            f"an action on the last tree changed {text.listing(paths)}. Undo that, or accept it", "accept"
        )
    if is_approving or occupant or run.workspace.diff(store.checklist.tip, run.workspace.survey().whole):
        joining.take_the_tip(run, store.cursor)


def _red_before(run: Run, key: str) -> list[str]:
    return checklist.red_before(run.state.checklist, run.state.tasks, key)


def _lift_stops(run: Run, request: Request, named: str) -> None:
    """Lift the stop of the one task that is named, or of all. Guidance that finds no task waits for the next."""
    store = run.state
    begun = [key for key in store.checklist.keys_at("open", "stopped") if key in store.tasks]
    if named and named not in begun:
        status = checklist.statuses(store.checklist, store.tasks)[named]
        raise UsageError(f"task {request.task} has no stop to lift, since it is {status}")
    tasks = [task for task in map(store.of_task, [named] if named else begun) if task.baseline]
    for task in tasks:
        if flow_run.id not in task.cursor.requests.flow_runs or request.answered:
            task.save(lift_stop(task.cursor, request))
    for_the_list = Request() if named else replace(request, guidance="" if tasks else request.guidance)
    run.save(lift_stop(store.cursor, for_the_list))


def _update_records(run: Run) -> None:
    """Note how each unfinished task stands. One that an audit alone may set going again counts as open."""
    store = run.state
    progress = store.checklist
    heirs = checklist.heirs(progress, store.tasks)
    for key in progress.keys_at("open", "stopped", "red"):
        task = store.of_task(key)
        if key in heirs or not task.baseline:
            continue
        found = checklist.unfinished_record(task.cursor)
        cause = found.decision.cause
        is_signed = cause == "signoff" and bool(task.find("signoff-"))
        if is_signed or cause in _MAY_BE_MENDED or (key == progress.occupant and cause != "agent"):
            found = replace(found, stage="open", decision=Decision())
        elif found.stage == "stopped":
            task.renew(task.cursor)
        lost_seconds = max(found.seconds - progress.record(key).seconds, 0)  # in which the last runner saved nothing
        progress = replace(progress.with_record(key, found), seconds=progress.seconds + lost_seconds)
    cursor = replace(store.cursor, checklist=replace(progress, shown=""))
    is_its_own_stop = not checklist.waits_for(progress, store.tasks) and not store.checklist.shown
    run.save(cursor if is_its_own_stop and cursor.decision.outcome != "proved" else cursor.with_decision(Decision()))
