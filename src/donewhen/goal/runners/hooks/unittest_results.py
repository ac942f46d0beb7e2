"""Records a run of unittest's text runner."""

from __future__ import annotations

import os
import sys
import traceback
import unittest
from typing import Any, Iterator  # noqa: UP035

from . import record, selection

_OUTCOMES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}


def adapt() -> None:
    run = unittest.TextTestRunner.run
    create = unittest.TestProgram.createTests

    def recorded(runner: Any, suite: Any) -> Any:
        if not record.wanted():
            return run(runner, suite)
        _narrow(suite)
        recorder = _Recorder(suite)
        make_result = runner._makeResult
        runner.failfast = False
        runner._makeResult = lambda: recorder.listen_to(make_result())
        result = run(runner, suite)
        del runner._makeResult
        recorder.close()
        return result

    def create_tests(*args: Any, **options: Any) -> None:
        loaded = record.loading("unittest")
        create(*args, **options)
        loaded()

    unittest.TextTestRunner.run = recorded  # type: ignore[method-assign, assignment]
    unittest.TestProgram.createTests = create_tests  # type: ignore[method-assign]


def _tests(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for part in suite:
            yield from _tests(part)
    else:
        yield suite


def _narrow(suite: Any) -> None:
    """Leave only the selected tests in the suite. Its parts keep their classes, which may have their own way to run."""
    selected = selection.read()
    if not selected:
        return
    names = {name for path in selected.paths for name in os.path.splitext(path)[0].split(os.sep)}

    def stays(test: Any) -> bool:
        if isinstance(test, unittest.TestSuite):
            kept = {id(part) for part in list(test) if stays(part)}
            test._tests = [part for part in test._tests if id(part) in kept]
            return True
        case = _describe(test)
        if "stands_for" in case:
            return case["stands_for"].rpartition(".")[2] in names
        return selected.holds(case.get("source") or case.get("file", ""), case["function"])

    stays(suite)
    selection.applied()
    vars(sys.modules["unittest.main"])["_NO_TESTS_EXITCODE"] = 0  # the selected tests may be in the command's next run


def _message(details: tuple[Any, ...]) -> str:
    if details and isinstance(details[-1], tuple):
        return "".join(traceback.format_exception_only(*details[-1][:2]))
    return "unexpected success"


def _describe(test: Any) -> dict[str, str]:
    kind = type(test)
    group, _, name = test.id().rpartition(".")
    if kind.__module__ == "unittest.loader":  # a module that failed to load, or skipped itself
        return {"name": test._testMethodName, "stands_for": test._testMethodName}
    if kind.__module__ in ("doctest", "unittest.case"):
        source = getattr(getattr(test, "_dt_test", None), "filename", None)
        file = os.path.abspath(source) if source else ""
        return {"classname": group, "name": name, "function": name, "source": file}
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    method = getattr(test, "_testMethodName", name)
    return {"classname": kind.__qualname__, "name": method, "function": method, "file": file}


class _Recorder:
    def __init__(self, suite: Any) -> None:
        self._record = record.RunRecord("unittest")
        self._waiting = {id(test): test for test in _tests(suite)}

    def listen_to(self, result: Any) -> Any:
        self._result = result
        for method in ("startTest", *_OUTCOMES):
            setattr(result, method, self._listener(method, getattr(result, method)))
        return result

    def _listener(self, method: str, original: Any) -> Any:
        def listen(test: Any, *details: Any) -> Any:
            if not isinstance(test, unittest.TestCase):
                self._fixture(test.id(), _OUTCOMES[method], details)
            elif method == "startTest" or id(test) in self._waiting:  # Python 3.12.1 starts no test that it skips
                self._waiting.pop(id(test), None)
                self._case = self._record.case(**_describe(test), result="skipped")
            elif _OUTCOMES[method] == "failed" and details[-1:] != (None,):
                self._case.update(result="failed", message=_message(details))
            elif method == "addSuccess":
                self._case["result"] = "passed"
            return original(test, *details)

        return listen

    def _fixture(self, title: str, outcome: str, details: tuple[Any, ...]) -> None:
        """Give the outcome of a fixture, such as `setUpClass (tests.Calc)`, to the tests that it keeps back."""
        owner = title.partition("(")[2].rstrip(")")
        message = f"{title}: {_message(details)}" if outcome == "failed" else ""
        kept_back = [key for key, test in self._waiting.items() if test.id().startswith(f"{owner}.")]
        if title.startswith("setUp") and kept_back:
            for key in kept_back:
                self._record.case(**_describe(self._waiting.pop(key)), result=outcome, message=message)
        elif message:
            self._record.error(message)

    def close(self) -> None:
        if self._waiting or getattr(self._result, "shouldStop", False):
            self._record.error("unittest stopped before it had run every test")
        self._record.close()
