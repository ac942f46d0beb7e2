"""How a signal ends the command: as an exception, so that the agent is ended and the state is saved on the way out.

Such an exception starts wherever Python happens to be, and it can get lost. A finaliser drops it, and pydantic turns it
into an error of its own, which a caller may catch. So it is raised again until it leaves an `interruptible` block.
"""

import contextlib
import faulthandler
import signal
import sys
from collections.abc import Iterator
from types import FrameType

LONGEST_CLEANUP = 300.0
"""Seconds after a signal at which the process exits, wherever it is stuck. That is as safe as a kill."""
_AGAIN_AFTER = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)


class Interrupted(KeyboardInterrupt):
    def __init__(self, signum: int) -> None:
        self.code = 128 + signum


class _Handler:
    def __init__(self) -> None:
        self.first_signal, self.has_raised, self.is_over = 0, False, False

    def __call__(self, signum: int, frame: FrameType | None) -> None:
        if self.is_over:
            return
        if not self.first_signal:
            self.first_signal = signum
            signal.setitimer(signal.ITIMER_REAL, _AGAIN_AFTER, _AGAIN_AFTER)
            faulthandler.dump_traceback_later(LONGEST_CLEANUP, exit=True, file=2)
        is_cleaning_up = self.has_raised and sys.exception() is not None
        if not is_cleaning_up and not _is_importing(frame):
            self.has_raised = True
            raise Interrupted(self.first_signal)


_handler = _Handler()


def _is_importing(frame: FrameType | None) -> bool:
    """An import that is cut short can keep Python's import lock, for which other threads would wait for ever."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib._bootstrap"):
        frame = frame.f_back
    return frame is not None


def catch_signals(deadline: int = 0) -> None:
    """Have each signal raise `Interrupted`, and the deadline too, which is in seconds."""
    for signum in _SIGNALS:
        # A background shell starts with SIGINT ignored, which is undone. Under nohup, SIGHUP stays ignored.
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
            signal.signal(signum, _handler)
    sys.unraisablehook = lambda lost: None if lost.exc_type is Interrupted else sys.__unraisablehook__(lost)
    signal.alarm(deadline)


def ignore_signals() -> None:
    _handler.is_over = True
    signal.alarm(0)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Mark the work that a signal is to end. After a signal, any error leaves this block as `Interrupted`."""
    try:
        yield
    except Exception as error:
        if _handler.first_signal:
            raise Interrupted(_handler.first_signal) from error
        raise
    finally:
        if _handler.first_signal:
            ignore_signals()
