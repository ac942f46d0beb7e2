"""Gives each file one name on a disk that ignores case, where `Notes.md` and `notes.md` are the same file."""

import os
from collections import Counter
from collections.abc import Set
from pathlib import Path


def ignores_case(folder: Path) -> bool:
    """Tell whether the folder has an entry that also answers to another spelling."""
    names = set(os.listdir(folder))
    other = next((name.swapcase() for name in names if name.isascii() and name.swapcase() not in names), None)
    return other is not None and os.path.lexists(folder / other)


class Spelling:
    """The names of the files below `root`, as the disk has them at one moment."""

    def __init__(self, root: Path, tracked: Set[str]) -> None:
        self._root = root
        self._listings: dict[str, dict[str, str]] = {}
        self._in_the_index = Counter(path.casefold() for path in tracked)
        self.tracked = {self._respelled(path) for path in tracked}
        """The tracked paths, with the file names of the disk. Their folders stay as git spells them."""

    def aliases(self, paths: Set[str]) -> set[str]:
        """Return those paths that only lead to a file which is really called otherwise."""
        return set(filter(self._is_an_alias, paths))

    def _is_an_alias(self, path: str) -> bool:
        if path in self.tracked:
            return False
        if path.casefold() in self._in_the_index:
            return True
        while path and self._on_disk(path) == path:
            path = path.rpartition("/")[0]
        return bool(path)

    def _respelled(self, path: str) -> str:
        has_a_twin = self._in_the_index[path.casefold()] > 1  # another disk has put both in git, and both stay
        return path if has_a_twin else self._on_disk(path)

    def _on_disk(self, path: str) -> str:
        """Return the path with its last name as the disk spells it."""
        folder, slash, name = path.rpartition("/")
        if folder not in self._listings:
            try:
                names = os.listdir(self._root / folder)
            except OSError:
                names = []
            self._listings[folder] = {each.casefold(): each for each in names}
        return folder + slash + self._listings[folder].get(name.casefold(), name)
