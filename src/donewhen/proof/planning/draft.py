"""What is kept of a planner's work: its requirements, its new test files and their data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from donewhen.errors import UsageError
from donewhen.goal import document
from donewhen.goal.model import Goal, Requirement
from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.new_tests import new_tests_in
from donewhen.workspace.copies.copy import Copy
from donewhen.workspace.workspace import CACHES, Tree


class Objection(Exception):
    """Why a draft goes back, in words for the planner."""


@dataclass(frozen=True)
class NewFile:
    content: bytes
    is_program: bool = False


@dataclass(frozen=True)
class Changes:
    tests: dict[str, NewFile] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    """The other paths that the planner changed."""


def changes_in(copy: Copy, before: Tree) -> Changes:
    kept, dropped = new_tests_in(copy, before)
    return Changes({path: _read(copy, copy.root / path) for path in kept}, dropped)


def held_out_in(copy: Copy, folder: Path, visible: Mapping[str, NewFile]) -> dict[str, NewFile]:
    """By the paths that they run under. Where no test is in a folder, all go beside the visible tests."""
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    found = {name: path for name, path in found.items() if not any(map(CACHES.search, name.split("/")))}
    if not found:
        raise Objection("$DONEWHEN_HELD_OUT holds no tests. Write some there")
    beside = PurePosixPath()
    if not any("/" in name for name in filter(COLLECTED.search, found)):
        beside = PurePosixPath(next(filter(COLLECTED.search, visible), "")).parent
    return {str(beside / name): _read(copy, path) for name, path in found.items()}


def requirements_in(copy: Copy, file: Path) -> list[Requirement]:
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


def _read(copy: Copy, path: Path) -> NewFile:
    return NewFile(copy.translate_back(path.read_bytes()), os.access(path, os.X_OK))


def lay(new: Mapping[str, NewFile], copy: Copy) -> None:
    for path, file in new.items():
        copy.write(path, file.content)
        if file.is_program:
            (copy.root / path).chmod(0o755)


def create(new: Mapping[Path, NewFile]) -> None:
    """All of them or none, and never over a file that exists."""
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
