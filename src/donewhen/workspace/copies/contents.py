"""Lists what a copy must hold, by walking the workspace and what its links lead to."""

import contextlib
import os
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from donewhen.workspace.copies import CopyError
from donewhen.workspace.copies.paths import PathMap, within

# These remember the workspace's files by time or by name, so they could answer for other code than the copy's.
_STALE = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".eslintcache"}
_SYSTEM = (
    *("/bin", "/dev", "/etc", "/lib", "/nix", "/proc", "/run", "/sys", "/System", "/Library", "/opt/homebrew"),
    *("/usr/bin", "/usr/include", "/usr/lib", "/usr/share"),
)


def is_environment(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def is_system(path: str) -> bool:
    return any(within(path, folder) for folder in _SYSTEM)


@dataclass
class Contents:
    """The folders, files and links of a copy, each by its path in the mirror."""

    paths: PathMap
    top: str
    sources: Collection[str]
    """The files of the tree, and the folders above them."""
    is_left_out: Callable[[str], bool]
    is_shared: Callable[[str], bool] | None
    folders: dict[str, int] = field(default_factory=dict)
    files: dict[str, tuple[str, os.stat_result]] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)
    environments: list[str] = field(default_factory=list)

    def leads_back(self, path: str) -> bool:
        """Return whether a path leads to a part of the workspace that the goal does not share."""
        real = os.path.realpath(path)
        return within(real, self.top) and not any(within(real, shared) for shared in self.shared)

    def add_project(self, root: str, *, ignored: bool) -> None:
        self.add(self.top, only_sources=not ignored)
        self.add_folder(self.paths.target(root))
        for path in self.sources:
            if not within(path, self.top) and os.path.isfile(path):
                self.add(path)

    def add(self, path: str, *, only_sources: bool = False) -> None:
        """Take in a file or a folder, unless it is there already."""
        target = self.paths.target(path)
        is_new = target not in self.files and target not in self.links
        if self.add_folder(os.path.dirname(target)) and is_new and os.path.lexists(path):
            self._take(path, target, os.lstat(path), only_sources, installed="/site-packages" in path)

    def add_folder(self, target: str) -> bool:
        """Add a folder and those above it. Return False if one is a link, through which nothing may be written."""
        if target in self.folders or not within(target, self.paths.mirror):
            return True
        if target in self.links or not self.add_folder(os.path.dirname(target)):
            return False
        self.folders[target] = 0o755
        return True

    def add_link(self, target: str, destination: str) -> None:
        if self.add_folder(os.path.dirname(target)) and target not in self.folders and target not in self.files:
            self.links.setdefault(target, destination)

    def _take(self, path: str, target: str, status: os.stat_result, only_sources: bool, installed: bool) -> None:
        if stat.S_ISREG(status.st_mode):
            self.files[target] = path, status
        elif stat.S_ISLNK(status.st_mode):
            self.links[target], outside = self.redirect(path, os.readlink(path))
            if outside and self.paths.target(outside) not in self.folders:
                self.add(outside)
        elif stat.S_ISDIR(status.st_mode):
            self.folders[target] = stat.S_IMODE(status.st_mode) | 0o700
            self._walk(path, target, only_sources, installed)

    def _walk(self, folder: str, target: str, only_sources: bool, installed: bool) -> None:
        entries = self._entries(folder)
        if not installed and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
            self.environments.append(folder)
            installed = True
        for entry in entries:
            path = entry.path
            name = entry.name
            if not installed and (self.is_left_out(path) or (name in _STALE and path not in self.sources)):
                continue
            if (only_sources or self.is_shared) and path not in self.sources:
                if self._share(entry):
                    continue
                if only_sources:
                    self._share_below(entry)
                    continue
            try:
                status = entry.stat(follow_symlinks=False)
            except (FileNotFoundError, PermissionError):  # it has just gone, or its folder can only be listed
                if path in self.sources:
                    raise
                continue
            self._take(path, f"{target}/{name}", status, only_sources, installed or name == "node_modules")

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(folder))
        except (PermissionError, FileNotFoundError):
            if folder in self.sources:
                raise CopyError(f"{folder} cannot be read, so it cannot be copied. Mend its permissions") from None
            return []

    def _share(self, entry: os.DirEntry[str]) -> bool:
        if not self.is_shared or not self.is_shared(entry.path + "/" * os.path.isdir(entry)):
            return False
        self.add_link(self.paths.target(entry.path), entry.path)
        self.shared.append(entry.path)
        return True

    def _share_below(self, folder: os.DirEntry[str]) -> None:
        if self.is_shared and folder.is_dir(follow_symlinks=False):
            for entry in self._entries(folder.path):
                if not self._share(entry):
                    self._share_below(entry)

    def redirect(self, link: str, written: str) -> tuple[str, str | None]:
        """Return what a link must say in the copy, and what must be copied from outside for it to lead there."""
        destination, outside = self._destination(link, _leads_to(link, written))
        if _leads_to(self.paths.target(link), written) == destination:
            return written, outside
        return destination, outside

    def _destination(self, link: str, named: str) -> tuple[str, str | None]:
        if self.paths.place_of(named):
            return self.paths.target(named), None
        real = os.path.realpath(named)
        if self.paths.place_of(real) or within(self.top, real):
            return self.paths.target(real), None
        is_program = os.path.isfile(real) and os.access(real, os.X_OK)  # it finds its libraries by where it lies
        is_shared = self.is_shared and self.is_shared(link + "/" * os.path.isdir(real))
        if is_program or is_shared or is_system(real) or within(self.paths.mirror, real):
            return named, None
        return self.paths.target(real), real


def _leads_to(link: str, written: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(link), written))


def is_larger(path: str, limit: int, but: Callable[[str], bool] = lambda _: False) -> bool:
    """Return whether a path holds more bytes than `limit`, less what `but` matches. For `but`, folders end in `/`."""
    pending = [path.rstrip("/")]
    size = 0
    while pending and size <= limit:
        current = pending.pop()
        with contextlib.suppress(OSError):
            status = os.stat(current, follow_symlinks=current == path.rstrip("/"))
            is_folder = stat.S_ISDIR(status.st_mode)
            if not but(current + "/" * is_folder):
                size += status.st_size
                if is_folder:
                    pending += [f"{current}/{name}" for name in os.listdir(current)]
    return size > limit
