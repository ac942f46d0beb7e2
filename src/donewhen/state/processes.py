"""What this machine's processes tell: whether a claim's holder lives, and whether we are inside an action."""

import contextlib
import functools
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

import psutil

from donewhen.state.records import Record

LEASE = 90
"""Seconds after which a claim that has not been touched lapses."""
_UNREADABLE = (psutil.Error, OSError, SystemError)
"""On macOS, psutil raises the last two for a process that is just ending."""


def identify(pid: int) -> dict[str, Any]:
    """Return what tells a process from all others, on any machine and at any time."""
    return {"space": _space(), "pid": pid, "started": _started(pid)}


def is_running(identity: dict[str, Any]) -> bool:
    """Return whether that process can be seen to run."""
    return identity["started"] is not None and identify(identity["pid"]) == identity


def is_live(claim: Record) -> bool:
    holder = claim.value
    dead = holder.get("space") == _space() and _started(holder["pid"]) != holder["started"]
    return claim.age < LEASE and not dead


def descends_from(marker: str) -> bool:
    """Return whether this process, or one above it, has that variable."""
    for process in (psutil.Process(), *psutil.Process().parents()):
        # From inside a sandbox the warden's variables cannot be read, so it also names them on its command line.
        with contextlib.suppress(*_UNREADABLE):
            if any(marker in argument.split() for argument in process.cmdline()):
                return True
        with contextlib.suppress(*_UNREADABLE):
            if marker in process.environ():
                return True
    return False


@functools.cache
def _space() -> str:
    """Return a text that is equal for runners that can see each other's process ids."""
    if sys.platform == "darwin":  # a Mac's name changes with its network
        return _output("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid") or socket.gethostname()
    boot = Path("/proc/sys/kernel/random/boot_id")
    here = [boot.read_text().strip(), os.readlink("/proc/self/ns/pid")] if boot.exists() else []
    return " ".join([socket.gethostname(), *here])


def _started(pid: int) -> str | None:
    """Return when a process started, which tells it from a later one with its id. Return None if it is dead."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        if sys.platform == "darwin":  # psutil shifts this time by how far the clock was set since its own import
            return _output("/bin/ps", "-o", "lstart=", "-p", str(pid)) or None
        stat = Path(f"/proc/{pid}/stat")  # counts from boot, so setting the clock does not change it
        return stat.read_text().rpartition(")")[2].split()[19] if stat.exists() else str(process.create_time())
    except (psutil.NoSuchProcess, OSError):
        return None


def _output(*argv: str) -> str:
    env = {"LC_ALL": "C", "TZ": "UTC"}
    return subprocess.run(argv, env=env, capture_output=True, text=True, start_new_session=True).stdout.strip()
