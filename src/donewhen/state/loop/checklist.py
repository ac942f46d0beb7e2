"""The rules of a task list: how each task stands, which may start, and how the list ends."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from donewhen.goal.lists import Task
from donewhen.goal.task_file import ListedTask
from donewhen.proof.examination import Examination
from donewhen.result import Basis, Result, TaskResult, TaskStatus
from donewhen.state.loop import budget
from donewhen.state.loop.cursor import STOPS, Checklist, Cursor, Decision, Stage, TaskRecord
from donewhen.system import text

Tasks = Mapping[str, ListedTask]
"""The approved tasks by their keys, in running order."""

_DONE: tuple[TaskStatus, ...] = ("proved", "ticked", "unsigned")
_STRONGEST_FIRST: tuple[Basis, ...] = ("examined", "checked", "reviewed", "signed", "tested", "unbroken")
_LONGEST_NOTE = 400


def statuses(checklist: Checklist, tasks: Tasks) -> dict[str, TaskStatus]:
    """Return each task's status as users see it. Failing tests that wait for their code count as open."""
    found: dict[str, TaskStatus] = {}
    for key, task in tasks.items():
        stage = checklist.record(key).stage
        if task.ticked and stage != "proved":
            found[key] = "ticked"
        else:
            found[key] = "open" if stage == "red" else stage
    return found


def done(checklist: Checklist, tasks: Tasks) -> list[str]:
    """Return the keys of the tasks that others need not wait for."""
    return [key for key, status in statuses(checklist, tasks).items() if status in _DONE]


def waits_for(checklist: Checklist, tasks: Tasks) -> dict[str, list[str]]:
    """Return, for each unfinished task, the keys of the unfinished tasks that it depends on."""
    finished = set(done(checklist, tasks))
    keys = {task.id: key for key, task in tasks.items()}
    found: dict[str, list[str]] = {}
    for key, task in tasks.items():
        if key not in finished:
            earlier = list(found) if task.after is None else [keys[id] for id in task.after]
            found[key] = [other for other in earlier if other not in finished]
    return found


def heirs(checklist: Checklist, tasks: Tasks) -> dict[str, str]:
    """Return, for each task that has written failing tests, the task that is to make them pass."""
    waiting = waits_for(checklist, tasks) if checklist.keys_at("red") else {}
    red = [key for key in waiting if checklist.record(key).stage == "red"]
    found = {key: next((other for other in waiting if key in waiting[other]), "") for key in red}
    return {key: heir for key, heir in found.items() if heir}


def red_before(checklist: Checklist, tasks: Tasks, key: str) -> list[str]:
    """Return the tasks whose failing tests this one is to make pass."""
    return [red for red, heir in heirs(checklist, tasks).items() if heir == key]


def may_end_red(checklist: Checklist, tasks: Tasks, key: str) -> bool:
    """Tell whether a task may end with failing tests: another waits for it, and it has none of an earlier one's."""
    is_awaited = any(key in others for others in waits_for(checklist, tasks).values())
    return is_awaited and not red_before(checklist, tasks, key)


def ready(checklist: Checklist, tasks: Tasks) -> list[str]:
    """Return the open tasks that wait for no other. The one whose work is in the workspace comes first."""
    heir_of = heirs(checklist, tasks)
    found = [
        key
        for key, others in waits_for(checklist, tasks).items()
        if checklist.record(key).stage == "open" and all(heir_of.get(other) == key for other in others)
    ]
    return sorted(found, key=lambda key: key != checklist.occupant)


def by_id(examinations: Mapping[str, Examination], tasks: Tasks) -> dict[str, Examination]:
    """Return the examinations under the ids of their tasks, less those of tasks that have left the list."""
    return {task.id: examinations[key] for key, task in tasks.items() if key in examinations}


