"""Tells when an action has printed nothing and changed no file for too long."""

import contextlib
import os
import time
from pathlib import Path


class IdleClock:
    def __init__(self, limit: float | None, folder: Path) -> None:
        self._limit = limit
        self._folder = folder
        self._last_active = time.monotonic()

    def reset(self) -> None:
        self._last_active = time.monotonic()

    def has_run_out(self) -> bool:
        """Return whether the limit has passed. Files are looked at only once the output has been silent that long."""
        if self._limit is None or time.monotonic() - self._last_active < self._limit:
            return False
        last_change = _last_change(self._folder)
        age = max(time.time() - last_change, 0)
        self._last_active = max(self._last_active, time.monotonic() - age)
        return age >= self._limit


def _last_change(root: Path) -> float:
    """Return when anything under `root` last changed. A deletion shows as a change of its folder."""
    latest = 0.0
    for folder, folders, names in os.walk(root):
        if ".donewhen" in folders:  # donewhen's own logs grow while the agent does nothing
            folders.remove(".donewhen")
        for name in (".", *names):
            with contextlib.suppress(OSError):
                # Unlike the time of modification, this one cannot be set by a program, as `tar` does.
                latest = max(latest, os.lstat(os.path.join(folder, name)).st_ctime)
    return latest
