"""Cancellation, as a flag that the work looks at wherever it waits.

A signal only sets the flag. So it reaches every thread, and never cuts a save or an import in half.
"""

import contextlib
import faulthandler
import select
import signal
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent import futures
from contextvars import ContextVar
from typing import IO, Any, TypeVar

LONGEST_CLEANUP = 300.0
"""Seconds after a signal at which the process exits, wherever it is stuck. That is as safe as a kill."""
_POLL = 0.05

_T = TypeVar("_T")


class Interrupted(KeyboardInterrupt):
    """The work was cancelled. `code` is the exit code that says by which signal."""

    def __init__(self, signum: int) -> None:
        super().__init__(signum)
        self.code = 128 + signum


class _Flag:
    def __init__(self, outer: "_Flag | None" = None) -> None:
        self._outer = outer
        self._signum = 0

    def set(self, signum: int = signal.SIGINT) -> None:
        self._signum = self.signum or signum

    @property
    def signum(self) -> int:
        """Return the first signal that set this flag or an outer one, or 0."""
        return self._signum or (self._outer.signum if self._outer else 0)


_OF_THE_PROCESS = _Flag()
_current = ContextVar("cancel", default=_OF_THE_PROCESS)


def is_requested() -> bool:
    return bool(_current.get().signum)


def check() -> None:
    """Raise Interrupted if the work has been cancelled."""
    if signum := _current.get().signum:
        raise Interrupted(signum)


def sleep(seconds: float) -> None:
    """Wait that long, or raise Interrupted as soon as the work is cancelled."""
    deadline = time.monotonic() + seconds
    check()
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, _POLL))
        check()


def read_line(terminal: IO[str]) -> str:
    """Return the line that a person types, or raise Interrupted as soon as the work is cancelled."""
    while not select.select([terminal], [], [], _POLL)[0]:
        check()
    check()
    return terminal.readline()


def run_async(work: Coroutine[Any, Any, _T]) -> _T:
    """Run a coroutine to its end. If the work is cancelled first, let it clean up, and raise Interrupted."""
    import asyncio  # slow, and most commands need none

    async def until_cancelled() -> asyncio.Task[_T]:
        task = asyncio.create_task(work)
        while not (task.done() or is_requested()):
            await asyncio.wait([task], timeout=_POLL)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return task

    ended = asyncio.run(until_cancelled())
    check()
    return ended.result()


@contextlib.contextmanager
def scope() -> Iterator[Callable[[], None]]:
    """Give the block a flag of its own, and yield the function that sets it. The outer flag sets it too.

    Threads share the flag if they start with a copy of the block's context, as Prefect's tasks do.
    """
    with _using(_Flag(outer=_current.get())) as flag:
        yield flag.set


@contextlib.contextmanager
def shielded() -> Iterator[None]:
    """Let the block wait and run processes although the work is cancelled. That is for cleaning up."""
    with _using(_Flag()):
        yield


@contextlib.contextmanager
def _using(flag: _Flag) -> Iterator[_Flag]:
    token = _current.set(flag)
    try:
        yield flag
    finally:
        _current.reset(token)


def run_until_signalled(work: Callable[[], _T], *, deadline: int = 0) -> _T:
    """Do the work in a thread, while this one, the main thread, turns signals into cancellation.

    After `deadline` seconds, if given, SIGALRM cancels it. The handlers stay, so this is for a whole program.
    """
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
        # A background shell starts with SIGINT ignored, which is undone. Under nohup, SIGHUP stays ignored.
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
            signal.signal(signum, _on_signal)
    signal.alarm(deadline)
    with futures.ThreadPoolExecutor(1, "donewhen") as thread:
        future = thread.submit(work)
        while not future.done():  # a signal that another thread receives would not end a wait with no limit
            futures.wait([future], _POLL)
    signal.alarm(0)
    return future.result()


def _on_signal(signum: int, _frame: object) -> None:
    if not _OF_THE_PROCESS.signum:
        _OF_THE_PROCESS.set(signum)
        faulthandler.dump_traceback_later(LONGEST_CLEANUP, exit=True, file=2)
