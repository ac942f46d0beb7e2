"""Puts a tree back on the disk."""

import os
from collections.abc import Collection
from pathlib import PurePosixPath

from donewhen.errors import UsageError
from donewhen.system import files, text
from donewhen.workspace.git import Git
from donewhen.workspace.history import folders_of, submodules_changed, with_files
from donewhen.workspace.originals import Originals
from donewhen.workspace.workspace import Workspace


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
        workspace, repository = self._workspace, self._workspace.repository
        modes = self._originals.private_modes(self._written)
        with workspace.index_of(self._target) as git:
            written = [repository.prefix + path for path in sorted(self._written)]
            Git(repository.top, **git.env)("checkout-index", "-z", "--force", "--stdin", given=written)
        self._originals.put_back(self._target, self._written, modes)
        # Git has cleared what was in its way, and may have put a link there.
        extra = set(self.paths) - self._written - self._folders
        extra = {path for path in extra if not self._written & folders_of([path])}
        rules = {path for path in extra if PurePosixPath(path).name == ".gitignore"}
        self._remove(rules)
        ignored_again = workspace.ignored(extra - rules - workspace.tracked())
        self._remove(extra - rules - ignored_again)

    def _remove(self, paths: set[str]) -> None:
        root = self._workspace.root
        for path in paths:
            (root / path).unlink(missing_ok=True)
        for folder in sorted(folders_of(paths), reverse=True):
            if (root / folder).is_dir() and not any((root / folder).iterdir()):
                (root / folder).rmdir()
