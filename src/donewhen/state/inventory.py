"""Finds all the goals of one repository."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.state import processes
from donewhen.state.reader import TASK_MARK, stored
from donewhen.state.records import Source
from donewhen.state.sites import checkout
from donewhen.system import files
from donewhen.value import Value
from donewhen.workspace.git import Git
from donewhen.workspace.repository import Repository


class Entry(Value):
    goal: str
    state: str
    """How its last run ended, or `running`, `landed` or `unknown`."""
    beats: int = 0
    disk_bytes: int = 0
    where: str


def goals_in(folder: Path, source: Source) -> list[Entry]:
    repository = Repository.around(folder)
    keys = {record.name.split("-")[1] for record in source.find(f"-{files.digest(folder)}-")}
    if repository is None:
        return sorted(_entries(source, keys, "this folder", folder / ".donewhen"), key=lambda entry: entry.goal)
    top = repository.top
    found = list(_entries(source, keys | _keys_in(top, source), "your folder", top / ".donewhen"))
    checkouts, landed = checkout.all_of(top)
    for each in checkouts:
        there = Path(each.folder + each.origin)
        size = _size(Path(each.folder))
        entries = list(_entries(source, _keys_in(there, source), str(there), None))
        for entry in entries or [Entry(goal=each.goal, state="unknown", where=str(there))]:
            found.append(entry.model_copy(update={"disk_bytes": entry.disk_bytes + size}))
    for note in landed:
        found.append(Entry(goal=note.goal, state="landed", beats=note.beats, where=f"commit {note.commit[:10]}"))
    return sorted(found, key=lambda entry: entry.goal)


def _keys_in(top: Path, source: Source) -> set[str]:
    """Return the keys of the states that keep a baseline in a repository. Its ref ends in the start of the key."""
    refs = Git(top)("for-each-ref", "--format=%(refname)", "refs/donewhen/*/baseline", ok=(0, 128)).split()
    starts = {ref.removesuffix("/baseline").rpartition("-")[2] for ref in refs}
    names = (record.name.split("-")[1] for start in starts for record in source.find(f"donewhen-{start}"))
    return {name.partition(TASK_MARK)[0] for name in names}


def _entries(source: Source, keys: set[str], where: str, reports: Path | None) -> Iterator[Entry]:
    for key in sorted(keys):
        try:
            _, cursor, _ = stored(source, key)
        except DonewhenError:
            yield Entry(goal=key[:6], state="unknown", where=where)
            continue
        if cursor is None:
            continue
        state: str = cursor.decision.outcome
        if any(map(processes.is_live, source.find(f"donewhen-{key}-claim-"))):
            state = "running"
        elif state == "running":
            state = "attached" if cursor.attachment.agent else "interrupted"
        size = _size(Path(cursor.home)) if cursor.home else 0
        size += _size(reports / cursor.goal) if reports else 0
        yield Entry(goal=cursor.goal, state=state, beats=cursor.beats_in_all, disk_bytes=size, where=where)


def _size(folder: Path) -> int:
    total = 0
    for path in files.under(folder):
        with contextlib.suppress(OSError):
            total += os.lstat(folder / path).st_size
    return total
