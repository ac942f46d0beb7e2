"""Speaks to GitHub Actions, which takes some lines of a step's output as commands."""

import io
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from donewhen.proof.rows import Audit
from donewhen.result import Result
from donewhen.system import text

_MOST_TESTS = 50
_START_OF_A_LINE = re.compile(r"(?<![^\r\n])\W+")
_PLACE = re.compile(r"(?P<path>[\w./@+-]*\w)(?::(?P<line>\d+))?")


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def inert(content: str) -> str:
    """Return the text with no workflow command in it. JSON keeps its meaning.

    A command is `::` at the start of a line, or `##[` anywhere.
    """
    content = _START_OF_A_LINE.sub(lambda start: re.sub(":(?=:)", ": ", start[0]), content)
    return content.replace("##[", r"#\u0023[")


class _InertStream(io.BufferedIOBase):
    def __init__(self, target: BinaryIO) -> None:
        self._target = target

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        self._target.write(inert(bytes(data).decode(errors="replace")).encode())
        self._target.flush()
        return len(data)


def make_output_inert() -> None:
    """Keep all that this process prints from being a workflow command, except what `issue` is given."""
    sys.stdout = io.TextIOWrapper(_InertStream(sys.stdout.buffer), "utf-8", "replace", write_through=True)
    sys.stderr = io.TextIOWrapper(_InertStream(sys.stderr.buffer), "utf-8", "replace", write_through=True)


def issue(command: str, *, stderr: bool) -> None:
    print(command, file=sys.__stderr__ if stderr else sys.__stdout__, flush=True)


def annotation(level: str, title: str, message: str, path: str = "", line: str = "") -> str:
    """Return the command that shows this message, at a file if `path` names one from the repository's top."""
    given = {"file": path, "line": line, "title": title}
    properties = ",".join(f"{name}={_escaped(value, also=':,')}" for name, value in given.items() if value)
    return f"::{level} {properties}::{_escaped(message)}"


def _escaped(content: str, also: str = "") -> str:
    return re.sub(f"[%\n{also}]", lambda found: f"%{ord(found[0]):02X}", inert(text.safe(content)))


def annotations(result: Result, root: Path, prefix: str) -> Iterator[str]:
    """Yield an annotation for each finding. `root` is the workspace, and `prefix` its path in the repository."""
    for change in result.changes:
        about = "; ".join(filter(None, [text.listing(change.tests, 10), change.note]))
        if change.needs_person:
            yield annotation("error", f"{change.kind}: needs a maintainer", about or change.kind, prefix + change.path)
        elif change.kind != "added":
            yield annotation("notice", change.kind, about or change.kind, prefix + change.path)
    for row in result.requirements:
        if row.status == "proved":
            continue
        level = "error" if row.required else "warning"
        title = f"{row.id} is {row.status}"
        message = f"{row.evidence}\n{row.next_action}".strip()
        places = [(path, line) for path, line in _files_named(row.evidence, root) if path not in result.to_accept]
        for path, line in places:
            yield annotation(level, title, message, prefix + path, line)
        if not places:
            yield annotation(level, title, message)


def failed_tests(audit: Audit, prefix: str) -> list[str]:
    """Return an annotation for the first tests that keep a requirement open, where the runner names their files."""
    failed = []
    for finding in (finding for row in audit.open for finding in row.unproved):
        suite = finding.check.suite if finding.check else None
        if suite and finding.verdict.report:
            cases = finding.verdict.report.only(suite.cases).having("failed")
            failed += [case for case in cases if case.file and not suite.lets_fail(case.title)]
    commands = (
        annotation(
            "error", text.one_line(case.title), text.one_line(case.message, 2000) or "It fails.", prefix + case.file
        )
        for case in failed[:_MOST_TESTS]
    )
    return list(dict.fromkeys(commands))


def _files_named(evidence: str, root: Path) -> list[tuple[str, str]]:
    """Return each file of the workspace that the text names, with its line if it gives one."""
    named = ((os.path.normpath(found["path"]), found["line"] or "") for found in _PLACE.finditer(evidence))
    inside = ((path, line) for path, line in dict.fromkeys(named) if not path.startswith(("/", "../")))
    # A bare word, such as `test`, is more likely prose.
    return [(path, line) for path, line in inside if (line or re.search("[./]", path)) and os.path.isfile(root / path)]
