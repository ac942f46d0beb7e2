"""Derives from a goal with a task list the goals that are really run: one for each task, and one for the last tree."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from donewhen.goal.checks.changed import Changed
from donewhen.goal.lists import Task
from donewhen.goal.load import GoalFile
from donewhen.goal.model import TASK, TASKS, Goal, Requirement
from donewhen.goal.task_file import list_path
from donewhen.system import text

_DOCUMENTS = ("spec.md", "plan.md", "design.md", "requirements.md", "proposal.md")


def for_a_task(file: GoalFile, key: str, task: Task, done: Collection[str]) -> GoalFile:
    """Return the goal of one task. It must change something, and the checks of the `done` tasks must still pass."""
    goal = file.goal
    path = list_path(file)
    changed = Changed(changed=["*", f"!{_pattern(path)}"] if path else ["*"])
    checks = [check for inline in goal.inline_tasks if inline.id == task.id for check in inline.checks]
    own = Requirement(id=TASK, description=task.title, checks=[changed, *checks])
    requirements = [own, *goal.requirements, *_guard_of(goal, done)]
    return replace(
        file,
        goal=goal.but(objective=_objective(file, task), requirements=requirements),
        task_name=name_of(key, task),
    )


def name_of(key: str, task: Task) -> str:
    """Return the name of a task's folder of reports. It stays the same when the task's position changes."""
    return "-".join([*re.findall(r"[a-z0-9]+", text.safe(task.title).lower()[:40])[:5], key[:6]])


def _objective(file: GoalFile, task: Task) -> str:
    """Return what the worker, the examiner and the reviewer are all told of a task."""
    parts = [file.goal.objective.strip(), f"The task at hand: {task.title}", task.details]
    if path := list_path(file):
        under = f", under the headings: {' > '.join(task.headings)}" if task.headings else "."
        parts.append(f"This task is from the list {path}{under}")
        beside = [str(PurePosixPath(path).with_name(name)) for name in _DOCUMENTS]
        if documents := [name for name in beside if name != path and (file.root / name).is_file()]:
            parts.append(f"These documents say more of what is wanted: {', '.join(documents)}")
    return "\n\n".join(filter(None, parts))


def for_the_last_tree(file: GoalFile, done: Collection[str]) -> GoalFile:
    """Return what must hold on any tree that has the work of the `done` tasks. It serves a goal with no list too."""
    goal = file.goal.as_guards()
    return replace(file, goal=goal.but(requirements=[*goal.requirements, *_guard_of(goal, done)], record=None))


def without_its_change(file: GoalFile) -> GoalFile:
    """Return a task's goal less its demand of a change, for an agent who says that no test can show the task."""
    own, *others = file.goal.requirements
    checks = own.checks[1:]
    requirements = [own.model_copy(update={"checks": checks}), *others] if checks else others
    return replace(file, goal=file.goal.but(requirements=requirements))


def demands_a_test(goal: Goal) -> bool:
    return bool(goal.examiner) or any(check.suite and check.suite.fail_to_pass for check in goal.required_checks)


def _guard_of(goal: Goal, done: Collection[str]) -> list[Requirement]:
    checks = [check for inline in goal.inline_tasks if inline.id in done for check in inline.checks]
    guard = Requirement(id=TASKS, description="The checks of the finished tasks still pass", checks=checks).as_guard()
    return [guard] if guard.checks else []


def _pattern(path: str) -> str:
    return "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path)
