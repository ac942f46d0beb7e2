"""Keeps one embedded server for an attached session, so that only its first beat waits for one to start.

The keeper is a small process that owns the server and names it in a file, which only the user can read. A hook holds
a shared lock on that file while it uses the server. The keeper, and the server with it, ends when the agent's process
does, when the goal no longer gates the session, or after a long time without a beat.
"""

import contextlib
import fcntl
import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from donewhen.state import processes
from donewhen.state.prefect.launch import Launched, failed_start, for_this_process
from donewhen.state.session_files import SessionFiles

LONGEST_IDLE = 30 * 60
_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh"}


@functools.cache
def for_the_session(home: Path) -> Launched:
    """Return the kept server of the goal with this home, and start one if there is none."""
    note = SessionFiles(home)
    fcntl.flock(os.open(note.server, os.O_CREAT | os.O_RDONLY, 0o600), fcntl.LOCK_SH)  # held until this process ends
    note.server.touch()
    note.server_log.touch()
    if not _named_in(note):
        agent = next((each.pid for each in psutil.Process().parents() if each.name() not in _SHELLS), os.getpid())
        subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(home), str(agent)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # the agent waits for as long as anything holds the hook's output open
            start_new_session=True,
        )
    if launched := _named_in(note):
        return launched
    raise failed_start(note.server_log.read_bytes())


def _named_in(note: SessionFiles) -> Launched | None:
    """Return the server that the note names, unless that has ended: its port may be another program's by now."""
    with contextlib.suppress(OSError, ValueError):
        named = json.loads(note.server.read_bytes())
        if processes.is_running(named["process"]):
            return Launched(named["address"], named["password"], named["process"]["pid"], note.server_log.read_bytes)
    return None


def _keep(note: SessionFiles, agent_pid: int) -> None:
    agent = processes.identify(agent_pid)
    ready, waiting_for_it = os.pipe()
    if os.fork():  # the first process ends once the server is named, which tells the hook to go on
        os.close(waiting_for_it)
        os.read(ready, 1)
        return
    server = for_this_process(lasting=False, log_path=note.server_log)
    named = json.dumps(
        {"address": server.address, "password": server.password, "process": processes.identify(server.pid)}
    )
    with note.server.open("r+") as file:
        file.write(named)
        file.truncate()
        os.close(waiting_for_it)
        while processes.is_running(agent) and _is_wanted(note, server):
            time.sleep(0.5)
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if file.read() == named:
            file.truncate(0)


def _is_wanted(note: SessionFiles, server: Launched) -> bool:
    with contextlib.suppress(OSError):
        named = _named_in(note)
        idle = time.time() - note.server.stat().st_mtime
        return bool(named and named.pid == server.pid and idle < LONGEST_IDLE and note.contract.exists())
    return False


if __name__ == "__main__":
    _keep(SessionFiles(Path(sys.argv[1])), int(sys.argv[2]))
