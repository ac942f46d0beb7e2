"""A task list: the loop once for each task, with a tick and a commit between one and the next."""

import contextlib
from dataclasses import replace
from typing import Any

from prefect import flow

from donewhen.errors import UsageError
from donewhen.flows.beats import approve, beats, save_baseline, take_baseline
from donewhen.flows.lifecycle import FAULTS, failure, named_state
from donewhen.flows.takeover import take_request
from donewhen.goal import task_goals
from donewhen.proof.rows import Audit
from donewhen.report import commit_message
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import STOPS, Cursor, Decision, Handover
from donewhen.state.sites.base import Work
from donewhen.system import text
from donewhen.tasks import admit, deliver, handover, judge, publish
from donewhen.tasks.admit import Request
from donewhen.tasks.context import Context
from donewhen.tasks.step import say


def work_through(context: Context, request: Request) -> None:
    store = context.store
    _finish_handover(context, store.cursor)
    cursor = _admit(context, request)
    if checklist.statuses(cursor, store.tasks).get(checklist.of(cursor).current) in ("open", "stopped"):
        cursor = _run_task(context, cursor)
    while _may_go_on(cursor):
        signed, key = _signed_task(context, cursor), checklist.next_task(cursor, store.tasks)
        current = checklist.of(cursor).current
        is_stuck = checklist.statuses(cursor, store.tasks).get(current) == "stopped"
        if current and (signed or key or not is_stuck):  # a person may also have ticked or removed it
            work = handover.keep_stopped_work(context, cursor)
            if not work:
                break
            cursor = _finish_handover(context, store.save(checklist.left(cursor, Handover(put_aside=work))))
        elif signed:
            message = commit_message.subject(f"Sign off: {store.tasks[signed].title}")
            cursor = _finish_handover(context, store.save(checklist.signed(cursor, signed, message)))
        elif key:
            cursor = _run_task(context, checklist.begun(cursor, key), is_new=True)
        else:
            break
    _end(context, cursor)


def _admit(context: Context, request: Request) -> Cursor:
    """See that a person has approved the goal and its list. The tasks are read only then."""
    store, path = context.store, task_goals.list_path(context.store.file)
    is_the_agents = bool(store.baseline) and path in admit.agents_work(context, context.baseline, store.cursor)
    if not store.baseline:
        task_goals.read_tasks(store.file)  # a list that cannot be read is refused before anything is asked
    elif not is_the_agents:
        with contextlib.suppress(UsageError):  # a person's version of the list may lack the ticks
            task_goals.tick(store.file, checklist.of(store.cursor).having("proved"))
    cursor, approving = take_request(_for_the_task_at_hand(context, store.cursor), request)
    if request.resume or approving:
        cursor = checklist.reopened(cursor, text.safe(request.guidance).strip())
    cursor = checklist.under_way(cursor)
    if not approving:
        return store.save(cursor)
    if not is_the_agents:  # what an agent has done to the list is not taken in
        store.approve_tasks(task_goals.by_key(task_goals.read_tasks(store.file)))
    if not store.baseline and checklist.next_task(cursor, store.tasks):  # the first task's baseline creates the state
        context.site.set_up(context.workspace)
        return cursor
    return approve(_for_the_task_at_hand(context, cursor), cursor)[0]


def _for_the_task_at_hand(context: Context, cursor: Cursor) -> Context:
    store = context.store
    task, done = store.tasks.get(checklist.of(cursor).current), checklist.done_ids(cursor, store.tasks)
    if task is None:
        return replace(context, file=task_goals.for_the_last_tree(store.file, done))
    return replace(context, file=task_goals.for_a_task(store.file, task, done), task=task)


def _may_go_on(cursor: Cursor) -> bool:
    return cursor.decision.outcome != "interrupted" and cursor.decision.cause not in ("time", "cost")


def _signed_task(context: Context, cursor: Cursor) -> str | None:
    unsigned = [key for key, status in checklist.statuses(cursor, context.store.tasks).items() if status == "unsigned"]
    return next(filter(context.store.task_signature, unsigned), None)


