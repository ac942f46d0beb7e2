"""Undoes what agents do to a task list, which is donewhen's to tick."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from donewhen.goal.task_file import list_path
from donewhen.state.reader import Reader
from donewhen.system import files, text
from donewhen.system.observer import observer
from donewhen.system.scratch import write_users_file
from donewhen.workspace.workspace import Workspace


def copy_for(state: Reader) -> Path:
    """Return the file that holds the list while an agent may be at work. It outlasts a crash."""
    return state.home / "task-list"


def keep(state: Reader) -> None:
    """Note the list as it stands, before an agent or its code runs."""
    if (name := list_path(state.file)) and (state.file.root / name).is_file():
        state.home.mkdir(parents=True, exist_ok=True)
        files.write_whole(copy_for(state), (state.file.root / name).read_bytes())


def put_back(state: Reader, workspace: Workspace) -> None:
    """Make the list what `keep` found. In the user's folder the change may be theirs, so it is saved and named."""
    name = list_path(state.file)
    if not name or not copy_for(state).is_file():
        return
    path = state.file.root / name
    content = copy_for(state).read_bytes()
    if path.is_file() and path.read_bytes() == content:
        return
    if path.is_file() and state.site.is_users_folder:
        saved = state.file.reports / f"changed-{files.file_digest(path)[:8]}-{path.name}"
        saved.parent.mkdir(parents=True, exist_ok=True)
        files.write_whole(saved, path.read_bytes())
        observer().warn(text.safe(f"{name} changed while a task ran, and was put back. The changed one is {saved}"))
    if not path.is_file():
        _remove_if_moved(state, workspace, name)
        files.remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_users_file(path.resolve(), content)


def release(state: Reader, workspace: Workspace) -> None:
    """Put the list back. From here on, a change to it is a person's."""
    put_back(state, workspace)
    copy_for(state).unlink(missing_ok=True)


@contextlib.contextmanager
def watching(state: Reader, workspace: Workspace) -> Iterator[None]:
    """Release the list before the block, in case the last runner could not, and after it."""
    release(state, workspace)
    try:
        yield
    finally:
        release(state, workspace)


def _remove_if_moved(state: Reader, workspace: Workspace, name: str) -> None:
    """Remove the new file that has the list's name, as when an agent has moved it to `completed/`."""
    if not state.baseline:
        return
    for path, how in workspace.diff(state.baseline_in(workspace).commit, workspace.survey().whole).items():
        if how == "A" and PurePosixPath(path).name == PurePosixPath(name).name:
            (workspace.root / path).unlink()
