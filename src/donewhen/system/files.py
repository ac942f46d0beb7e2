"""Small file operations that the rest share."""

import hashlib
import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

LARGEST = 100_000_000
"""In bytes, for a report, a document or a body that is read whole."""


def stamp(path: Path | str) -> str | None:
    """Changes whenever the file is written, even with the same bytes. None if it is absent."""
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}"


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest(value: Any, size: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:size]


def write_whole(path: Path, content: str) -> None:
    """Readers see the old content or the new, never half of it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(content, encoding="utf-8", errors="replace")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_content(path: Path, content: bytes) -> None:
    """Give a file of the user's new bytes, all at once. Its mode stays."""
    partial = path.with_name(f".{path.name}.donewhen")
    try:
        partial.write_bytes(content)
        shutil.copymode(path, partial)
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
    if os.path.isdir(path) and not os.path.islink(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            purge(f"{path}/{name}")
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def relative(path: Path, root: Path) -> str | None:
    """`path` as named from `root`, or None if it lies outside."""
    path = Path(os.path.normpath(root / path))
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def entries(root: Path, folder: str) -> Iterator[str]:
    """What `folder` (ending in `/`) holds, named from `root`. Folders end in `/`; sockets and pipes are left out."""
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
    """The files at any depth below `folder`, named from `root`. A folder that is skipped is not looked into."""
    for entry in itertools.filterfalse(skip, entries(root, folder)):
        yield from under(root, entry, skip) if entry.endswith("/") else [entry]


def names(globs: Iterable[str]) -> re.Pattern[str]:
    """One regex that finds any of the globs at any depth. `*` stays inside a name; `dir/` matches all under it."""
    parts = [re.escape(glob).replace(r"\*", "[^/]*") + ("" if glob.endswith("/") else "/?$") for glob in globs]
    return re.compile(f"(?:^|/)(?:{'|'.join(parts) or '(?!)'})")
