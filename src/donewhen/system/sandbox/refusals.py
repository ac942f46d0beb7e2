"""Reads from a command's output which write the sandbox refused."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from donewhen.system.sandbox.rules import Access, Rules, access_to

_ERRORS = {
    "bubblewrap": r"read-only file ?system|EROFS|could not write config file.*busy|ENOENT.*mkdir",
    "landlock": r"permission denied|EACCES",
    "seatbelt": r"operation not permitted|EPERM",
}
_START = r"(?:/|\.\./|\.git/)"
_PATH = re.compile(rf"""(?<=['"`‘]){_START}[^'"`’]+|(?<=: ){_START}[^:]+(?=: )|(?<![^\s(]){_START}[^\s:,)]+""")
_NESTED = (
    "A program tried to start a sandbox of its own, which macOS does not allow inside donewhen's. Turn the program's "
    "off, as with `swift test --disable-sandbox`, or add `sandbox: off` to the goal."
)
_LINES_BEFORE = 3
"""Some tools name the path on one line, and the cause a few lines below."""


def explain(output: str, kind: str, rules: Callable[[], Rules]) -> str | None:
    """Return a message that names the refused path and the line of the goal that allows it, if there is such a path."""
    if kind == "seatbelt" and "sandbox_apply: Operation not permitted" in output:
        return _NESTED
    lines = [line[:2000] for line in output.splitlines()]
    for number, line in enumerate(lines):
        if not re.search(_ERRORS[kind], line, re.IGNORECASE):
            continue
        nearby = "\n".join(lines[max(number - _LINES_BEFORE, 0) : number + 1])
        paths = [path for each in nearby.splitlines() for path in _PATH.findall(each)]
        if paths and _was_refused(path := Path(paths[-1]), kind, rules()):
            allowed = _to_allow(path, is_folder=bool(re.search("mkdir|create dir", nearby)))
            line = f"sandbox: {{write: [{_as_yaml(allowed)}]}}"
            first = "create it and " if allowed.parent == Path.home() and not os.path.exists(allowed) else ""
            return f"The sandbox refused a write to {path}. To allow it, {first}add `{line}` to the goal."
    return None


def _was_refused(path: Path, kind: str, rules: Rules) -> bool:
    """Return False for a path that is hidden on purpose, or that the user could not have written either."""
    if not path.is_absolute():
        return kind == "bubblewrap"  # only its error cannot have another cause
    existing = next(each for each in (path, *path.parents) if os.path.exists(each))
    return access_to(Path(os.path.realpath(path)), rules) == Access.READ and os.access(existing, os.W_OK)


def _to_allow(path: Path, *, is_folder: bool) -> Path:
    """Return the path, or its folder for a file that does not exist yet. The whole home folder is never advised."""
    if is_folder or not path.is_absolute() or os.path.exists(path) or path.parent == Path.home():
        return path
    return path.parent


def _as_yaml(path: Path) -> str:
    name = f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)
    return name if re.fullmatch(r"[\w./~@+-]+", name) else json.dumps(name, ensure_ascii=False)
