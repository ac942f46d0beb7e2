"""A sandbox's rules. Each gives an access to a path and all below it, and the rule for the deepest path decides."""

import enum
from collections.abc import Mapping
from pathlib import Path


class Access(enum.Enum):
    WRITE = enum.auto()
    READ = enum.auto()
    HIDE = enum.auto()


Rules = Mapping[Path, Access]
"""The paths hold no symbolic links."""


def access_to(path: Path, rules: Rules) -> Access:
    """Return what the rules allow for a path. What no rule covers can be read."""
    return next((rules[each] for each in (path, *path.parents) if each in rules), Access.READ)


def in_effect(rules: Rules) -> Rules:
    """Return the rules that change something and whose paths exist, the outermost first."""
    kept: dict[Path, Access] = {}
    for path in sorted(filter(_exists, rules), key=lambda path: len(path.parts)):
        if rules[path] != access_to(path, kept):
            kept[path] = rules[path]
    return kept


def pinned(rules: Rules) -> list[Path]:
    """Return the writable folders that must not be renamed, because a guarded path would move with them."""
    above = {folder for path, access in rules.items() if access != Access.WRITE for folder in path.parents}
    return sorted(folder for folder in above - rules.keys() if access_to(folder, rules) == Access.WRITE)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except PermissionError:
        return False
