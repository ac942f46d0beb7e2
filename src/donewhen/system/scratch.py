"""Temporary folders that do not outlast `kill -9` for good: the next one to be made clears those of the dead."""

import contextlib
import fcntl
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.system import files

_LOCK = "in-use"
_LINK = "elsewhere"


def scratch_root() -> Path:
    """Return the folder that holds all of this user's scratch folders, so that a sandbox can hide them at once."""
    return Path(tempfile.gettempdir()).resolve() / f"donewhen-scratch-{os.getuid()}"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder that only this user can enter."""
    root = scratch_root()
    with contextlib.suppress(FileExistsError):
        root.mkdir(0o700)
    status = root.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
        raise DonewhenError(f"{root} is not a folder of yours. Remove it, or set TMPDIR to another folder")
    _clear_abandoned(root)
    folder = Path(tempfile.mkdtemp(prefix="", dir=root))
    with (folder / "new").open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        (folder / "new").rename(folder / _LOCK)  # only now, or another could take it for a dead one's
        try:
            yield folder
        finally:
            with contextlib.suppress(OSError):  # what stays keeps its lock, so the next command tries again
                _clear(folder)


@contextlib.contextmanager
def scratch_folder_in(parent: Path) -> Iterator[Path]:
    """Yield a scratch folder inside `parent`, for files that must be on its disk. Git ignores it."""
    with scratch_folder() as owner:
        folder = parent.absolute() / _name_elsewhere(owner)
        (owner / _LINK).symlink_to(folder)
        folder.mkdir(0o700)
        (folder / ".gitignore").write_text("*\n")
        yield folder


def write_users_file(path: Path, content: bytes) -> None:
    """Write a file whole, so that a kill leaves nothing beside it that could be taken for work."""
    with scratch_folder_in(path.parent) as folder:
        files.write_whole(path, content, staged_in=folder)


def _name_elsewhere(owner: Path) -> str:
    return f".{owner.name}.donewhen"


def _clear_abandoned(root: Path) -> None:
    for lock in root.glob(f"*/{_LOCK}"):
        with contextlib.suppress(OSError), lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not lock.parent.is_symlink():
                _clear(lock.parent)


def _clear(folder: Path) -> None:
    """Remove a scratch folder, and the one that it has elsewhere. The lock goes last, or a kill would hide the rest."""
    link = folder / _LINK
    if link.is_symlink() and link.readlink().name == _name_elsewhere(folder):
        files.purge(link.readlink())
    for path in set(folder.iterdir()) - {folder / _LOCK}:
        files.purge(path)
    files.purge(folder)
