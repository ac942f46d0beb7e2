"""A folder inbox: each file is an item, and acknowledging moves it."""

import errno
import json
import os
import shutil
import uuid
from dataclasses import replace
from pathlib import Path

from donewhen.state.inbox.base import Inbox, Snapshot, copy_whole, new_id
from donewhen.state.inbox.position import Position
from donewhen.system import files


def _is_no_item(entry: str) -> bool:
    name = os.path.basename(entry.rstrip("/"))
    return name.startswith(".") or name.endswith((".tmp", ".part"))


def _holds(path: Path, digest: str) -> bool:
    return os.path.isfile(path) and files.file_digest(path) == digest


class FolderInbox(Inbox):
    def _items(self) -> list[str]:
        return [name for name in files.under(self.path, skip=_is_no_item) if os.path.isfile(self.path / name)]

    def _age(self, name: str) -> tuple[int, str]:
        try:
            return os.stat(self.path / name).st_mtime_ns, name
        except FileNotFoundError:
            return 0, name

    def _manifest(self, snapshot_id: str) -> dict[str, str]:
        manifest: dict[str, str] = json.loads((self.store / snapshot_id / "items.json").read_text())
        return manifest

    def take(self, position: Position, most: int | None) -> tuple[Position, Snapshot]:
        folder = self.store / (snapshot_id := new_id())
        (folder / "kept").mkdir(parents=True)
        names = sorted(self._items(), key=self._age)
        manifest = {}
        for name in names[:most]:
            kept = folder / "kept" / name
            if "/" in name:
                kept.parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copy2(self.path / name, kept)
            except FileNotFoundError:  # its producer took it back
                continue
            manifest[name] = files.file_digest(kept)
        self.guard(self.path, (name for name in names if name not in manifest), folder / "spare")
        self.guard_set_aside(snapshot_id)
        (folder / "items.json").write_text(json.dumps(manifest))
        first = next(iter(manifest), "")
        snapshot = Snapshot(snapshot_id, folder / "input", len(manifest), files.digest(manifest), first)
        self.hand_out(snapshot)
        return replace(position, snapshot=snapshot_id), snapshot

    def is_intact(self, snapshot: Snapshot) -> bool:
        manifest = self._manifest(snapshot.id)
        same_names = set(files.under(snapshot.path)) == manifest.keys()
        return same_names and all(_holds(snapshot.path / name, digest) for name, digest in manifest.items())

    def settle(self, position: Position, snapshot: Snapshot, archive: Path | None) -> Position:
        if archive:
            return replace(position, moving_to=str(archive / snapshot.id))
        assert self.set_aside
        taken = os.path.lexists(self.set_aside / snapshot.first) or "/" in snapshot.first
        taken = taken or (self.store / snapshot.id / "aside" / snapshot.first).exists()
        return replace(position, moving_to=str(self.set_aside / snapshot.id if taken else self.set_aside))

    def release(self, position: Position, snapshot_id: str) -> tuple[Position, int]:
        folder = self.store / snapshot_id
        stayed = 0
        if not (folder / "items.json").exists():
            self.warn(f"the snapshot {snapshot_id} is gone from {self.store}, so what it held stays pending")
            staged = self._staging(snapshot_id)
            for name in list(files.under(staged)):
                self._return(staged / name, name)
        elif position.moving_to:
            moves = self._manifest(snapshot_id).items()
            stayed = sum(not self._move(snapshot_id, name, digest, Path(position.moving_to)) for name, digest in moves)
        else:
            self.put_back(folder / "kept", self.path, self._manifest(snapshot_id))
        self.put_back(folder / "spare", self.path, files.under(folder / "spare"))
        self.put_back_set_aside(snapshot_id)
        files.remove(self._staging(snapshot_id))
        return replace(position, snapshot=None, moving_to=None), stayed

    def _staging(self, snapshot_id: str) -> Path:
        return self.path / f".donewhen-{snapshot_id}"

    def _move(self, snapshot_id: str, name: str, digest: str, destination: Path) -> bool:
        """Move one item, if it is still what the snapshot took. Any step may have been done before a crash."""
        source = self.path / name
        staged = self._staging(snapshot_id) / name
        target = destination / name
        if not os.path.lexists(staged):
            if os.path.lexists(target):
                return True
            if not os.path.lexists(source):
                copy_whole(self.store / snapshot_id / "kept" / name, target)
                return True
            if not _holds(source, digest):
                return False
            # A producer can replace the item between that look and this rename, so look again once it is ours.
            staged.parent.mkdir(parents=True, exist_ok=True)
            source.rename(staged)
        if staged.is_symlink():  # the link may be relative, so what is archived is its content
            copy_whole(self.store / snapshot_id / "kept" / name, target)
        elif not _holds(staged, digest):
            self._return(staged, name)
            return False
        else:
            _rename(staged, target)
        staged.unlink(missing_ok=True)
        return True

    def _return(self, staged: Path, name: str) -> None:
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(staged, target)
        except OSError:  # a still newer item has the name
            staged.rename(target.with_name(f"{uuid.uuid4().hex[:8]}-{target.name}"))
        staged.unlink(missing_ok=True)

    def pending(self, position: Position) -> int:
        return len(self._items())


def _rename(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy_whole(source, target)
