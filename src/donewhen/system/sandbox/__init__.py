"""What a child process may write, and what it cannot see."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Self

from donewhen.system import warden
from donewhen.system.sandbox import bubblewrap, refusals, seatbelt, usual
from donewhen.system.sandbox.rules import Access, Rules, access_to, in_effect

Kind = Literal["bubblewrap", "landlock", "seatbelt"]

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts")


def best_kind() -> Kind | None:
    """Return the best sandbox that works on this machine."""
    if sys.platform == "darwin":
        return "seatbelt" if seatbelt.works() else None
    if bubblewrap.launcher():
        return "bubblewrap"
    # Landlock's first version refuses every move of a file to another folder.
    return "landlock" if warden.landlock_version() >= 2 else None


@dataclass(frozen=True)
class Sandbox:
    """With no `kind`, it confines nothing. Of two rules for the same path, the later one decides."""

    kind: Kind | None = None
    rules: Rules = field(default_factory=dict)
    credentials: tuple[Path, ...] = ()
    """These are hidden, unless a rule names them. While there are any, so are the variables that hold credentials."""
    passed: tuple[str, ...] = ()
    """Globs for the variables that are let through all the same."""
    hidden_by_choice: tuple[Path, ...] = ()
    """What the goal's `hide` names. A copy may hold these too, and hides them as well."""
    scratch: tuple[Path, ...] = ()
    """donewhen's temporary folders that a check may read, and an agent may not."""
    stems: tuple[Path, ...] = ()
    """Under Seatbelt, names that add an extension to one of these are writable. No other sandbox can allow that."""
    mounts: tuple[tuple[Path, Path, Access], ...] = ()
    """Under bubblewrap, folders that appear at another path: each with that path, and the access to it."""

    def writing(self, *paths: Path) -> Self:
        """Return a sandbox in which these paths are writable too. They must exist by the time a command starts."""
        return self._with(paths, Access.WRITE)

    def keeping_state_in(self, *paths: Path) -> Self:
        """Return a sandbox in which these are writable, and if it can, the locks and drafts that go beside them."""
        stems = [_real(path.parent) / path.name for path in paths]
        return replace(self.writing(*paths), stems=(*self.stems, *stems))

    def reading(self, *paths: Path) -> Self:
        """Return a sandbox in which these paths can be read but not written."""
        return self._with(paths, Access.READ)

    def hiding(self, *paths: Path) -> Self:
        """Return a sandbox in which these paths cannot be seen."""
        return self._with(paths, Access.HIDE)

    def showing(self, *paths: Path) -> Self:
        """Return a sandbox in which those of these paths that were hidden can be read."""
        return self.reading(*(path for path in paths if access_to(_real(path), self.rules) == Access.HIDE))

    def sealing(self, *folders: Path) -> Self:
        """Return a sandbox in which nothing in these folders is writable, whatever was allowed before."""
        sealed = list(map(_real, folders))
        writable = [path for path, access in self.rules.items() if access == Access.WRITE]
        return self.reading(*sealed, *(path for path in writable if any(map(path.is_relative_to, sealed))))

    def committing_in(self, top: Path, git_dir: Path, common_dir: Path) -> Self:
        """Return a sandbox in which git can commit, but in which its settings, its hooks and our refs stay."""
        guarded = [common_dir / "refs/donewhen", git_dir / "commondir", git_dir / "config.worktree"]
        for folder in (common_dir, *_submodule_git_dirs(git_dir / "modules")):
            guarded += [folder / "config", folder / "hooks"]
        if (top / ".git").is_file():  # it says where the git directory is
            guarded.append(top / ".git")
        return self.writing(git_dir, common_dir).reading(*guarded)

    def showing_credentials(self) -> Self:
        """Return the sandbox for an external check, which may need the user's keys."""
        return replace(self, credentials=())

    def passing(self, *variables: str) -> Self:
        """Return a sandbox that lets these variables through. Each may be a glob."""
        return replace(self, passed=(*self.passed, *variables))

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return those of these variables that a command gets."""
        return {name: value for name, value in env.items() if not self.withholds(name)}

    def withholds(self, variable: str) -> bool:
        if not (self.credentials and usual.is_credential(variable)):
            return False
        return not any(fnmatchcase(variable, glob) for glob in self.passed)

    def refused_write(self, output: str) -> str | None:
        """If the output tells of a write that this sandbox refused, name the path and the line that allows it."""
        return refusals.explain(output, self.kind, self._in_effect) if self.kind else None

    def prefix(self, folder: Path) -> list[str]:
        """Return the words that go before the warden of a command which is to run in `folder`."""
        if self.kind == "bubblewrap":
            return bubblewrap.prefix(self._in_effect(), folder, self.mounts)
        if self.kind == "seatbelt":
            return seatbelt.prefix(self._in_effect(), _real(folder), self.stems)
        return []

    def fence(self) -> list[str]:
        """Return the warden's orders for Landlock. Inside bubblewrap, Landlock only keeps signals in."""
        if self.kind == "landlock":
            writable = [str(path) for path, access in self._in_effect().items() if access == Access.WRITE]
            return [warden.WRITES, *_DEVICES, *bubblewrap.accelerators(), *writable]
        return [warden.SIGNALS if self.kind == "bubblewrap" else warden.NOTHING]

    def _with(self, paths: Iterable[Path], access: Access) -> Self:
        if not self.kind:
            return self
        return replace(self, rules={**self.rules, **dict.fromkeys(map(_real, paths), access)})

    def _in_effect(self) -> Rules:
        hidden = dict.fromkeys(map(_real, filter(os.path.exists, self.credentials)), Access.HIDE)
        return in_effect({**hidden, **self.rules})


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _submodule_git_dirs(folder: Path) -> Iterator[Path]:
    for inner in folder.glob("*/"):
        if inner.is_symlink():
            continue
        if (inner / "HEAD").is_file():
            yield inner
            yield from _submodule_git_dirs(inner / "modules")
        else:  # a submodule's name may hold slashes
            yield from _submodule_git_dirs(inner)