def record_of(task: Cursor, stage: Stage) -> TaskRecord:
    """Return what a list keeps of a task's cursor."""
    effort = task.charge_action().effort
    action = task.last_action
    waits = stage == "stopped"
    return TaskRecord(
        stage=stage,
        decision=task.decision if stage in ("stopped", "red") else Decision(),
        basis=task.last_audit.basis if stage == "proved" else None,
        commit=task.finished.commit if task.finished and stage in ("red", "unsigned", "proved") else "",
        no_test=(action.no_test or "") if action else "",
        note=text.tail(action.message, _LONGEST_NOTE) if action else "",
        to_accept=tuple(task.result().to_accept) if waits and task.last_audit.patch else (),
        disputed=tuple(task.examination.disputed) if waits else (),
        to_sign=task.last_audit.to_sign if waits else (),
        beats=effort.iteration,
        usage=effort.usage,
        seconds=effort.seconds,
    )


def stage_after(decision: Decision) -> Stage:
    """Return the stage to which a task's own decision brings it, if its list takes the work."""
    if decision.outcome == "proved":
        return "proved"
    if decision.cause in ("unsigned", "red"):
        return "red" if decision.cause == "red" else "unsigned"
    return "stopped" if decision.outcome in STOPS else "open"


def unfinished_record(task: Cursor) -> TaskRecord:
    """Return what a list keeps of a task whose work it has not taken."""
    is_stopped = stage_after(task.decision) == "stopped"
    return record_of(task, "stopped" if is_stopped else "open")


def finish(checklist: Checklist, tasks: Tasks, key: str, record: TaskRecord) -> Checklist:
    """Record a task as finished, together with those whose failing tests it has made pass."""
    for red in red_before(checklist, tasks, key):
        together = replace(checklist.record(red), stage=record.stage, basis=record.basis, decision=Decision())
        checklist = checklist.with_record(red, replace(together, asked=tasks[red].asked, no_test=record.no_test))
    return checklist.with_record(key, replace(record, asked=tasks[key].asked))


def outdated(checklist: Checklist, tasks: Tasks) -> list[str]:
    """Return the finished tasks that ask something else now than they did when they were finished."""
    finished = checklist.keys_at("proved", "unsigned")
    return [key for key in finished if key in tasks and tasks[key].asked != checklist.record(key).asked]


def ticks(checklist: Checklist, tasks: Tasks) -> dict[str, bool]:
    """Return whether each task's box is to be ticked. Those that were ticked before approval are left out."""
    return {key: status == "proved" for key, status in statuses(checklist, tasks).items() if status != "ticked"}


def sign(checklist: Checklist, keys: Collection[str]) -> Checklist:
    for key in keys:
        checklist = checklist.with_record(key, replace(checklist.record(key), stage="proved", basis="signed"))
    return checklist


def reopen(checklist: Checklist, keys: Collection[str]) -> Checklist:
    """Forget all about these tasks but what they have spent."""
    spent = sum((checklist.record(key).usage for key in keys), checklist.spent_before)
    records = {key: record for key, record in checklist.records.items() if key not in keys}
    return replace(checklist, records=records, spent_before=spent)


def left_to_spend(cursor: Cursor) -> dict[str, float]:
    """Return what is left of a list's `time` and `cost`, where it has those limits."""
    checklist = cursor.checklist or Checklist()
    spent = {
        "time": checklist.seconds + cursor.effort.seconds,
        "cost": (checklist.usage + cursor.effort.usage).cost_usd or 0,
    }
    limits = cursor.contract.limits
    return {name: limits[name] - spent[name] for name in spent if limits[name]}


def halt(cursor: Cursor, tasks: Tasks) -> Decision | None:
    """Return the stop that keeps a list from starting any more tasks, if there is one."""
    checklist = cursor.checklist or Checklist()
    for key in tasks:
        if checklist.record(key).decision.cause == "agent":
            return _as_the_lists(checklist.record(key).decision, tasks[key])
    left = left_to_spend(cursor)
    if left.get("time", 1) <= 0:
        return budget.out_of_time(cursor)
    if left.get("cost", 1) <= 0:
        return budget.out_of_money(cursor)
    return None


