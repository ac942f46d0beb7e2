"""Records a pytest run, with the names and messages that its own JUnit report would have."""

from __future__ import annotations

import os
from typing import Any, Generator  # noqa: UP035

import pytest
from _pytest.junitxml import bin_xml_escape, mangle_test_address

from . import pytest_reruns, pytest_selection, pytest_workers, record
from .pytest_options import PLUGIN, adapt

_STOPPED = (2, 3)  # pytest's exit codes for an interrupted run and an internal error


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> Generator[None, Any, None]:
    loaded = record.loading("pytest")
    outcome = yield
    if not outcome.excinfo:
        loaded()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if record.wanted():
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(_Recorder(config))
        config.pluginmanager.register(pytest_reruns)
        config.pluginmanager.register(pytest_selection)


def pytest_addoption() -> None:
    """Take the plugin out of the options, now that they are read. A child process may not be able to import it."""
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(PLUGIN, "")


def _reason(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    reason = crash.message if crash else str(report.longrepr)
    if report.when != "call":
        reason = f'failed on {"teardown" if report.when == "teardown" else "setup"} with "{reason}"'
    return bin_xml_escape(reason)


class _Recorder:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._latest: dict[tuple[str, object], dict[str, object]] = {}
        self._retried: set[str] = set()
        self._files: dict[str, str] = {}
        self._collected: set[str] = set()
        self._was_interrupted = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._record = record.RunRecord("pytest")

    def _add(self, node_id: str) -> dict[str, Any]:
        *groups, name = mangle_test_address(node_id)
        prefix = getattr(self._config.option, "junitprefix", None)
        root = getattr(self._config, "rootpath", None) or self._config.rootdir  # before pytest 6.1
        file = os.path.join(str(root), node_id.partition("::")[0])
        return self._record.case(
            classname=".".join([prefix, *groups] if prefix else groups),
            name=bin_xml_escape(name),
            file=self._files.get(node_id, file),
            function=name.partition("[")[0],
            result="skipped",  # until it is seen to pass
        )

    def pytest_itemcollected(self, item: Any) -> None:
        self._files[item.nodeid] = pytest_selection.file_of(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        if not self._config.option.collectonly:
            self._collected.update(item.nodeid for item in session.items)
        yield

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._collected.update(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        pytest_workers.load_in_worker(node.gateway)

    def pytest_keyboard_interrupt(self) -> None:
        self._was_interrupted = True  # by `pytest.exit` too, whatever exit code that asks for

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self._add(report.nodeid)
        elif report.failed:
            case = self._add(report.nodeid)
            last_line = bin_xml_escape(str(report.longrepr)).strip().rpartition("\n")[2].strip()
            origin = ".".join(filter(None, [case["classname"], case["name"]]))
            case.update(result="failed", message=f"collection failure: {last_line}", stands_for=origin)

    def pytest_runtest_logreport(self, report: Any) -> None:
        key = report.nodeid, getattr(report, "node", None)  # xdist's worker
        failed_before = getattr(report, pytest_reruns.MARK, False) and not report.failed
        if report.when == "setup" and failed_before and self._latest.get(key, {}).get("result") == "skipped":
            self._latest[key]["result"] = "rerun"  # a plugin kept back the rest of that try
        if report.when == "setup" or key not in self._latest:
            self._latest[key] = self._add(report.nodeid)
        case = self._latest[key]
        if failed_before:
            self._retried.add(report.nodeid)
        if report.outcome == "rerun":
            self._retried.add(report.nodeid)
            case["result"] = "rerun"
        elif case["result"] in ("failed", "rerun"):
            return
        elif report.failed:
            case.update(result="failed", message=_reason(report))
        elif report.when == "call" and report.passed:
            case["result"] = "flaky" if report.nodeid in self._retried else "passed"
        elif report.skipped:
            case["result"] = "skipped"

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        unreported = self._collected - {node_id for node_id, _ in self._latest}
        self._record.lines = [case for case in self._record.lines if case["result"] != "rerun"]
        if unreported or self._was_interrupted or exitstatus in _STOPPED:
            self._record.error("pytest stopped before it had run every test")
        self._record.close()
        adapt()  # for the next `pytest.main()` in this process
