"""How a step becomes a named task run in a named state, and how it tells people."""

import logging
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.logging import get_run_logger
from prefect.states import Completed, Failed

from donewhen.system import text
from donewhen.system.observer import observer

T = TypeVar("T")


def say(message: str) -> None:
    get_run_logger().info("%s", text.safe(message))
    observer().say(text.safe(message))


def warn(message: str) -> None:
    get_run_logger().warning("%s", text.safe(message))
    observer().warn(text.safe(message))


class Step(Generic[T]):
    """A kind of task. `ending` gives a result's state: its name, its message, and whether it went well."""

    def __init__(self, name: str, ending: Callable[[T], tuple[str, str, bool]]) -> None:
        def run(title: str, work: Callable[[], T]) -> State[Any]:
            name, message, well = ending(work())
            return (Completed if well else Failed)(name=name, message=text.one_line(message, 1000))

        def is_news(record: logging.LogRecord) -> bool:
            """Prefect logs a Failed state twice, once as if it were an exception."""
            return getattr(record, "task_name", "") != name or "failed with state" not in str(record.msg)

        logging.getLogger("prefect.task_runs").addFilter(is_news)
        # A gate must run again even when nothing about its inputs has changed.
        self._task: Task[Any, Any] = Task(
            run, name=name, task_run_name="{title}", cache_policy=NO_CACHE, persist_result=False
        )

    def __call__(self, title: str, work: Callable[[], T]) -> T:
        results: list[T] = []  # kept from Prefect, which would log them with secrets unmasked

        def keep() -> T:
            results.append(work())
            return results[0]

        self._task(text.one_line(title), keep)
        return results[0]
