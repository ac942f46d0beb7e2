"""Small file operations that the rest share."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

LARGEST = 100_000_000
"""In bytes, for a report, a document or a body that is read whole."""


def stamp(path: Path | str) -> str | None:
    """Return a value that changes whenever the file is written, even with the same bytes, or None if it is absent."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest(value: Any, size: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:size]


def write_whole(path: Path, content: str | bytes, *, new_mode: int = 0o666, staged_in: Path | None = None) -> None:
    """Write a file so that readers see the old content or the new, never half of it.

    A file that exists keeps its mode. A link is replaced, and not followed. The content is first written
    beside it, or in the folder `staged_in`, which must be on the same disk.
    """
    data = content.encode(errors="replace") if isinstance(content, str) else content
    partial = (staged_in or path.parent) / f".donewhen-{os.urandom(8).hex()}"
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, new_mode), "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISREG(old_mode := path.lstat().st_mode):
                    os.fchmod(file.fileno(), stat.S_IMODE(old_mode))
            file.write(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        path.unlink()


def purge(path: Path | str) -> None:
    """Remove it for certain, even where the permission to was taken away, as in Go's cache."""
    pending, folders = [path], []  # no recursion, since a check may leave folders deeper than Python's stack
    while pending:
        each = pending.pop()
        if os.path.isdir(each) and not os.path.islink(each):
            os.chmod(each, 0o700)
            folders.append(each)
            pending += [f"{each}/{name}" for name in os.listdir(each)]
        elif os.path.lexists(each):
            os.unlink(each)
    for folder in reversed(folders):
        os.rmdir(folder)


def relative(path: Path, root: Path) -> str | None:
    """Return `path` as named from `root`, or None if it lies outside."""
    path = Path(os.path.normpath(root / path))
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def entries(root: Path, folder: str) -> Iterator[str]:
    """Yield what `folder` holds, named from `root`. Folders end in `/`, and sockets and pipes are left out."""
    try:
        with os.scandir(root / folder) as found:
            for entry in found:
                if entry.is_dir(follow_symlinks=False):
                    yield f"{folder}{entry.name}/"
                elif entry.is_symlink() or entry.is_file():
                    yield folder + entry.name
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return


def under(root: Path, folder: str = "", skip: Callable[[str], bool] = lambda entry: False) -> Iterator[str]:
    """Yield the files at any depth below `folder`, named from `root`. A folder that is skipped is not looked into."""
    for entry in itertools.filterfalse(skip, entries(root, folder)):
        yield from under(root, entry, skip) if entry.endswith("/") else [entry]


def names(globs: Iterable[str]) -> re.Pattern[str]:
    """Return one regex that finds any glob at any depth. `*` stays inside a name, and `dir/` matches all under it."""
    parts = [re.escape(glob).replace(r"\*", "[^/]*") + ("" if glob.endswith("/") else "/?$") for glob in globs]
    return re.compile(f"(?:^|/)(?:{'|'.join(parts) or '(?!)'})")
