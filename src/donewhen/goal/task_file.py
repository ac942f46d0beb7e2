"""Reads a goal's tasks, tells one version of them from another, and ticks them in the list's file."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.errors import UsageError
from donewhen.goal import lists
from donewhen.goal.lists import Task, TaskList
from donewhen.goal.load import GoalFile
from donewhen.system import files, text
from donewhen.system.scratch import write_users_file


@dataclass(frozen=True)
class ListedTask(Task):
    asked: str = ""
    """A digest of all that it asks, which is taken before its text is masked."""

    def masked(self) -> "ListedTask":
        """Return the task as it may be stored in Prefect."""
        headings = tuple(map(text.safe, self.headings))
        return replace(self, title=text.safe(self.title), details=text.safe(self.details), headings=headings)


def list_path(file: GoalFile) -> str | None:
    """Return the list's file as named from the workspace."""
    return files.relative(Path(file.goal.task_list), file.root) if file.goal.task_list else None


def read_list(file: GoalFile) -> TaskList:
    if path := list_path(file):
        return lists.read(file.root / path)
    return TaskList("inline", lists.in_running_order(task.as_task() for task in file.goal.inline_tasks))


def read_tasks(file: GoalFile) -> dict[str, ListedTask]:
    """Return the goal's tasks as they stand now, by key."""
    checks = {task.id: [check.stated for check in task.checks] for task in file.goal.inline_tasks}
    return {
        key: ListedTask(**vars(task), asked=files.digest([task.title, task.details, checks.get(task.id)]))
        for key, task in by_key(read_list(file)).items()
    }


def by_key(found: TaskList) -> dict[str, Task]:
    """Key each task by its title and the headings above it, which stay the same when a person inserts another."""
    seen = Counter[str]()
    keyed = {}
    for task in found.tasks:
        name = task.id if found.format == "inline" else "\n".join([*task.headings, task.title])
        seen[name] += 1
        keyed[files.digest([name, seen[name]], 12)] = task
    return keyed


def as_written(file: GoalFile, key: str, approved: ListedTask) -> ListedTask:
    """Return an approved task with its text unmasked, if the list still holds it."""
    if text.MASK not in repr(approved):
        return approved
    found = read_tasks(file).get(key)
    if not found or found.asked != approved.asked:
        return approved
    return replace(approved, title=found.title, details=found.details, headings=found.headings)


def differences(
    approved: Mapping[str, ListedTask], now: Mapping[str, ListedTask], proved: Collection[str]
) -> list[str]:
    """Say how the list differs from the approved one. The ticks of the `proved` tasks are donewhen's own."""
    found = [f"`{task.title}` was removed" for key, task in approved.items() if key not in now]
    for key, task in now.items():
        if key not in approved:
            found.append(f"`{task.title}` was added")
        elif task.asked != approved[key].asked:
            found.append(f"`{task.title}` was changed")
        elif task.ticked != approved[key].ticked and key not in proved:
            found.append(f"`{task.title}` was {'ticked' if task.ticked else 'unticked'}")

    def order(tasks: Mapping[str, ListedTask]) -> list[object]:
        return [(key, task.id, task.after) for key, task in tasks.items()]

    return found or (["its order was changed"] if order(now) != order(approved) else [])


def to_approve(
    approved: Mapping[str, ListedTask], now: Mapping[str, ListedTask], proved: Collection[str]
) -> dict[str, ListedTask]:
    """Return the tasks that an amendment approves. A tick that donewhen may have set for another text is no tick."""
    titles = {approved[key].title for key in proved if key in approved}
    has_lost_one = any(key in approved and key not in now for key in proved)

    def may_be_ours(key: str, task: ListedTask) -> bool:
        return key in proved or (key not in approved and (has_lost_one or text.safe(task.title) in titles))

    return {key: replace(task, ticked=task.ticked and not may_be_ours(key, task)) for key, task in now.items()}


def set_ticks(file: GoalFile, approved: Mapping[str, ListedTask], ticks: Mapping[str, bool]) -> None:
    """Tick or untick tasks in the list's file, by key. One that no longer asks what was approved is left as it is."""
    if not (name := list_path(file)):
        return
    try:
        now = read_tasks(file)
    except UsageError:  # a person has broken or removed it, and is told so when it is next read
        return
    same = [key for key in ticks if key in now and now[key].asked == approved[key].asked]
    if changes := {now[key].id: ticks[key] for key in same if now[key].ticked != ticks[key]}:
        path = (file.root / name).resolve()
        write_users_file(path, lists.with_ticks(name, path.read_bytes(), changes, read_list(file).tag))


def with_ticks_of(name: str, content: bytes, other: bytes, tag: str) -> bytes:
    """Return one version of a list, with the ticks that another version has for the very same tasks."""
    ticked = {key: task for key, task in by_key(lists.parse(name, other, tag)).items() if task.ticked}
    ours = by_key(lists.parse(name, content, tag))
    same = [task.id for key, task in ours.items() if key in ticked and ticked[key].details == task.details]
    return lists.with_ticks(name, content, dict.fromkeys(same, True), tag)
