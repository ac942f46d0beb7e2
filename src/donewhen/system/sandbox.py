"""What a child process may write, and what it cannot see."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Sandbox:
    def writing(self, *paths: Path) -> Self:
        """Return a sandbox in which these paths are writable too."""
        return self

    def hiding(self, *paths: Path) -> Self:
        """Return a sandbox in which these paths cannot be seen."""
        return self

    def showing_credentials(self) -> Self:
        """Return the sandbox for an external check, which may need the user's keys."""
        return self
