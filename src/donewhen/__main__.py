"""Starts the `donewhen` command."""

import gc
import signal
import sys
from typing import NoReturn

from donewhen.interrupt import Interrupted

if sys.platform == "win32":
    sys.exit("donewhen runs on Linux and macOS. On Windows, use WSL.")

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)


def _ignore_signals() -> None:
    for signum in _SIGNALS:
        signal.signal(signum, lambda *_: None)


def _interrupt(signum: int, _: object) -> NoReturn:
    _ignore_signals()  # ending the agent and saving the cursor must not be cut short
    raise Interrupted(signum)


def catch_signals(deadline: int = 0) -> None:
    """Each raises `Interrupted`, and so does the deadline, in seconds."""
    for signum in _SIGNALS:
        # A background shell starts with SIGINT ignored, which is undone. Under nohup, SIGHUP stays ignored.
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
            signal.signal(signum, _interrupt)
    signal.alarm(deadline)


def main() -> int:
    catch_signals()
    gc.set_threshold(300_000)  # importing makes many objects and no garbage
    try:
        from donewhen import cli

        return cli.main()
    except Interrupted as interrupt:
        return interrupt.code
    finally:
        _ignore_signals()  # all that is left is to wait for the embedded server to end
        gc.freeze()  # a last collection is not worth waiting for


if __name__ == "__main__":
    sys.exit(main())
