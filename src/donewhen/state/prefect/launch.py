"""Starts the embedded server's process. It imports no Prefect, so a command can call it before all else."""

import atexit
import functools
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.system import text

NO_TELEMETRY = {"DO_NOT_TRACK": "1"}
"""What Prefect's client must find in the environment, from its import on, if it is to report nothing to its makers."""


@dataclass(frozen=True)
class Launched:
    """A server that may still be starting. Its port is open already, so a request waits until it is ready."""

    address: str
    password: str
    pid: int
    output: Callable[[], bytes]
    """Returns what it has printed."""


def failed_start(output: bytes) -> DonewhenError:
    """Return the error for a server that printed this and did not start."""
    lines = [line for line in text.safe(output).splitlines() if "Error" in line]
    home = os.environ.get("PREFECT_HOME") or "~/.prefect"
    cause = lines[-1] if lines else "it gave no reason"
    return DonewhenError(f"the embedded Prefect server in {home} did not start: {cause}")


@functools.cache
def for_this_process(*, lasting: bool, log_path: Path | None = None) -> Launched:
    """Start a server that ends with this process, however that ends. A `lasting` one has the UI and the scheduler."""
    password = f"donewhen:{secrets.token_urlsafe(16)}"
    env = os.environ | {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_UI_ENABLED": str(lasting),
        "PREFECT_SERVER_UI_API_URL": "/api",
    }
    module = [sys.executable, "-P", "-m", f"{__package__}.server_process"]
    log = log_path.open("w+b") if log_path else tempfile.TemporaryFile()  # noqa: SIM115
    with socket.create_server(("127.0.0.1", 0)) as listener:
        child = subprocess.Popen(
            [*module, str(listener.fileno()), *["--lasting"] * lasting],
            env=env,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C must not end it before the cursor is saved
        )
        atexit.register(child.communicate)  # closes its stdin, and waits until it has saved the task runs
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    return Launched(address, password, child.pid, lambda: os.pread(log.fileno(), 1 << 20, 0))
