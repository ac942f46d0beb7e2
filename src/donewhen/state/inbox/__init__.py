"""Snapshots and acknowledgment, for folders and for files."""

from collections.abc import Callable
from pathlib import Path

from donewhen.state.inbox.appended import FileInbox
from donewhen.state.inbox.base import Inbox
from donewhen.state.inbox.folder import FolderInbox
from donewhen.state.inbox.position import Position


def inbox_at(position: Position, home: Path, set_aside: Path | None, warn: Callable[[str], None]) -> Inbox:
    kind = FileInbox if position.kind == "file" else FolderInbox
    return kind(Path(position.source), home / "inbox", set_aside, warn)
