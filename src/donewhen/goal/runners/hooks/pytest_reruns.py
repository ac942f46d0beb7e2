"""Marks the reports of a test that has failed before in this session. Plugins such as flaky hide those failures."""

from __future__ import annotations

from typing import Any, Generator  # noqa: UP035

import pytest

MARK = "donewhen_failed_before"


@pytest.hookimpl(hookwrapper=True, trylast=True)  # innermost, to see a failure before a plugin rewrites it
def pytest_runtest_makereport(item: Any) -> Generator[None, Any, None]:
    outcome = yield
    if not outcome.excinfo:
        report = outcome.get_result()
        has_failed = report.failed or getattr(item, MARK, False)
        setattr(item, MARK, has_failed)
        setattr(report, MARK, has_failed)
