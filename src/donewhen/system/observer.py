"""Whoever started this run and is watching it. On a worker, nobody is."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from donewhen.result import Result


class Observer:
    result: Result | None = None
    """How things stand, for a run that is interrupted before it can return."""

    def began(self, flow_run_id: str) -> None:
        pass

    def confirm(self, contract: str, question: str) -> bool:
        """Show a person the contract, which is Markdown, and return whether they say yes."""
        return False

    def say(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    def log(self, message: str) -> None:
        """Take a line now and then of what `show` has shown, for output that cannot be redrawn."""

    def show(self, state: str, activity: str = "", task: str = "") -> None:
        """Show what is going on just now. Each call replaces the last for the same task, and an empty one ends it."""


class _OfATask(Observer):
    """Passes on what one task of a list says, under its label."""

    def __init__(self, outer: Observer, label: str) -> None:
        self._outer = outer
        self._label = label

    def say(self, message: str) -> None:
        self._outer.say(f"{self._label} · {message}")

    def warn(self, message: str) -> None:
        self._outer.warn(f"{self._label} · {message}")

    def log(self, message: str) -> None:
        self._outer.log(f"{self._label} · {message}")

    def show(self, state: str, activity: str = "", task: str = "") -> None:
        self._outer.show(state and f"{self._label} · {state}", activity, self._label)


_current: ContextVar[Observer | None] = ContextVar("observer", default=None)
set_observer = _current.set


def observer() -> Observer:
    return _current.get() or Observer()


@contextlib.contextmanager
def watching_a_task(label: str) -> Iterator[None]:
    """Have what is said and shown in the block stand under a task's label."""
    token = _current.set(_OfATask(observer(), label))
    try:
        yield
    finally:
        observer().show("")
        _current.reset(token)
