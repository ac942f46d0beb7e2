"""Makes a function a Prefect task whose runs have telling names and states, and lets it speak to people."""

import functools
import logging
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import MissingContextError
from prefect.logging import get_run_logger
from prefect.states import Completed, Failed

from donewhen.errors import DonewhenError
from donewhen.system import text
from donewhen.system.observer import observer

P = ParamSpec("P")
T = TypeVar("T")
NAMES = ("admit", "act", "gate", "decide", "publish", "publish_list", "ship", "acknowledge")


class Ending(NamedTuple):
    """The state in which a step's task run ends."""

    name: str
    message: str = ""
    went_well: bool = True


def step(title: Callable[..., str], ending: Callable[[T], Ending]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make a function a task. `title` names a run from its arguments, and `ending` reads the state from its result.

    The arguments and the result are kept from Prefect, which would walk them, and log them with secrets unmasked.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        # A gate must run again even when nothing about its inputs has changed.
        @task(name=function.__name__, task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
        def as_a_task(name: str, call: "_Call") -> State[Any]:
            ended = call.make(ending)
            return (Completed if ended.went_well else Failed)(
                name=ended.name, message=text.one_line(ended.message, 1000)
            )

        @functools.wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> T:
            call = _Call(functools.partial(function, *args, **kwargs))
            as_a_task(text.one_line(title(*args, **kwargs)), call)
            if call.error:
                raise call.error
            result: T = call.result
            return result

        return run

    return decorate


class _Call:
    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self.result: Any = None
        self.error: DonewhenError | None = None

    def make(self, ending: Callable[[Any], Ending]) -> Ending:
        """Call the function. An error that names its cause ends the task run with that line, and no traceback."""
        try:
            self.result = self._function()
        except DonewhenError as error:
            self.error = error
            return Ending(state_name(error.outcome), str(error), went_well=False)
        return ending(self.result)


def state_name(outcome: str) -> str:
    return outcome.title().replace("-", "")


def say(message: str) -> None:
    _log(logging.INFO, message)
    observer().say(text.safe(message))


def warn(message: str) -> None:
    _log(logging.WARNING, message)
    observer().warn(text.safe(message))


def _log(level: int, message: str) -> None:
    try:
        get_run_logger().log(level, "%s", text.safe(message))
    except MissingContextError:  # `land` and `reset` take some steps outside a flow
        return
