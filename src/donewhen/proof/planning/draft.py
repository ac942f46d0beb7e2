"""What is kept of a planner's work: its requirements, its new test files and their data."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from donewhen.errors import UsageError
from donewhen.goal import document
from donewhen.goal.model import Goal, Requirement
from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.new_tests import NewFile, TestSet
from donewhen.workspace.copies.copy import Copy
from donewhen.workspace.workspace import CACHES


class Objection(Exception):
    """Why a draft goes back, in words for the planner."""


def held_out_in(copy: Copy, folder: Path, visible: TestSet) -> TestSet:
    """Return the held-out tests by the paths that they run under. If none is in a folder, all go beside the visible."""
    found = TestSet.read(folder).rewritten(copy.translate_back)
    found = found.without([path for path in found if any(map(CACHES.search, path.split("/")))])
    if not found:
        raise Objection("$DONEWHEN_HELD_OUT holds no tests. Write some there")
    beside = PurePosixPath()
    if not any("/" in path for path in filter(COLLECTED.search, found)):
        beside = PurePosixPath(next(filter(COLLECTED.search, visible), "")).parent
    return TestSet({str(beside / path): file for path, file in found.items()})


def requirements_in(copy: Copy, file: Path) -> list[Requirement]:
    """Return the requirements in the planner's file. Raises Objection if they cannot be used."""
    if not file.is_file():
        raise Objection("no plan was written to the file $DONEWHEN_PLAN")
    content = copy.translate_back(file.read_bytes())
    if b"DONEWHEN_HELD_OUT" in content or os.fsencode(file.parent) in content:
        raise Objection("the plan names $DONEWHEN_HELD_OUT or a temporary path. Name only paths in the project")
    file.write_bytes(content)
    try:
        return document.read(file, _only_requirements).requirements
    except UsageError as error:
        raise Objection(f"the plan does not load: {error}".replace(str(file), "$DONEWHEN_PLAN")) from None


def _only_requirements(data: dict[str, Any]) -> Goal:
    return Goal.model_validate({"objective": "a draft"} | {key: data[key] for key in data if key == "requirements"})


def create(new: Mapping[Path, NewFile]) -> None:
    """Create all of these files or none, and never write over one that exists."""
    created = []
    try:
        for path, file in new.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as opened:
                created.append(path)
                opened.write(file.content)
            if file.is_program:
                path.chmod(0o755)
    except BaseException:
        for path in created:
            path.unlink()
        raise
