"""Cuts one tool's part out of a settings file that it shares with others."""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from donewhen.system import files

_UNREADABLE = (ValueError, RecursionError, configparser.Error)


def _parsed(path: str, content: bytes) -> Any:
    """Return TOML and JSON as data, and INI as a mapping of sections. Anything else stays text."""
    text = io.StringIO(content.decode("utf-8-sig", "replace"), newline=None).read()
    match PurePosixPath(path).suffix.lower():
        case ".toml":
            return tomllib.loads(text)
        case ".json":
            return json.loads(text or "{}")
        case ".cfg" | ".ini":
            ini = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
            ini.read_string(text)
            return {name: dict(ini[name]) for name in ini.sections()}
    return text


def _is_ini(path: str) -> bool:
    return path.lower().endswith((".cfg", ".ini"))


def _parts(path: str, data: Any, sections: Sequence[str]) -> dict[str, Any]:
    if _is_ini(path):
        return {name: part for name, part in data.items() if name.startswith(tuple(sections))}
    if isinstance(data, str):
        found = {start: [_block(match) for match in re.finditer(start, data)] or None for start in sections}
    else:
        found = {key: _at(data, _steps(key)) for key in sections}
    return {key: part for key, part in found.items() if part is not None}


def sections_digest(path: str, content: bytes, sections: Sequence[str]) -> str | None:
    """Return a digest of these sections of the file, or None if it has none of them."""
    try:
        found = _parts(path, _parsed(path, content), sections)
    except _UNREADABLE:
        return files.content_digest(content)  # the tool's own parser may be more forgiving
    return files.digest(found) if found else None


def changed_keys(path: str, old: bytes, new: bytes, sections: Sequence[str] | None) -> list[str]:
    """Return the keys that differ in these sections, or in the whole file. A file of code has no keys."""
    try:
        sides = [_parsed(path, old), _parsed(path, new)]
    except _UNREADABLE:
        return []
    if isinstance(sides[0], str):
        return []
    before, after = (dict(_flat("", side if sections is None else _parts(path, side, sections))) for side in sides)
    return [key for key in before | after if before.get(key) != after.get(key)]


def grafted(path: str, old: bytes, new: bytes, sections: Sequence[str]) -> bytes:
    """Return the new file with the old one's sections, or the old file where those cannot be cut out."""
    try:
        data = _parsed(path, new)
        parts = _parts(path, _parsed(path, old), sections)
        if not new or not isinstance(data, dict):
            return old
        if _is_ini(path):
            ini = configparser.ConfigParser(interpolation=None, allow_no_value=True)
            out = io.StringIO()
            ini.read_dict({name: part for name, part in data.items() if not name.startswith(tuple(sections))} | parts)
            ini.write(out)
            return out.getvalue().encode()
        for key in sections:
            _put(data, _steps(key), parts.get(key))
    except (*_UNREADABLE, AttributeError):
        return old
    import tomli_w

    return (tomli_w.dumps(data) if path.lower().endswith(".toml") else json.dumps(data, indent=2) + "\n").encode()


def _steps(dotted: str) -> list[str]:
    return dotted.split(".", 1 if dotted.startswith("scripts.") else -1)


def _at(data: Any, steps: list[str]) -> Any:
    for key in steps:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _put(data: dict[str, Any], steps: list[str], value: Any) -> None:
    if value is None:
        (_at(data, steps[:-1]) or {}).pop(steps[-1], None)
        return
    for key in steps[:-1]:
        data = data.setdefault(key, {})
    data[steps[-1]] = value


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield key, value
        return
    for name, inner in value.items():
        yield from _flat(f"{key}.{name}" if key else name, inner)


def _block(start: re.Match[str]) -> str:
    """Return the match without white space. If it opens a brace, it extends to the one that closes it."""
    end = start.end()
    depth = int(start[0].endswith("{"))
    while depth and end < len(start.string):
        depth += {"{": 1, "}": -1}.get(start.string[end], 0)
        end += 1
    return "".join(start.string[start.start() : end].split())
