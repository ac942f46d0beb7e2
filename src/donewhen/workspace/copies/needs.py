"""The two values that the files in `tools/` work with: each takes a `Project` and returns its `Needs`."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.system.place import Place
from donewhen.workspace.copies.contents import Contents
from donewhen.workspace.copies.mentions import Mentions
from donewhen.workspace.copies.paths import within


@dataclass(frozen=True)
class Project:
    top: str
    """The folder that is copied whole."""
    place: Place
    """The workspace, which is `top` or a folder in it."""
    mirror: str
    sources: Collection[str]
    """The full paths of the tree's files, and of the folders above them."""
    with_ignored: bool
    """Whether the copy holds what git ignores."""
    named: Mentions
    """What the commands that will run in the copy name."""
    paths: Set[str]
    """Every path that those commands or their variables name, and the folders directly in the workspace."""

    @property
    def root(self) -> Path:
        return self.place.root

    @property
    def env(self) -> Mapping[str, str]:
        return self.place.env

    def holds(self, path: str) -> bool:
        """Return whether a path leads into the project."""
        return within(os.path.realpath(path), self.top)

    def sources_named(self, name: str) -> list[Path]:
        return [Path(path) for path in self.sources if path.endswith(f"/{name}")]


@dataclass(frozen=True)
class Needs:
    """What a copy needs besides the project's files. `a | b` is what both need."""

    copied: Set[str] = frozenset()
    """Paths of which the copy gets its own version. Whatever names one is made to name the copy's."""
    emptied: Set[str] = frozenset()
    """Folders of which the copy gets its own version, which starts empty."""
    set_aside: Set[str] = frozenset()
    """Ignored folders in the project that are copied to a place outside it."""
    neighbours: Set[str] = frozenset()
    """Paths that are reached from the project by `..`. They are copied, or linked if they are big."""
    spelled: Set[str] = frozenset()
    """Paths that may lead, through a link, to something of which the copy has its own version."""
    variables: Mapping[str, str] = field(default_factory=dict)
    finish: tuple[Callable[[Contents, Place], None], ...] = ()
    """Steps to take once the files are there. Each is given the copy as a place."""

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            copied=self.copied | other.copied,
            emptied=self.emptied | other.emptied,
            set_aside=self.set_aside | other.set_aside,
            neighbours=self.neighbours | other.neighbours,
            spelled=self.spelled | other.spelled,
            variables={**self.variables, **other.variables},
            finish=self.finish + other.finish,
        )


def aliases(paths: Iterable[str], places: Collection[str]) -> dict[str, str]:
    """Return the links through which any of `paths` reaches one of `places`, each with where it leads."""

    def is_in_a_place(path: str) -> bool:
        return any(within(path, place) for place in places)

    found = {}
    for path in paths:
        if is_in_a_place(path) or os.path.realpath(path) == path:
            continue
        for step in map(str, reversed([Path(path), *Path(path).parents])):
            if is_in_a_place(real := os.path.realpath(step)):
                found[step] = real
                break
    return found
