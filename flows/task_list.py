"""A task list: it starts each task that is ready, takes in what comes of it, and then proves the last tree."""

from dataclasses import replace

from donewhen.flows import joining, merging
from donewhen.flows.jobs import Jobs
from donewhen.flows.lifecycle import cause_of
from donewhen.flows.list_admission import admit_list, for_the_last_tree
from donewhen.flows.loop import pursue
from donewhen.flows.run import Run
from donewhen.flows.task_runs import Job
from donewhen.proof.rows import Audit
from donewhen.state import list_guard
from donewhen.state.history import beats_of_the_list
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import Cursor, Decision, TaskRecord
from donewhen.state.moves import OutOfReach
from donewhen.state.request import Request
from donewhen.state.sites.base import Work
from donewhen.system import text
from donewhen.tasks import publish
from donewhen.tasks.step import warn


def work_through(run: Run, request: Request) -> None:
    """Work on the list until every task is done, or none can go on."""
    proof = admit_list(run, request)
    with Jobs(run, request.jobs, proof) as jobs:
        while True:
            if not _must_halt(run):
                _start_ready_tasks(run, jobs)
            if not (job := jobs.next_ended()):
                break
            _take_in(run, jobs, job)
    if stop := checklist.stop_short(run.state.cursor, run.state.tasks):
        _end_unfinished(run, stop)
    else:
        _prove_the_last_tree(run, request)
    publish.publish_list(run, run.state.result(), beats_of_the_list(run.state))


def _must_halt(run: Run) -> bool:
    return bool(checklist.halt(run.state.cursor, run.state.tasks)) or run.read_mail()[1]


def _start_ready_tasks(run: Run, jobs: Jobs) -> None:
    try:
        jobs.start(checklist.ready(run.state.checklist, run.state.tasks))
    except OutOfReach as error:
        warn(f"no other task is begun, since {error}")


def _take_in(run: Run, jobs: Jobs, job: Job) -> None:
    """Note how a task has ended. Finished work joins the list's, once it is proved on the list's tip."""
    store = run.state
    key = job.order.key
    task = store.of_task(key).cursor
    stage = checklist.stage_after(task.decision) if task.finished else checklist.unfinished_record(task).stage
    if job.error:
        failed = Decision("error", cause_of(job.error))
        warn(f"task {store.tasks[key].id} could not go on: {failed.reason}")
        _note(run, key, replace(checklist.record_of(task, "stopped"), decision=failed))
    elif stage in ("proved", "unsigned"):
        if key != store.checklist.occupant and task.began_on != store.checklist.tip:
            return _take_in(run, jobs, jobs.audit_on_the_tip(key))
        _clear_guidance(run)
        joining.join(run, key, task)
        jobs.clear_away(job, has_joined=True)
    elif stage == "open" or task.decision.cause in checklist.left_to_spend(store.cursor).keys() - _run_out(run):
        _note(run, key, checklist.record_of(task, "open"))  # it has a merge to settle, or has used up only its share
    else:
        if stage == "red":
            joining.vacate(run)
        _note(run, key, checklist.record_of(task, stage))
        jobs.clear_away(job, has_joined=False)
    done = [
        status for status in checklist.statuses(store.checklist, store.tasks).values() if status in ("proved", "ticked")
    ]
    return publish.show_progress(len(done), len(store.tasks), "tasks")


def _run_out(run: Run) -> set[str]:
    return {name for name, left in checklist.left_to_spend(run.state.cursor).items() if left <= 0}


def _note(run: Run, key: str, record: TaskRecord) -> None:
    _clear_guidance(run)
    run.save(replace(run.state.cursor, checklist=run.state.checklist.with_record(key, record)))


def _clear_guidance(run: Run) -> None:
    """Drop the guidance that was waiting for the next task, since a task has now heard it."""
    cursor = run.state.cursor
    run.state.cursor = replace(cursor, requests=replace(cursor.requests, guidance=(), guided=False))


def _end_unfinished(run: Run, stop: Decision) -> None:
    """End as the first stopped task did, with its last audit as the list's."""
    store = run.state
    cursor = store.cursor
    stopped = [key for key, status in checklist.statuses(store.checklist, store.tasks).items() if status == "stopped"]
    if checklist.ready(store.checklist, store.tasks) and not checklist.halt(cursor, store.tasks) and run.read_mail()[1]:
        stop = Decision("interrupted", "a person asked it to stop")
    elif stopped:
        cursor = replace(cursor, last_audit=store.of_task(stopped[0]).cursor.last_audit).with_checklist(
            shown=stopped[0]
        )
    run.save(cursor.with_decision(stop))
    if store.checklist.occupant in store.tasks and not run.site.is_users_folder:
        message = text.safe(f"Unproved: {store.tasks[store.checklist.occupant].title}")
        work = Work(run.workspace.survey().whole, message, joining.shipped_ignored_files(run), follows_on=True)
        run.site.shelve(run.workspace, work)


def _prove_the_last_tree(run: Run, request: Request) -> Cursor:
    """Run the ordinary loop on what must hold for all the tasks together. An agent mends it, if it does not."""
    store = run.state

    def when_all_holds(audit: Audit) -> Decision:
        if gone := [key for key in store.tasks_that_are_gone(run.workspace, audit.tree.whole) if key in store.tasks]:
            ids = text.listing([store.tasks[key].id for key in gone])
            return Decision("escalated", f"the checks pass, but the work of task {ids} is no longer there", "audit")
        return checklist.after_the_last_tree(store.checklist, store.tasks)

    last = for_the_last_tree(run)
    last = replace(last, in_list=replace(last.in_list, when_all_holds=when_all_holds))
    cursor = store.cursor
    if cursor.decision.cause == "audit":
        cursor = cursor.with_decision(Decision())
    cursor = merging.with_the_users_branch(last, cursor.with_share(checklist.left_to_spend(cursor)), request)
    with list_guard.watching(store, run.workspace):
        list_guard.keep(store)
        return pursue(last, cursor)[0]
