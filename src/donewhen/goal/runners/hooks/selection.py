"""Reads which tests a narrowed run is about. A hook that leaves the others out says so with `applied`."""

from __future__ import annotations

import json
import os
from pathlib import Path

FILE = "selection.json"
APPLIED = "selection-applied"

_FOLDER = Path(__file__).parent.parent


class Selected:
    def __init__(self, functions: dict[str, list[str] | None]) -> None:
        self._functions = functions
        self.paths = list(functions)

    def holds(self, file: str, function: str) -> bool:
        functions = self._functions.get(os.path.realpath(file), [])
        return functions is None or function in functions


def read() -> Selected | None:
    """Return the selected tests, or None if the run is a whole one."""
    file = _FOLDER / FILE
    return Selected(json.loads(file.read_bytes())) if file.is_file() else None


def applied() -> None:
    (_FOLDER / APPLIED).touch()
