"""A file inbox: each complete line is an item, and the file is never written to.

Lines that a snapshot has taken wait in a spool until they are acknowledged, so rotating the file cannot lose them.
"""

import codecs
import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from donewhen.errors import UsageError
from donewhen.state.inbox.base import Inbox, Snapshot, copy_whole, new_id
from donewhen.state.inbox.position import Position
from donewhen.system import files, text

_CHUNK = 1 << 20


def _open_if_there(path: Path) -> BinaryIO:
    return open(path if path.is_file() else os.devnull, "rb")


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0 and (chunk := file.read(min(size, _CHUNK))):
        size -= len(chunk)
        yield chunk


def _whole_lines(file: BinaryIO, most: int | None) -> tuple[int, int]:
    """Count the complete lines that lie ahead, up to `most`, and their size. The file's position stays."""
    start = file.tell()
    count = 0
    size = 0
    while count != most and (chunk := file.read(_CHUNK)):
        lines = chunk.count(b"\n") if most is None else min(chunk.count(b"\n"), most - count)
        if lines:
            count = count + lines
            size = file.tell() - start - len(chunk.split(b"\n", lines)[-1])
    file.seek(start)
    return count, size


class FileInbox(Inbox):
    @contextlib.contextmanager
    def _opened(self, position: Position) -> Iterator[tuple[BinaryIO, BinaryIO, "hashlib._Hash", bool]]:
        """Open the spool and the file, each at its first pending line.

        With them come the hash of what lies behind, and whether the file was rotated.
        """
        spool = self.store / (position.spool or "")
        has_spool = spool.is_file()
        with _open_if_there(spool) as owed, _open_if_there(self.path) as source:
            inode = b"%d" % os.fstat(source.fileno()).st_ino

            def read_to(offset: int) -> "hashlib._Hash":
                source.seek(0)
                behind = hashlib.sha256(inode)
                for chunk in _chunks(source, offset):
                    behind.update(chunk)
                return behind

            behind = read_to(position.reach)
            if rotated := position.reach > 0 and behind.hexdigest() != position.reach_digest:
                behind = read_to(0)
            if has_spool:
                owed.seek(-position.owed, os.SEEK_END)
            elif position.owed and not rotated:  # the spool is gone, but the file still has its lines
                behind = read_to(max(position.reach - position.owed, 0))
            yield owed, source, behind, rotated

    def take(self, position: Position, most: int | None) -> tuple[Position, Snapshot]:
        with _open_if_there(self.path) as source:
            start = source.read(_CHUNK)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise UsageError(f"the inbox {self.path} is UTF-16, which cannot be cut into lines. Write it as UTF-8")
        if b"\r" in start.rstrip(b"\r") and b"\n" not in start:
            self.warn(f"the lines of {self.path} end in CR alone, so none is an item. End them with LF or CRLF")
        folder = self.store / (snapshot_id := new_id())
        kept = folder / "kept" / self.path.name
        kept.parent.mkdir(parents=True)
        spool = self.store / f"{snapshot_id}.spool"
        with self._opened(position) as (owed, source, behind, rotated), spool.open("w+b") as out:
            if rotated:
                self.warn(
                    f"{self.path} was truncated or replaced, and is read from its start. "
                    "Lines that were removed before any snapshot took them are not seen"
                )
            have, _ = _whole_lines(owed, most)
            shutil.copyfileobj(owed, out)
            for chunk in _chunks(source, _whole_lines(source, most and most - have)[1]):
                behind.update(chunk)
                out.write(chunk)
            position = replace(position, reach=source.tell(), reach_digest=behind.hexdigest(), owed=out.tell())
            out.seek(0)
            os.fsync(out.fileno())
            count, size = _whole_lines(out, most)
            with kept.open("wb") as file:
                file.writelines(_chunks(out, size))
            out.seek(0)
            first = text.one_line(out.readline(1000), 100)
        self.guard_set_aside(snapshot_id)
        snapshot = Snapshot(snapshot_id, folder / "input" / kept.name, count, files.file_digest(kept), first)
        self.hand_out(snapshot)
        return replace(position, snapshot=snapshot_id, spool=spool.name), snapshot

    def is_intact(self, snapshot: Snapshot) -> bool:
        return snapshot.path.is_file() and files.file_digest(snapshot.path) == snapshot.digest

    def settle(self, position: Position, snapshot: Snapshot, archive: Path | None) -> Position:
        kept = self.store / snapshot.id / "kept" / self.path.name
        if self.set_aside and not archive:
            copy_whole(kept, self.set_aside / f"{snapshot.id}{self.path.suffix}")
        owed = position.owed - kept.stat().st_size
        return replace(position, owed=owed, spool=position.spool if owed else None)

    def release(self, position: Position, snapshot_id: str) -> tuple[Position, int]:
        self.put_back_set_aside(snapshot_id)
        return replace(position, snapshot=None), 0

    def pending(self, position: Position) -> int:
        with self._opened(position) as (owed, source, _, _):
            return _whole_lines(owed, None)[0] + _whole_lines(source, None)[0]
