"""Reads JUnit reports as real runners write them. Headers lie, so the cases are what is counted."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from donewhen.goal.runners.report import Case, Outcome, Report
from donewhen.system import files, output, text

NO_REPORT = "no JUnit report was written during this run"

_FAILED = {"failure", "error", "rerunFailure", "rerunError"}
_FLAKY = {"flakyFailure", "flakyError"}
_SKIPPED_STATUS = {"notrun", "disabled", "skipped", "suppressed", "ignored"}
_FAILED_STATUS = {"fail", "failed", "failure", "error"}
_SOURCE_FILE = re.compile(r"[^\s]+\.(?:[cm]?[jt]sx?|py|rb|php)")


def read(paths: Sequence[Path], root: Path) -> Report | str:
    """Return the files as one report, or say why they are no evidence."""
    report = Report()
    for path in paths:
        if path.stat().st_size > files.LARGEST:
            return f"the report {path.name} is over the limit of 100 MB"
        try:
            _read_into(report, path, f"{root}/")
        except DefusedXmlException:
            return f"the report {path.name} declares XML entities, which are never expanded"
        except (ParseError, LookupError, ValueError, OSError) as error:
            return f"the report {path.name} is not readable XML ({error})"
    return report if paths else NO_REPORT


def _read_into(report: Report, path: Path, root: str) -> None:
    open_elements: list[tuple[Element, int]] = []
    recorded = 0  # failures seen so far, to hold against each header
    for event, element in iterparse(path, ("start", "end")):
        element.tag = element.tag.rpartition("}")[2]
        if event == "start":
            open_elements.append((element, recorded))
            continue
        _, recorded_before = open_elements.pop()
        parent = open_elements[-1][0] if open_elements else Element("")
        if element.tag in _FAILED | _FLAKY:
            recorded += 1
            if parent.tag in ("testsuite", "testsuites"):
                report.errors.append(f"{parent.get('name', 'a suite')}: {_message(element, root)}")
        elif element.tag == "testcase" and parent.get("name") == "pytest" and "name" not in element.attrib:
            report.errors.append("pytest stopped before it had run every test")  # it names a test once that ends
        elif element.tag == "testcase":
            report.cases.append(_case(element, parent, root))
        elif element.tag in ("testsuite", "testsuites"):
            claimed = _number(element, "failures") + _number(element, "errors")
            if claimed > recorded - recorded_before:
                report.errors.append(f"{element.get('name') or 'the header'} records {claimed} failures or errors")
                recorded = recorded_before + claimed
            tries = len(element.findall("testcase"))
            if 0 < _number(element, "tests") < tries:
                report.has_reruns = True
                if element.get("name") == "pytest":
                    report.cases[-tries:] = _last_tries(report.cases[-tries:])
        if element.tag in ("testcase", "system-out", "system-err"):
            element.clear()


def _last_tries(cases: list[Case]) -> list[Case]:
    """Return each test's last try. pytest writes a try that failed and was run again as a clean case."""
    last: dict[str, Case] = {}
    for case in cases:
        earlier = last.get(case.title)
        if earlier is None or earlier.result != "failed":
            last[case.title] = replace(case, result="flaky") if earlier and case.passed else case
    return list(last.values())


def _number(element: Element, name: str) -> int:
    value = element.get(name, "").strip()
    return int(value) if value.isdecimal() else 0


def _message(element: Element, root: str) -> str:
    message = element.get("message", "").strip()
    body = (element.text or "").strip()
    if message == "collection failure":
        message += f": {text.last_line(body)}"
    return output.shortened(message or body, 2000).replace(root, "")


def _case(element: Element, suite: Element, root: str) -> Case:
    said = {element.get(name, "").lower() for name in ("status", "result")}
    tags = {child.tag for child in element}
    failures = [child for child in element if child.tag in _FAILED]
    result: Outcome = "passed"
    if any(child.tag == "skipped" and child.get("type") == "todo" for child in element):
        result = "skipped"
        failures = []
    elif failures or said & _FAILED_STATUS:
        result = "failed"
    elif "skipped" in tags or said & _SKIPPED_STATUS:
        result = "skipped"
    elif tags & _FLAKY:
        result = "flaky"
    classname = element.get("classname", "")
    name = element.get("name", "")
    places = (suite.get("file"), classname, suite.get("name"))
    guesses = (place for place in places if place and _SOURCE_FILE.fullmatch(place.replace(root, "")))
    file = element.get("file") or next(guesses, "")
    classname, name, file = (value.replace(root, "") for value in (classname, name, file))
    file = file.replace("\\", "/")
    message = _message(failures[0], root) if failures else ""
    function = re.sub(r"[\[(].*|^(?:\w+::)+|(?<=\w)/.*", "", name) if " " not in name.split("[")[0] else name
    origin = _stands_for(classname, name, file, message)
    if origin and classname == "test" and result == "passed" and Path(root, origin).is_file():
        result = "skipped"  # node's stand-in for a file with no tests
    return Case(classname, name, file, result, message, function, origin)


def _stands_for(classname: str, name: str, file: str, message: str) -> str | None:
    """Return the file or package, if this is the case that a runner makes up for one that it could not load."""
    if name in ("[build failed]", "[setup failed]", "TestMain", "initializationError"):
        return classname or file
    if message.startswith("collection failure"):
        return ".".join(filter(None, [classname, name]))
    if classname == "unittest.loader._FailedTest":
        return name
    made_up = classname in ("", "test", name, "Test suite failed to run")
    return name.replace("\\", "/") if made_up and _SOURCE_FILE.fullmatch(name) else None
