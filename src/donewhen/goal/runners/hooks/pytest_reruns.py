"""Marks the reports of a test that has failed before in this session. Plugins such as flaky hide those failures."""

from __future__ import annotations

import os
from typing import Any, Generator  # noqa: UP035

import pytest

MARK = "donewhen_failed_before"

_IN_WORKER = """
import os, sys
sys.path.append({folder!r})
import {package}
sys.path.pop()
os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), {module!r}]))
"""


def load_in_worker(gateway: Any) -> None:
    """Have an xdist worker on this machine load the plugin, since that is where the tests run."""
    if gateway.spec.popen:
        folder = os.path.dirname(os.path.dirname(__file__))
        gateway.remote_exec(_IN_WORKER.format(folder=folder, package=__package__, module=__name__)).waitclose()


def pytest_addoption() -> None:
    """Keep the plugin from a worker's child processes, which cannot import it."""
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != __name__]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)


@pytest.hookimpl(hookwrapper=True, trylast=True)  # innermost, to see a failure before a plugin rewrites it
def pytest_runtest_makereport(item: Any) -> Generator[None, Any, None]:
    outcome = yield
    if not outcome.excinfo:
        report = outcome.get_result()
        has_failed = report.failed or getattr(item, MARK, False)
        setattr(item, MARK, has_failed)
        setattr(report, MARK, has_failed)
