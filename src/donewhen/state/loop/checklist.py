"""How the cursor moves through a task list: which task is next, and how the list ends."""

from collections.abc import Mapping
from dataclasses import replace

from donewhen.agents.base import Usage
from donewhen.goal.lists import Task
from donewhen.proof.examination import Examination
from donewhen.result import TaskResult, TaskStatus
from donewhen.state.loop.cursor import STOPS, Checklist, Cursor, Decision, Effort, Handover, Streak, TaskRecord
from donewhen.system import text

Tasks = Mapping[str, Task]
"""The approved tasks by their keys, in running order."""
DONE: tuple[TaskStatus, ...] = ("proved", "ticked", "unsigned")


def of(cursor: Cursor) -> Checklist:
    return cursor.checklist or Checklist()


def statuses(cursor: Cursor, tasks: Tasks) -> dict[str, TaskStatus]:
    found: dict[str, TaskStatus] = {}
    for key, task in tasks.items():
        status = of(cursor).records.get(key, TaskRecord()).status
        found[key] = "ticked" if task.ticked and status != "proved" else status
    return found


def done_ids(cursor: Cursor, tasks: Tasks) -> set[str]:
    return {tasks[key].id for key, status in statuses(cursor, tasks).items() if status in DONE}


def held_back_by(cursor: Cursor, tasks: Tasks) -> dict[str, list[str]]:
    """Return, for each open task, the ids of the unfinished tasks that it depends on."""
    done, unfinished, found = done_ids(cursor, tasks), list[str](), {}
    for key, status in statuses(cursor, tasks).items():
        task = tasks[key]
        if status == "open":
            found[key] = unfinished[:1] if task.after is None else [id for id in task.after if id not in done]
        if status not in DONE:
            unfinished.append(task.id)
    return found


def next_task(cursor: Cursor, tasks: Tasks) -> str | None:
    return next((key for key, waits_for in held_back_by(cursor, tasks).items() if not waits_for), None)


def reopened(cursor: Cursor, guidance: str) -> Cursor:
    """Lift the stop of every task, as `resume` does."""
    checklist = of(cursor)
    for key in checklist.having("stopped"):
        record = replace(checklist.records[key], status="open", decision=Decision())
        record = replace(record, examination=record.examination.resumed())
        if guidance:
            record = replace(record, guidance=(*record.guidance[-4:], guidance), guided=True)
        checklist = checklist.with_record(key, record)
    return replace(cursor, checklist=checklist)


def under_way(cursor: Cursor) -> Cursor:
    """Make the decision that of the task at hand again. A stop that nobody has lifted stays."""
    checklist, decision = of(cursor), cursor.decision
    if checklist.has_ended:
        is_stopped = checklist.current and decision.outcome in STOPS
        decision = checklist.records[checklist.current].decision if is_stopped else Decision()
    return replace(cursor, checklist=replace(checklist, has_ended=False), decision=decision)


def begun(cursor: Cursor, key: str) -> Cursor:
    """Give the cursor to a task, with the runs and tokens that it has spent. Time and cost count for the whole list."""
    record = of(cursor).records.get(key, TaskRecord())
    usage = Usage(tokens=record.tokens, cost_usd=cursor.effort.usage.cost_usd)
    handover = Handover(bring_back=record.work) if record.work else None
    checklist = replace(
        of(cursor).with_record(key, record), current=key, began_at=cursor.beat_number, handover=handover
    )
    unheard = cursor.requests.guidance if cursor.requests.guided else ()
    guidance, guided = record.guidance or unheard, record.guided or cursor.requests.guided
    return replace(
        cursor,
        checklist=checklist,
        effort=Effort(record.iteration, usage, cursor.effort.seconds),
        earlier_beats=cursor.beat_number - record.iteration,
        examination=record.examination,
        requests=replace(cursor.requests, guidance=guidance, guided=guided),
        decision=Decision(),
    )


def recorded(cursor: Cursor, status: TaskStatus, no_test: str = "") -> Cursor:
    """Note how the task at hand has ended."""
    checklist, effort, requests = of(cursor), cursor.effort, cursor.requests
    guidance = requests.guidance if status == "stopped" else ()
    decision = cursor.decision if status == "stopped" else Decision()
    record = TaskRecord(status, decision, no_test, effort.iteration, effort.usage.tokens, guidance)
    return replace(cursor, checklist=checklist.with_record(checklist.current, record))


def left(cursor: Cursor, handover: Handover) -> Cursor:
    """Take the cursor from the task at hand, if there is one."""
    checklist, effort = of(cursor), cursor.effort
    if checklist.current:
        record = replace(checklist.records[checklist.current], iteration=effort.iteration, tokens=effort.usage.tokens)
        if handover.put_aside:
            record = replace(record, examination=cursor.examination)
        checklist = checklist.with_record(checklist.current, replace(record, work=handover.put_aside))
    return replace(
        cursor,
        checklist=replace(checklist, current="", handover=handover),
        effort=Effort(usage=Usage(cost_usd=effort.usage.cost_usd), seconds=effort.seconds),
        earlier_beats=cursor.beat_number,
        requests=replace(cursor.requests, guidance=(), guided=False),
        streak=Streak(),
        opinions={},
        examination=Examination(),
        decision=Decision(),
    )


def signed(cursor: Cursor, key: str, message: str) -> Cursor:
    checklist = of(cursor).with_record(key, replace(of(cursor).records[key], status="proved"))
    return left(replace(cursor, checklist=checklist), Handover(message=message))


def handed_over(cursor: Cursor) -> Cursor:
    return replace(cursor, checklist=replace(of(cursor), handover=None))


def ending(cursor: Cursor, tasks: Tasks) -> Decision | None:
    """Return how a list ends that can go no further, or None if all its tasks are proved or ticked."""
    found = statuses(cursor, tasks)
    if stopped := [key for key, status in found.items() if status == "stopped"]:
        first = of(cursor).records[stopped[0]].decision
        return replace(first, reason=f"task {tasks[stopped[0]].id}: {first.reason}")
    if unsigned := [tasks[key].id for key, status in found.items() if status == "unsigned"]:
        return Decision("escalated", f"only signatures are open, for task {text.listing(unsigned)}", "unsigned")
    if still_open := [tasks[key].id for key, status in found.items() if status == "open"]:
        return Decision("escalated", f"these tasks wait for each other: {text.listing(still_open)}", "mend")
    return None


def ended(cursor: Cursor, decision: Decision) -> Cursor:
    return replace(cursor, checklist=replace(of(cursor), has_ended=True), decision=decision)


def results(cursor: Cursor, tasks: Tasks) -> list[TaskResult]:
    held_back, found = held_back_by(cursor, tasks), []
    for key, status in statuses(cursor, tasks).items():
        record = of(cursor).records.get(key, TaskRecord())
        reasons = {"stopped": f"{record.decision.outcome}: {record.decision.reason}", "unsigned": record.no_test}
        reason = f"it waits for task {text.listing(held_back[key])}" if held_back.get(key) else reasons.get(status, "")
        task, cause = tasks[key], record.decision.cause
        found.append(
            TaskResult(
                id=task.id,
                title=task.title,
                status=status,
                reason=reason,
                cause=cause,
                beats=record.iteration,
                tokens=record.tokens,
            )
        )
    return found