def _run_task(context: Context, cursor: Cursor, *, is_new: bool = False) -> Cursor:
    """Run the loop on the task at hand, as a subflow. If that proves it, it is ticked and shipped."""
    store, key = context.store, checklist.of(cursor).current
    task, context = store.tasks[key], _for_the_task_at_hand(context, cursor)
    name = text.one_line(f"task {task.id} · {task.title}", 100)
    endings: list[Cursor | Exception] = []

    @flow(name="task", flow_run_name=lambda: name, persist_result=False)
    def subflow() -> Any:
        say(name)
        try:
            ended = _prove(context, cursor, is_new=is_new)
        except FAULTS as error:
            endings.append(error)
            return named_state(failure(error, store.result()))
        endings.append(ended)
        record = checklist.of(ended).records[key]
        decision = ended.decision if checklist.of(ended).current else Decision("proved", f"it is {record.status}")
        return named_state(store.result().but(outcome=decision.outcome, reason=decision.reason, cause=decision.cause))

    state = subflow(return_state=True)
    if not endings:
        state.result()  # it raises the subflow's own error
    if isinstance(endings[0], Exception):
        raise endings[0]
    return endings[0]


def _prove(context: Context, cursor: Cursor, *, is_new: bool) -> Cursor:
    store, first = context.store, None
    if is_new:
        cursor, first = take_baseline(context, cursor)
    if checklist.of(cursor).handover:
        cursor, first = _finish_handover(context, cursor), None
    cursor, report = beats(context, cursor, first)
    if cursor.decision.outcome in STOPS:
        return store.save(checklist.recorded(cursor, "stopped"))
    if cursor.decision.outcome != "proved":
        return cursor
    return _finish_handover(context, store.save(_closed(context, cursor, report)))


def _closed(context: Context, cursor: Cursor, report: Audit) -> Cursor:
    task, no_test = context.store.tasks[checklist.of(cursor).current], context.no_test(cursor)
    reason = f"no test can show it ({no_test}), and a person has yet to sign it" if no_test else cursor.decision.reason
    result = cursor.result().but(
        outcome="unproved" if no_test else "proved",
        reason=reason,
        iteration=cursor.effort.iteration,
        tokens=cursor.effort.usage.tokens,
        cost_usd=None,
    )
    message = commit_message.of(f"{task.title}\n\n{task.details}", result, report.public(context.file.goal))
    say(f"task {task.id} · {'unsigned' if no_test else 'proved'}")
    cursor = checklist.recorded(cursor, "unsigned" if no_test else "proved", no_test)
    return checklist.left(cursor, Handover(message=message, ignored_files=deliver.ignored_evidence(context, report)))


def _finish_handover(context: Context, cursor: Cursor) -> Cursor:
    pending = checklist.of(cursor).handover
    if not pending:
        return cursor
    if pending.bring_back:
        return context.store.save(handover.bring_back(context, cursor, pending.bring_back))
    return save_baseline(context, *handover.finish(context, cursor, pending))


def _end(context: Context, cursor: Cursor) -> None:
    store, report = context.store, None
    decision = cursor.decision if cursor.decision.outcome == "interrupted" else checklist.ending(cursor, store.tasks)
    if decision is None:
        context = _for_the_task_at_hand(context, cursor)
        cursor, report = judge.judge(context, cursor, "last tree")
        decision = Decision("proved", "every task is proved or was ticked, and the checks pass on the last tree")
        if report.open:
            decision = Decision("escalated", f"every task is done, but on the last tree {report.verdict}", "mend")
    cursor = store.save(checklist.ended(cursor, decision))
    publish.publish_list(context, store.result(), report)
    if report and not report.open:
        work = Work(report.tree.whole, commit_message.subject(store.file.goal.objective), follows_on=True)
        context.site.ship(context.workspace, work, cursor.commit)
