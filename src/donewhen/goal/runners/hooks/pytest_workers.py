"""Has xdist's workers load the plugins that must be where the tests are collected and run."""

from __future__ import annotations

import os
from typing import Any

PLUGINS = [f"{__package__}.pytest_reruns", f"{__package__}.pytest_selection"]

_IN_WORKER = """
import os, sys
sys.path.append({folder!r})
import {package}
sys.path.pop()
os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), *{modules!r}]))
"""


def load_in_worker(gateway: Any) -> None:
    """Have a worker load the plugins, if it is on this machine."""
    if gateway.spec.popen:
        folder = os.path.dirname(os.path.dirname(__file__))
        code = _IN_WORKER.format(folder=folder, package=__package__, modules=[__name__, *PLUGINS])
        gateway.remote_exec(code).waitclose()


def pytest_addoption() -> None:
    """Keep the plugins from a worker's child processes, which cannot import them."""
    named = os.environ.pop("PYTEST_PLUGINS", "").split(",")
    others = [name for name in named if name and name not in (__name__, *PLUGINS)]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
