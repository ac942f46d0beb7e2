"""Puts tasks in the order in which they run."""

from collections import Counter
from collections.abc import Iterable

from donewhen.errors import UsageError
from donewhen.goal.lists.model import MOST_TASKS, Task
from donewhen.system import text


class OrderError(UsageError):
    """The tasks cannot be put in order, because of the one at `index` among those given."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(text.one_line(message, 1000))
        self.index = index


def in_running_order(tasks: Iterable[Task]) -> tuple[Task, ...]:
    """Return the tasks in the given order, except that each comes after those that it depends on."""
    given = list(tasks)
    _check(given)
    waiting = list(given)
    placed: dict[str, Task] = {}
    while waiting:
        index = _next(waiting, placed)
        if index is None:
            circle = _circle(waiting)
            ids = " -> ".join(task.id for task in circle)
            raise OrderError(given.index(circle[0]), f"these tasks depend on each other in a circle: {ids}")
        task = waiting.pop(index)
        placed[task.id] = task
    return tuple(placed.values())


def most_at_once(tasks: Iterable[Task]) -> int:
    """Return how many open tasks would run side by side, if all took equally long. They are given in running order."""
    rounds: dict[str, int] = {}
    for task in tasks:
        if not task.ticked:
            earlier = rounds if task.after is None else task.after
            rounds[task.id] = 1 + max((rounds.get(other, 0) for other in earlier), default=0)
    return max(Counter(rounds.values()).values(), default=0)


def _check(tasks: list[Task]) -> None:
    if len(tasks) > MOST_TASKS:
        raise OrderError(MOST_TASKS, f"the list has more than {MOST_TASKS:,} tasks. Split it into several")
    ids = set()
    for index, task in enumerate(tasks):
        if task.id in ids:
            raise OrderError(index, f"the task id `{task.id}` is repeated. Give each task an id of its own")
        ids.add(task.id)
    for index, task in enumerate(tasks):
        for other in task.after or ():
            if other not in ids:
                raise OrderError(index, f"task `{task.id}` depends on `{other}`, which is not in the list")


def _next(waiting: list[Task], placed: dict[str, Task]) -> int | None:
    for index, task in enumerate(waiting):
        is_ready = index == 0 if task.after is None else all(other in placed for other in task.after)
        if is_ready:
            return index
    # A task that names no dependencies waits for those before it, unless they are all waiting themselves.
    return next((index for index, task in enumerate(waiting) if task.after is None), None)


def _circle(waiting: list[Task]) -> list[Task]:
    """Follow the dependencies of tasks that all wait for another, until one comes up twice."""
    by_id = {task.id: task for task in waiting}
    path = [waiting[0].id]
    while path[-1] not in path[:-1]:
        path.append(next(other for other in by_id[path[-1]].after or () if other in by_id))
    return [by_id[task_id] for task_id in path[path.index(path[-1]) :]]
