"""Narrows a pytest run, in xdist's workers too. Every file is still collected, since its import can affect any test."""

from __future__ import annotations

from typing import Any, Generator  # noqa: UP035

import pytest
from _pytest.junitxml import mangle_test_address

from . import selection

_NO_TESTS = 5  # pytest's exit code


def file_of(item: Any) -> str:
    return str(getattr(item, "path", None) or item.fspath)


def _function(item: Any) -> str:
    return str(mangle_test_address(item.nodeid)[-1].partition("[")[0])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # outermost, to choose among what the project's own hooks leave
def pytest_collection_modifyitems(items: list[Any]) -> Generator[None, Any, None]:
    yield
    selected = selection.read()
    if selected:
        items[:] = [item for item in items if selected.holds(file_of(item), _function(item))]
        selection.applied()


def pytest_sessionstart(session: Any) -> None:
    coverage = session.config.pluginmanager.get_plugin("_cov")
    if coverage and selection.read():
        coverage.options.cov_fail_under = 0


def pytest_sessionfinish(session: Any) -> None:
    if session.exitstatus == _NO_TESTS and selection.read():
        session.exitstatus = 0  # the selected tests may be in the command's next run
