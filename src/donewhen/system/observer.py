"""Whoever started this run and is watching it. On a worker, nobody is."""

from contextvars import ContextVar

from donewhen.result import Result


class Observer:
    resuming = False
    """They asked for `resume`, which a flow's parameters cannot say when it brings no guidance and no budget."""
    accepting: tuple[str, ...] = ()
    """The globs of `audit --accept`, which a deployment is not offered."""
    result: Result | None = None
    """How things stand, for a run that is interrupted before it can return."""

    def began(self, flow_run_id: str) -> None:
        pass

    def confirm(self, contract: str, question: str) -> bool:
        """`contract` is Markdown."""
        return False

    def say(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    def log(self, message: str) -> None:
        """What `show` has shown, now and then, for output that cannot be redrawn."""

    def show(self, state: str, activity: str = "") -> None:
        """What is going on just now. Each call replaces the last."""


_current: ContextVar[Observer | None] = ContextVar("observer", default=None)
set_observer = _current.set


def observer() -> Observer:
    return _current.get() or Observer()
