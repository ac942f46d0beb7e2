"""Expands Cargo's aliases. `cargo --list` shows them too, but loses the difference between one word and two."""

import os
import tomllib
from pathlib import Path

_TAKES_A_VALUE = ("--color", "--config", "-C", "-Z")
_CANNOT_BE_ALIASED = ("test", "build", "check", "run", "bench", "doc", "clean", "metadata", "install")


def subcommand_at(args: list[str]) -> int | None:
    """Return the index of the subcommand among cargo's arguments, if there is one."""
    before = ["", *args]
    return next((n for n, arg in enumerate(args) if arg[:1] not in "+-" and before[n] not in _TAKES_A_VALUE), None)


def expand(args: list[str], folder: Path) -> list[str]:
    """Return cargo's arguments with an alias replaced by what it stands for in `folder`."""
    seen = set(_CANNOT_BE_ALIASED)
    while (at := subcommand_at(args)) is not None and args[at] not in seen:
        if any("alias" in arg or arg.endswith(".toml") or arg == "-C" for arg in args[:at]):
            break  # the command line may define it otherwise, so it is left to cargo
        seen.add(args[at])
        args = [*args[:at], *_meaning(args[at], folder), *args[at + 1 :]]
    return args


def _meaning(name: str, folder: Path) -> list[str]:
    if given := os.environ.get(f"CARGO_ALIAS_{name.upper().replace('-', '_')}"):
        return given.split()
    home = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    words: list[str] = []
    for place in dict.fromkeys([*(each / ".cargo" for each in (folder, *folder.parents)), home]):
        alias = _aliases(place).get(name)
        if isinstance(alias, str) and not words:
            return alias.split()
        if isinstance(alias, list):  # cargo joins lists, the nearest last
            words = [*map(str, alias), *words]
    return words or ["test" if name == "t" else name]


def _aliases(place: Path) -> dict[str, object]:
    for file in filter(os.path.isfile, (place / "config", place / "config.toml")):
        try:
            return dict(tomllib.loads(file.read_text("utf-8-sig")).get("alias", {}))
        except (OSError, ValueError, TypeError):
            break  # cargo will say what is wrong
    return {}
