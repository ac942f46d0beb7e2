"""The paths that a copy gets its own version of, as they are found."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from donewhen.copies.paths import PathMap, within


class Places:
    def __init__(self, top: str, mirror: str) -> None:
        self.top, self.mirror = top, mirror
        self.targets = {top: mirror + top}
        """Where the copy has each. Whatever names one is made to name the copy's."""
        self.aliases: dict[str, str] = {}
        """Those that are links to another."""
        self.copied: set[str] = set()
        """What is copied besides `top`."""

    def __contains__(self, path: str) -> bool:
        return any(within(path, place) for place in self.targets)

    def paths(self, env: Mapping[str, str]) -> PathMap:
        return PathMap(self.mirror, self.targets, env)

    def add(self, path: str, *, copied: bool = True) -> None:
        real = os.path.realpath(path)
        if not within(real, self.top) and not within(self.top, real) and not within(self.mirror, real):
            self.targets[real] = self.mirror + real
            if copied:
                self.copied.add(real)
        self.find_aliases([path])

    def set_aside(self, environment: str) -> None:
        """A clean copy holds nothing ignored, yet the shell's active environment stays active, outside it."""
        self.targets[environment] = f"{self.mirror}/active{environment}"
        self.copied.add(environment)

    def find_aliases(self, paths: Iterable[str]) -> None:
        """A path may reach a place through a link."""
        for path in sorted(paths):
            if path in self or os.path.realpath(path) == path:
                continue
            for step in map(str, reversed([Path(path), *Path(path).parents])):
                if (real := os.path.realpath(step)) in self:
                    self.targets[step] = self.mirror + step
                    self.aliases[step] = real
                    break

    def is_workspace(self, path: str) -> bool:
        return within(os.path.realpath(path), self.top)

    def names_workspace(self, text: str) -> bool:
        spellings = {place: target for place, target in self.targets.items() if self.is_workspace(place)}
        return PathMap(self.mirror, spellings, {}).translate(text) != text
