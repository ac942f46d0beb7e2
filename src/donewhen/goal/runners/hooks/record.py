"""Writes one run of a runner as JSON lines: cases, errors, and a last line which says that the run came to its end."""

from __future__ import annotations

import json
import os
import time
from typing import Callable  # noqa: UP035

FOLDER = "DONEWHEN_RUNS"
ADDED = "DONEWHEN_ADDED"
"""JSON: for each variable, the text that the hooks added to it."""


def _new_file(runner: str) -> str:
    path = os.path.join(os.environ[FOLDER], f"{time.time_ns()}-{os.getpid()}.{runner}")
    open(path, "x").close()
    return path


def loading(runner: str) -> Callable[[], None]:
    """Leave an unfinished record until the returned function is called, as the project's code may exit when loaded."""
    if not wanted():
        return lambda: None
    path = _new_file(runner)
    return lambda: os.remove(path)


class RunRecord:
    """The record of one run. While it is open the hooks are off, so a runner that a test starts records nothing."""

    def __init__(self, runner: str) -> None:
        self._path = _new_file(runner)
        added = json.loads(os.environ[ADDED])
        self._hooked = {name: os.environ.pop(name) for name in added if name in os.environ}
        for name, value in self._hooked.items():
            rest = value.replace(added[name] + os.pathsep, "").replace(added[name], "")
            if rest.strip():
                os.environ[name] = rest
        self.lines: list[dict[str, object]] = []

    def case(self, **fields: object) -> dict[str, object]:
        """Add a case and return it. It may be updated until the record is closed."""
        self.lines.append(fields)
        return fields

    def error(self, message: str) -> None:
        self.lines.append({"error": message})

    def close(self) -> None:
        os.environ.update(self._hooked)
        with open(self._path, "w") as file:
            file.writelines(json.dumps(line) + "\n" for line in [*self.lines, {"end": True}])


def wanted() -> bool:
    return FOLDER in os.environ
