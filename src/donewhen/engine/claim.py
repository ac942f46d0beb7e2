"""One runner per goal.

The claim is a Variable that its holder touches every few seconds. It lapses at once if the holder's process is seen
to be dead, and otherwise when it has not been touched for `LEASE` seconds. Prefect's concurrency slots would do
neither in embedded mode, and a file lock would not reach another machine.
"""

import contextlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import psutil

from donewhen.engine.records import Record, Records
from donewhen.errors import BusyError

LEASE = 90
RENEWAL = 10


def _process_space() -> str:
    """Equal for runners that can see each other's process ids."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    here = [boot.read_text().strip(), os.readlink("/proc/self/ns/pid")] if boot.exists() else []
    return " ".join([socket.gethostname(), *here])


def _started(pid: int) -> str | None:
    """Tells a process from a later one with its id. None if it is dead."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        stat = Path(f"/proc/{pid}/stat")  # counts from boot, so setting the clock does not change it
        return stat.read_text().rpartition(")")[2].split()[19] if stat.exists() else str(process.create_time())
    except (psutil.NoSuchProcess, OSError):
        return None


def _is_live(record: Record) -> bool:
    holder = record.value
    dead = holder.get("space") == _process_space() and _started(holder["pid"]) != holder["started"]
    return record.age < LEASE and not dead


def holder(records: Records) -> str | None:
    """Names the runner that holds the goal, if any."""
    live = next(filter(_is_live, records.find("claim-")), None)
    return f"process {live.value['pid']} on {live.value['space'].split()[0]}" if live else None


@dataclass
class Claim:
    records: Records
    name: str
    value: dict[str, Any]
    lost: threading.Event = field(default_factory=threading.Event)

    def renew(self) -> None:
        if not self.records.update(self.name, self.value | {"touched": time.time()}):
            self.lost.set()

    def confirm(self) -> None:
        """Ask the server, before doing what cannot be undone."""
        self.renew()
        self.check()

    def check(self) -> None:
        if self.lost.is_set():
            raise BusyError("another runner has taken this goal over")


def _enter(claim: Claim) -> None:
    """Announce the claim, then look for rivals. Of two that see each other, the one with the later name gives way."""
    claim.records.create(claim.name, claim.value)
    for _ in range(20):
        rivals = [record for record in claim.records.find("claim-") if record.name != claim.name]
        live = [rival.name for rival in rivals if _is_live(rival)]
        if not live:
            for rival in rivals:
                claim.records.delete(rival.name)
            return
        if min(live) < claim.name:
            break
        time.sleep(0.1)
    raise BusyError("another runner has just claimed this goal")


@contextlib.contextmanager
def claimed(records: Records) -> Iterator[Claim]:
    me = {"space": _process_space(), "pid": os.getpid(), "started": _started(os.getpid())}
    claim = Claim(records, f"claim-{uuid.uuid4().hex}", {"format": 1, **me})
    if running := holder(records):
        raise BusyError(f"another runner holds this goal: {running}")
    done = threading.Event()

    def keep_renewing() -> None:
        while not done.wait(RENEWAL) and not claim.lost.is_set():
            with contextlib.suppress(httpx.HTTPError, RuntimeError):  # the server is away, or the client has closed
                claim.renew()

    try:
        _enter(claim)
        threading.Thread(target=keep_renewing, daemon=True).start()
        yield claim
    finally:
        done.set()
        with contextlib.suppress(httpx.HTTPError):
            records.delete(claim.name)
