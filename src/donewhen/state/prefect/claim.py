"""One runner per goal.

The claim is a Variable that its holder touches every few seconds. It lapses at once if the holder's process is seen
to be dead, and otherwise when it has not been touched for a while. Prefect's concurrency slots would do neither in
embedded mode, and a file lock would not reach another machine.
"""

import contextlib
import os
import threading
import time
import uuid

import httpx

from donewhen.errors import BusyError
from donewhen.state import processes
from donewhen.state.prefect.api import Api

RENEWAL = 10


class Claim:
    def __init__(self, api: Api, prefix: str) -> None:
        self._api = api
        self._prefix = prefix
        self.name = prefix + uuid.uuid4().hex
        self._value = {"format": 1, **processes.identify(os.getpid())}
        self._lost = threading.Event()
        self._released = threading.Event()
        self.activity = ""
        """What the holder is doing. It goes along with the claim, for `log --follow`."""

    def take(self) -> None:
        """Announce it, then look for rivals. Of two that see each other, the one with the later name gives way."""
        self._released.clear()
        self._api.create(self.name, self._value)
        for _ in range(20):
            rivals = [record for record in self._api.find(self._prefix) if record.name != self.name]
            live = [rival.name for rival in rivals if processes.is_live(rival)]
            if not live:
                for rival in rivals:
                    self._api.delete(rival.name)
                return threading.Thread(target=self._keep_renewing, daemon=True).start()
            if min(live) < self.name:
                break
            time.sleep(0.1)
        raise BusyError("another runner has just claimed this goal")

    def release(self) -> None:
        self._released.set()
        with contextlib.suppress(httpx.HTTPError):
            self._api.delete(self.name)

    def confirm(self) -> None:
        """Ask the server, before doing what cannot be undone."""
        if not self._api.update(self.name, self._value | {"touched": time.time(), "activity": self.activity}):
            self._lost.set()
        self.check()

    def check(self) -> None:
        if self._lost.is_set():
            raise BusyError("another runner has taken this goal over")

    def _keep_renewing(self) -> None:
        sent = ""
        sent_at = time.monotonic()
        while not self._released.wait(1) and not self._lost.is_set():
            if self.activity != sent or time.monotonic() - sent_at >= RENEWAL:
                sent = self.activity
                sent_at = time.monotonic()
                with contextlib.suppress(BusyError, httpx.HTTPError, RuntimeError):  # the server or client is away
                    self.confirm()
