"""Puts a tree back on the disk."""

import contextlib
import errno
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePosixPath

from donewhen.errors import UsageError
from donewhen.system import files, text
from donewhen.system.scratch import scratch_folder_in
from donewhen.workspace.history import folders_of, submodules_changed, with_files
from donewhen.workspace.originals import Originals
from donewhen.workspace.spelling import ignores_case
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
        self._workspace = workspace
        self._now = now
        self._target = target
        self.submodules = submodules_changed(workspace, now, target)
        """They are left as they are."""
        self._originals = originals or Originals(workspace)
        unseen = originals.differing(target) if originals else []
        diff = dict.fromkeys(unseen, "M") | workspace.diff(now, target)
        self.paths = sorted(diff.keys() - {*leave, *self.submodules})
        self._written = {path for path in self.paths if diff[path] != "D"}
        self._same: Callable[[str], str] = str
        """Gives the same for all the paths that the disk takes for one."""
        if ignores_case(workspace.root):
            self._same = str.casefold
            removed = {path.casefold() for path in set(self.paths) - self._written}
            self._written |= {path for path in workspace.files(target) if path.casefold() in removed}
        self._folders = folders_of(self._written)
        self.at_stake = {*self.paths, *self._written, *self._folders}
        """The paths at which a file may be overwritten or removed."""

    def tree_at_stake(self) -> str:
        """Return `now`, with the ignored files that stand in the way."""
        return with_files(self._workspace, self._now, self.in_the_way())

    def in_the_way(self) -> list[str]:
        """List the ignored files that would be replaced. Raises if a whole folder of them would be."""
        root = self._workspace.root
        same = self._same
        held = set(map(same, self._workspace.files(self._now)))
        found = []
        for path in sorted(self._written | self._folders):
            is_behind_a_link = any((root / folder).is_symlink() for folder in folders_of([path]))
            if is_behind_a_link or same(path) in held or not os.path.lexists(root / path):
                continue
            if (root / path).is_symlink() or not (root / path).is_dir():
                found.append(path)
            elif path in self._written:
                unkept = sorted(each for each in files.under(root, f"{path}/") if same(each) not in held)
                if unkept:
                    holds = f"holds what git ignores: {text.listing(unkept)}"
                    raise UsageError(f"{path} would become a file, and {holds}. Move that first")
        return found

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
        with scratch_folder_in(workspace.root) as folder:
            with workspace.index_of(self._target) as git:
                from_top = sorted(repository.prefix + path for path in paths)
                options = ("-z", "--force", f"--prefix={folder}/top/", "--stdin")
                git.within(repository.top)("checkout-index", *options, given=from_top)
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
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        try:
            (staging / path).replace(file)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with scratch_folder_in(file.parent) as beside:  # another disk is mounted there
                Path(shutil.move(staging / path, beside / "whole")).replace(file)

    def _remove(self, paths: set[str]) -> None:
        root = self._workspace.root
        for path in paths:
            (root / path).unlink(missing_ok=True)
        needed = {self._same(folder): folder for folder in self._folders}
        for folder in sorted(folders_of(paths) - self._folders, reverse=True):
            if not (root / folder).is_dir():
                continue
            if respelled := needed.get(self._same(folder)):
                (root / folder).rename(root / respelled)
            elif not any((root / folder).iterdir()):
                (root / folder).rmdir()
