"""Runs a child process under a warden, so that nothing it starts outlives it."""

import os
import selectors
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from donewhen.system import warden
from donewhen.system.output import Sink

TRY_LATER = 75
CANNOT_START = (126, 127)
TIMED_OUT = "timed out"

_TICK = 0.2
_PER_RUN = {f"DONEWHEN_{name}" for name in ("BASE", "ENVELOPE", "JUNIT", "SNAPSHOT", "SNAPSHOT_ID", "USAGE")}


@dataclass(frozen=True)
class Exit:
    code: int
    seconds: float
    stopped: str | None
    """Why it was stopped, if it did not end by itself."""


def inherited_environment() -> dict[str, str]:
    """This process's environment, less Prefect's settings and what an outer goal gave it."""
    return {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_") and k not in _PER_RUN}


def new_marker() -> str:
    return f"DONEWHEN_PROCESS_{uuid.uuid4().hex}=1"


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdout: Sink,
    stderr: Sink | None = None,
    stdin: Path = Path(os.devnull),
    marker: str | None = None,
    stop_signal: int = signal.SIGTERM,
    tick: Callable[[], str | None] = lambda: None,
) -> Exit:
    """Run to the end. `tick` is called several times a second, and stops the process by returning a reason.

    Without `stderr`, both streams go to `stdout`. `marker` is a NAME=VALUE by which `warden.sweep` finds strays.
    """
    marker = marker or new_marker()
    name, _, value = marker.partition("=")
    started = ticked = time.monotonic()
    stopped = None
    theirs, ours = os.pipe()
    orders = [str(theirs), f"{stop_signal:d}", marker, str(Path(psutil.__file__).parents[1])]
    with open(ours, "wb") as lifeline, selectors.DefaultSelector() as selector:
        with open(theirs, "rb"), stdin.open("rb") as source:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", warden.__file__, *orders, *argv],
                cwd=cwd,
                env={**env, name: value},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if stderr else subprocess.STDOUT,
                pass_fds=[theirs],
                start_new_session=True,
            )
        with process:
            for pipe, sink in ((process.stdout, stdout), (process.stderr, stderr)):
                if pipe:
                    selector.register(pipe, selectors.EVENT_READ, sink)
            try:
                while _pump(selector, process):
                    if not stopped and (now := time.monotonic()) - ticked >= min(_TICK, timeout):
                        ticked = now
                        if stopped := TIMED_OUT if now - started >= timeout else tick():
                            lifeline.close()
            finally:
                # An interrupted agent still prints what it used, so go on reading until its warden is done.
                lifeline.close()
                while _pump(selector, process):
                    pass
    if process.returncode < 0:  # the warden itself was killed
        warden.sweep(marker)
    return Exit(process.returncode, time.monotonic() - started, stopped)


def _pump(selector: selectors.BaseSelector, process: subprocess.Popen[bytes]) -> bool:
    """Pass on what is ready. False once the process has ended, even if a stray holds a pipe open."""
    if not selector.get_map():
        process.wait()
        return False
    ended = process.poll() is not None
    for key, _ in selector.select(0 if ended else _TICK):
        if chunk := os.read(key.fd, 1 << 20):
            key.data(chunk)
        else:
            selector.unregister(key.fileobj)
    return not ended
