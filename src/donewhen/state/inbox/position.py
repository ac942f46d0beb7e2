"""The inbox's part of the cursor."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from donewhen.value import Stored


@dataclass(frozen=True)
class Position(Stored):
    kind: Literal["folder", "file"] = "folder"
    source: str = ""
    """The inbox's full path."""
    snapshot: str | None = None
    """The snapshot that is open. Its files are kept until this is cleared."""
    moving_to: str | None = None
    """For a folder: the intent, recorded before the first item is moved."""

    reach: int = 0
    """For a file: how far snapshots have read."""
    reach_digest: str = ""
    """Of the file's inode and its bytes up to `reach`."""
    owed: int = 0
    """How many bytes that snapshots took are not acknowledged yet. They end the spool."""
    spool: str | None = None

    take: int | None = None
    """How many items to take while a poison item is being cornered."""
    failed_items: str = ""
    failures: int = 0
    """How many drains in a row have failed on exactly `failed_items`."""

    def at(self, path: Path) -> Self:
        if path.is_file() or self.owed:  # lines that are owed come first, even if a folder stands where their file was
            return replace(self, kind="file", source=str(path))
        return replace(self, kind="folder" if path.is_dir() else self.kind, source=str(path))

    def failed(self, items: str, count: int) -> Self:
        failures = self.failures + 1 if self.failed_items == items else 1
        return replace(self, failed_items=items, failures=failures, take=count // 2 or None)

    def forgiven(self) -> Self:
        return replace(self, failed_items="", failures=0)