def stop_short(cursor: Cursor, tasks: Tasks) -> Decision | None:
    """Return how a list ends that has unfinished tasks and can go no further, or None if all its tasks are done."""
    checklist = cursor.checklist or Checklist()
    unfinished = list(waits_for(checklist, tasks))
    if not unfinished:
        return None
    if halted := halt(cursor, tasks):
        return halted
    for key in unfinished:
        if checklist.record(key).stage == "stopped":
            return _as_the_lists(checklist.record(key).decision, tasks[key])
    ids = text.listing([tasks[key].id for key in unfinished])
    return Decision("escalated", f"these tasks wait for each other: {ids}", "mend")


def _as_the_lists(decision: Decision, task: Task) -> Decision:
    return replace(decision, reason=f"task {task.id}: {decision.reason}")


def after_the_last_tree(checklist: Checklist, tasks: Tasks) -> Decision:
    """Return how a list ends whose tasks are all done, and whose checks pass on the last tree."""
    if unsigned := [tasks[key].id for key, status in statuses(checklist, tasks).items() if status == "unsigned"]:
        return Decision("escalated", f"only signatures are open, for task {text.listing(unsigned)}", "unsigned")
    return Decision("proved", "no task is open, and the checks pass on the last tree")


def still_standing(decision: Decision, checklist: Checklist, tasks: Tasks) -> Decision:
    """Return a list's stored decision, unless signatures or a person's changes to the files have overtaken it."""
    if decision.outcome != "proved" and decision.cause != "unsigned":
        return decision
    if lost := [tasks[key].id for key in waits_for(checklist, tasks)]:
        return Decision("unproved", f"the work of task {text.listing(lost)} is no longer there", "audit")
    if decision.cause == "unsigned" and not checklist.keys_at("unsigned"):
        return Decision("unproved", "every task is signed, and has yet to be ticked", "audit")
    return decision


def with_its_tasks(result: Result, checklist: Checklist, tasks: Tasks) -> Result:
    """Return a list's result, with its tasks and the basis that they give it."""
    result = result.but(tasks=results(checklist, tasks))
    if result.outcome == "proved":
        return result.but(basis=_weakest_basis(checklist, tasks))
    if checklist.shown in tasks:
        return result.but(task=tasks[checklist.shown].id, disputed=list(checklist.record(checklist.shown).disputed))
    return result


def _weakest_basis(checklist: Checklist, tasks: Tasks) -> Basis:
    """Return the basis of a proved list, which is no stronger than that of any of its tasks."""
    found = [basis for key in tasks if (basis := checklist.record(key).basis)]
    return max(found, key=_STRONGEST_FIRST.index, default="unbroken")


def results(checklist: Checklist, tasks: Tasks) -> list[TaskResult]:
    waiting = waits_for(checklist, tasks)
    heir_of = heirs(checklist, tasks)
    found = []
    for key, status in statuses(checklist, tasks).items():
        record = checklist.record(key)
        reason = ""
        if status == "stopped":
            reason = f"{record.decision.outcome}: {record.decision.reason}"
        elif status == "unsigned":
            reason = record.no_test
        elif key in heir_of:
            reason = f"its failing tests wait for task {tasks[heir_of[key]].id}"
        elif others := [tasks[other].id for other in waiting.get(key, []) if heir_of.get(other) != key]:
            reason = f"it waits for task {text.listing(others[:1] if tasks[key].after is None else others)}"
        found.append(
            TaskResult(
                id=tasks[key].id,
                title=text.safe(tasks[key].title),
                status=status,
                basis=record.basis if status == "proved" else None,
                reason=reason,
                cause=record.decision.cause,
                to_accept=list(record.to_accept),
                disputed=list(record.disputed),
                to_sign=list(record.to_sign),
                beats=record.beats,
                tokens=record.usage.tokens,
            )
        )
    return found
