"""What a folder inbox and a file inbox have in common.

A drain calls `take`, saves, works, calls `settle`, saves, calls `release`, saves, and calls `tidy`. After a crash
anywhere, the next drain starts with `release` on what was last saved.
"""

import os
import shutil
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from donewhen.state.inbox.position import Position
from donewhen.system import files


@dataclass(frozen=True)
class Snapshot:
    id: str
    path: Path
    """The copy that the action and the checks are given."""
    count: int
    digest: str
    """The same for exactly the same items."""
    first: str
    """Names the first item."""


def new_id() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:8]}"


def copy_whole(source: Path, target: Path) -> None:
    """Copy a file so that the target appears complete and on disk, or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".donewhen-{files.digest(target.name)}.part")
    shutil.copy2(source, partial)
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    partial.replace(target)


@dataclass
class Inbox(ABC):
    path: Path
    store: Path
    """Where snapshots are kept, outside the workspace."""
    set_aside: Path | None
    warn: Callable[[str], None]

    @abstractmethod
    def take(self, position: Position, most: int | None) -> tuple[Position, Snapshot]: ...

    @abstractmethod
    def is_intact(self, snapshot: Snapshot) -> bool: ...

    @abstractmethod
    def settle(self, position: Position, snapshot: Snapshot, archive: Path | None) -> Position:
        """Return the position that acknowledges the snapshot or, with no archive, sets it aside."""

    @abstractmethod
    def release(self, position: Position, snapshot_id: str) -> tuple[Position, int]:
        """Carry out what was settled, and put back what vanished. Also counts the items that had to stay."""

    @abstractmethod
    def pending(self, position: Position) -> int: ...

    def hand_out(self, snapshot: Snapshot) -> None:
        """Make the copy at `snapshot.path` anew."""
        folder = self.store / snapshot.id
        files.remove(folder / "input")
        shutil.copytree(folder / "kept", folder / "input")

    def tidy(self, position: Position) -> None:
        """Remove what the saved position no longer needs."""
        for name in os.listdir(self.store) if self.store.is_dir() else ():
            if name not in (position.snapshot, position.spool):
                files.remove(self.store / name)

    def guard(self, folder: Path, names: Iterable[str], spare: Path) -> None:
        """Keep a second link to files that an agent's `git clean` could take."""
        for name in names:
            (spare / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(folder / name, spare / name, follow_symlinks=False)
            except FileNotFoundError:
                continue
            except OSError:  # another file system
                shutil.copy2(folder / name, spare / name)

    def put_back(self, spare: Path, folder: Path, names: Iterable[str]) -> None:
        vanished = [name for name in names if not os.path.lexists(folder / name) and (spare / name).exists()]
        for name in vanished:
            copy_whole(spare / name, folder / name)
        if vanished:
            self.warn(f"{len(vanished)} of the files in {folder} vanished during a drain, and were put back")

    def guard_set_aside(self, snapshot_id: str) -> None:
        if self.set_aside:
            self.guard(self.set_aside, files.under(self.set_aside), self.store / snapshot_id / "aside")

    def put_back_set_aside(self, snapshot_id: str) -> None:
        if self.set_aside:
            spare = self.store / snapshot_id / "aside"
            self.put_back(spare, self.set_aside, files.under(spare))
