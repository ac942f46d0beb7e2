"""Puts a tree back on the disk."""

import contextlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from donewhen.errors import UsageError
from donewhen.system import files, text
from donewhen.workspace.git import Git
from donewhen.workspace.history import folders_of, submodules_changed, with_files
from donewhen.workspace.originals import Originals
from donewhen.workspace.workspace import Workspace

_RULES = (".gitattributes", ".gitignore")


class Restoration:
    """What it takes to make the workspace, which holds the tree `now`, hold `target`."""

    def __init__(
        self,
        workspace: Workspace,
        now: str,
        target: str,
        leave: Collection[str] = (),
        originals: Originals | None = None,
    ) -> None:
        """With `originals`, a file is also put back if it differs from those in a way that git cannot see."""
        self._workspace, self._now, self._target = workspace, now, target
        self.submodules = submodules_changed(workspace, now, target)
        """They are left as they are."""
        self._originals = originals or Originals(workspace)
        unseen = originals.differing(target) if originals else []
        diff = dict.fromkeys(unseen, "M") | workspace.diff(now, target)
        self.paths = sorted(diff.keys() - {*leave, *self.submodules})
        self._written = {path for path in self.paths if diff[path] != "D"}
        self._folders = folders_of(self._written)
        self.at_stake = {*self.paths, *self._folders}
        """The paths at which a file may be overwritten or removed."""

    def tree_at_stake(self) -> str:
        """`now`, with the ignored files that stand in the way."""
        root, held, in_the_way = self._workspace.root, set(self._workspace.files(self._now)), set()
        for path in self._written | self._folders:
            is_behind_a_link = any((root / folder).is_symlink() for folder in folders_of([path]))
            if is_behind_a_link or not os.path.lexists(root / path):
                continue
            if (root / path).is_symlink() or not (root / path).is_dir():
                in_the_way.add(path)
            elif path in self._written and (unkept := sorted(set(files.under(root, f"{path}/")) - held)):
                raise UsageError(
                    f"{path} would become a file, and holds what git ignores: {text.listing(unkept)}. Move that first"
                )
        return with_files(self._workspace, self._now, in_the_way - held)

    def carry_out(self) -> None:
        """Change the files. Each is written whole beforehand, so a full disk or a crash never leaves half of one."""
        workspace = self._workspace
        # What is written clears its own way, and may put a link there.
        extra = set(self.paths) - self._written - self._folders
        extra = {path for path in extra if not self._written & folders_of([path])}
        # Git's rules go first, since they decide how the rest is written and what is ignored again.
        rules = {path for path in self.paths if PurePosixPath(path).name in _RULES}
        self._exchange(extra & rules, self._written & rules)
        extra -= rules
        self._exchange(extra - workspace.ignored(extra - workspace.tracked()), self._written - rules)

    def _exchange(self, removed: set[str], written: set[str]) -> None:
        """Remove first: on a disk that ignores case, `Notes.md` and `notes.md` are one file."""
        if not written:
            self._remove(removed)
            return
        with self._staged(written) as staging:
            self._remove(removed)
            for path in sorted(written):
                self._put(staging, path)
        self._originals.restrict_folders(self._target, written)

    @contextlib.contextmanager
    def _staged(self, paths: set[str]) -> Iterator[Path]:
        """Yield a folder on the workspace's own disk, which holds these files as they are to be."""
        workspace = self._workspace
        repository = workspace.repository
        with tempfile.TemporaryDirectory(prefix=".", suffix=".donewhen", dir=workspace.root) as folder:
            Path(folder, ".gitignore").write_text("*\n")  # in case a crash leaves it behind
            with workspace.index_of(self._target) as git:
                from_top = sorted(repository.prefix + path for path in paths)
                options = ("-z", "--force", f"--prefix={folder}/top/", "--stdin")
                Git(repository.top, **git.env)("checkout-index", *options, given=from_top)
            staging = Path(folder, "top", repository.prefix)
            self._originals.put_back(self._target, paths, staging)
            yield staging

    def _put(self, staging: Path, path: str) -> None:
        root = self._workspace.root
        for folder in (root / name for name in sorted(folders_of([path]))):
            if folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        file = root / path
        beside = file.with_name(f".{uuid.uuid4().hex}.donewhen")
        try:
            shutil.move(staging / path, beside)  # a copy, if another disk is mounted there
            if file.is_dir() and not file.is_symlink():
                shutil.rmtree(file)
            beside.replace(file)
        finally:
            beside.unlink(missing_ok=True)

    def _remove(self, paths: set[str]) -> None:
        root = self._workspace.root
        for path in paths:
            (root / path).unlink(missing_ok=True)
        for folder in sorted(folders_of(paths) - self._folders, reverse=True):
            if (root / folder).is_dir() and not any((root / folder).iterdir()):
                (root / folder).rmdir()
