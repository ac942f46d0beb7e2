"""Derives from a goal with a task list the goals that are really run: one for each task, and one for the whole."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from donewhen.goal import lists
from donewhen.goal.checks.changed import Changed
from donewhen.goal.lists import Task, TaskList
from donewhen.goal.load import GoalFile
from donewhen.goal.model import TASK, TASKS, Goal, Requirement
from donewhen.system import files


def read_tasks(file: GoalFile) -> TaskList:
    if path := list_path(file):
        return lists.read(file.root / path)
    return TaskList("inline", lists.in_running_order(task.as_task() for task in file.goal.inline_tasks))


def list_path(file: GoalFile) -> str | None:
    """Return the list's file as named from the workspace."""
    return files.relative(Path(file.goal.task_list), file.root) if file.goal.task_list else None


def by_key(found: TaskList) -> dict[str, Task]:
    """Key each task by its title, which stays the same when a person inserts a task and so shifts the positions."""
    seen, keyed = Counter[str](), {}
    for task in found.tasks:
        name = task.id if found.format == "inline" else task.title
        seen[name] += 1
        keyed[files.digest([name, seen[name]], 12)] = task
    return keyed


def tick(file: GoalFile, keys: Collection[str]) -> None:
    """Tick these tasks in the list's file, and change no other byte."""
    if not (name := list_path(file)):
        return
    path, found = (file.root / name).resolve(), read_tasks(file)
    before = path.read_bytes()
    content = lists.with_ticks(
        name, before, {task.id: True for key, task in by_key(found).items() if key in keys}, found.tag
    )
    if content != before:
        files.write_whole(path, content)


def for_the_list(file: GoalFile) -> GoalFile:
    """Return the goal with its list protected."""
    path = list_path(file)
    protect = [*file.goal.protect, _pattern(path)] if path else file.goal.protect
    return replace(file, goal=file.goal.but(protect=protect))


def for_a_task(file: GoalFile, task: Task, done: Collection[str]) -> GoalFile:
    """Return the goal of one task. It must change something, and the checks of `done` tasks must still pass."""
    goal, path = for_the_list(file).goal, list_path(file)
    changed = Changed(changed=["*", f"!{_pattern(path)}"] if path else ["*"])
    checks = [check for inline in goal.inline_tasks if inline.id == task.id for check in inline.checks]
    own = Requirement(id=TASK, description=task.title, checks=[changed, *checks])
    objective = "\n\n".join(filter(None, [goal.objective.strip(), f"The task at hand: {task.title}", task.details]))
    requirements = [own, *goal.requirements, *_guard_of(goal, done)]
    return replace(file, goal=goal.but(objective=objective, requirements=requirements))


def for_the_last_tree(file: GoalFile, done: Collection[str]) -> GoalFile:
    goal = for_the_list(file).goal.as_guards()
    return replace(file, goal=goal.but(requirements=[*goal.requirements, *_guard_of(goal, done)], record=None))


def without_its_test(file: GoalFile) -> GoalFile:
    """Return a task's goal for an agent who says that no test can show the task."""
    requirements = [each.without("fail_to_pass") for each in file.goal.requirements]
    return replace(file, goal=file.goal.but(requirements=requirements, examiner=None))


def demands_a_test(goal: Goal) -> bool:
    return bool(goal.examiner) or any(check.suite and check.suite.fail_to_pass for check in goal.required_checks)


def _guard_of(goal: Goal, done: Collection[str]) -> list[Requirement]:
    checks = [check for inline in goal.inline_tasks if inline.id in done for check in inline.checks]
    guard = Requirement(id=TASKS, description="The checks of the finished tasks still pass", checks=checks).as_guard()
    return [guard] if guard.checks else []


def _pattern(path: str) -> str:
    return "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path)
