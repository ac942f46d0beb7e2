"""Where a command runs: in the workspace, or in a copy of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from donewhen.system.sandbox import Sandbox


@dataclass(frozen=True)
class Place:
    """Callers always name the workspace's own paths. In a copy, the place makes those lead to the copy."""

    root: Path
    env: Mapping[str, str]
    sandbox: Sandbox
    translate: Callable[[str], str] = str
    """Rewrites the workspace's full path in a command or a path. Doing so twice changes nothing more."""

    def path(self, name: str) -> Path:
        """Return where a path that the goal names lies in this place."""
        return self.root / self.translate(name)

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(self, env={**self.env, **variables})

    def confined(self, sandbox: Sandbox) -> Self:
        return replace(self, sandbox=sandbox)
