"""The folder that holds a copy. It is kept, so the next copy pays only for what differs."""

import contextlib
import errno
import fcntl
import os
import shutil
import stat
import sys
import time

from donewhen.system import files
from donewhen.workspace.copies.contents import Contents
from donewhen.workspace.copies.paths import PathMap

_LONGEST_TEXT = 1 << 20
_FICLONE = 0x40049409
_SECOND = 10**9

Signature = tuple[int, int, int, int]


def _signature(status: os.stat_result) -> Signature:
    """Return a value that changes with every write, chmod and new hard link, since no program can set the ctime."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Mirror:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.rewritten: set[str] = set()
        """The files that differ from their originals, since they named the workspace."""
        self._copied: dict[str, tuple[Signature, Signature]] = {}
        self._spellings: dict[str, str] = {}

    def update(self, contents: Contents) -> None:
        """Make the mirror hold exactly these contents, with the sources newer than all that was built."""
        if contents.paths.spellings != self._spellings:
            self._copied = {}
            self._spellings = contents.paths.spellings
        kept: set[str] = set()
        self._prune(self.folder, contents, kept)
        needed = sum(status.st_size for target, (_, status) in contents.files.items() if target not in kept)
        if needed > shutil.disk_usage(self.folder).free:  # filling the disk first would harm other programs
            raise OSError(errno.ENOSPC, f"No space left for {needed // 10**6:,} MB", self.folder)
        for folder, mode in contents.folders.items():
            if folder not in kept:
                os.makedirs(folder, mode, exist_ok=True)
        # A second ago: bytecode knows its source only to the second, and must not outlive a quick edit in the copy.
        stamp = time.time_ns() - _SECOND
        for target, (path, status) in contents.files.items():
            is_source = path in contents.sources
            if target not in kept:
                modified = stamp if is_source else min(status.st_mtime_ns, stamp - _SECOND)
                try:
                    made = self.copy_file(path, status, target, contents.paths, modified)
                except (PermissionError, FileNotFoundError):
                    if is_source:
                        raise
                    continue  # checks cannot read it in the workspace either
                self._copied[target] = _signature(status), _signature(made)
            elif is_source:
                os.utime(target, ns=(stamp, stamp))
                self._copied[target] = _signature(status), _signature(os.lstat(target))
        for target, destination in contents.links.items():
            if target not in kept:
                os.symlink(destination, target)

    def _prune(self, folder: str, contents: Contents, kept: set[str]) -> None:
        """Remove all that a trial left or touched, and all that has changed in the workspace."""
        os.chmod(folder, contents.folders[folder])
        kept.add(folder)
        for entry in list(os.scandir(folder)):
            target = entry.path
            if entry.is_dir(follow_symlinks=False) and target in contents.folders:
                self._prune(target, contents, kept)
            elif self._is_current(entry, contents):
                kept.add(target)
            else:
                files.purge(target)

    def _is_current(self, entry: os.DirEntry[str], contents: Contents) -> bool:
        if entry.is_symlink():
            return os.readlink(entry.path) == contents.links.get(entry.path)
        wanted = contents.files.get(entry.path)
        if wanted is None:
            return False
        return self._copied.get(entry.path) == (_signature(wanted[1]), _signature(entry.stat()))

    def copy_file(
        self, path: str, status: os.stat_result, target: str, paths: PathMap, modified: int
    ) -> os.stat_result:
        """Copy a file and rewrite the paths in it. A hard link would let an edit in place reach the original."""
        self.rewritten.discard(target)
        if status.st_size > _LONGEST_TEXT:
            if not _clone(path, target):
                shutil.copyfile(path, target)
            shutil.copymode(path, target)
            os.utime(target, ns=(modified, modified))
            return os.lstat(target)
        # Plain descriptors: file objects would double the time that an environment's many small files take.
        reader = os.open(path, os.O_RDONLY)
        try:
            original = os.read(reader, status.st_size)
        finally:
            os.close(reader)
        content = paths.rewrite(original)
        if content != original:
            self.rewritten.add(target)
        writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode))
        try:
            while content:
                content = content[os.write(writer, content) :]
            os.utime(writer, ns=(modified, modified))
            made = os.fstat(writer)
            if made.st_mode == status.st_mode:
                return made
            os.fchmod(writer, stat.S_IMODE(status.st_mode))  # the umask took something off
            return os.fstat(writer)
        finally:
            os.close(writer)


def _clone(path: str, target: str) -> bool:
    """Make a copy that shares its blocks until one side is written. Return False if the file system cannot."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(path), os.fsencode(target), 0) == 0)
    with open(path, "rb") as reader, open(target, "xb") as writer, contextlib.suppress(OSError):
        fcntl.ioctl(writer, _FICLONE, reader.fileno())
        return True
    return False
