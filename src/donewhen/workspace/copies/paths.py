"""Rewrites text that names the workspace, so that it names the copy."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

# A path starts a word, or follows a one-letter flag (`-I/x`), `file://` or a shell's default (`${A:-/x}`).
_BEFORE = r"(?:(?<![\w.~/)}*-])|(?<=file://)|(?<=:-)|(?<=\W-[A-Za-z])|(?<=^-[A-Za-z]))"
_AFTER = r"(?![\w@+-]|\.\w)"


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class PathMap:
    """A place is a path of which the copy has its own version. A spelling is one way to write a place."""

    def __init__(self, mirror: str, places: Mapping[str, str], env: Mapping[str, str]) -> None:
        """`places` gives where the copy has each path. `env` says how else a shell may spell one."""
        self.mirror = mirror
        self.places = dict(places)
        self.spellings: dict[str, str] = {}
        unmoved = {name: value for name, value in env.items() if not self.place_of(value)}
        for place, target in places.items():
            self.spellings |= _spellings(place, target, unmoved)
        longest_first = sorted(self.spellings, key=len, reverse=True)
        self._pattern = re.compile(f"{_BEFORE}(?:{'|'.join(map(re.escape, longest_first))}){_AFTER}")
        self._needles = [os.fsencode(spelling) for spelling in _shortest(self.spellings)]

    def place_of(self, path: str) -> str | None:
        return max((place for place in self.places if within(path, place)), key=len, default=None)

    def target(self, path: str) -> str:
        """Return where the copy has `path`, or would have it."""
        if place := self.place_of(path):
            return self.places[place] + path[len(place) :]
        return self.mirror + path.rstrip("/")

    def translate(self, words: str) -> str:
        return self._pattern.sub(lambda found: self.spellings[found[0]], words)

    def rewrite(self, content: bytes) -> bytes:
        """Return a file's content for the copy. A binary file stays as it is, since longer strings would break it."""
        if not any(map(content.__contains__, self._needles)) or b"\0" in content:
            return content
        if content.startswith(b"#!"):
            return os.fsencode(self.translate(os.fsdecode(content)))
        return os.fsencode(self._pattern.sub(self._unless_a_route, os.fsdecode(content)))

    def _unless_a_route(self, found: re.Match[str]) -> str:
        """Rewrite a match, but in a workspace at `/app` leave a URL's `/app/login` unless there is such a file."""
        spelling = found[0]
        below = re.compile(r"/[\w.-]+").match(found.string, found.end())
        if spelling.rfind("/") == 0 and below and not os.path.lexists(spelling + below[0]):
            return spelling
        return self.spellings[spelling]


def _spellings(place: str, target: str, env: Mapping[str, str]) -> dict[str, str]:
    found = {place: target, quote(place): quote(target)}
    found[json.dumps(place)[1:-1]] = json.dumps(target)[1:-1]
    found[place.replace(" ", "\\ ")] = target.replace(" ", "\\ ")
    for name, value in env.items():
        above = value.rstrip("/")
        if name in ("PWD", "OLDPWD") or not above or not place.startswith(f"{above}/") or not target.endswith(place):
            continue
        rest = place[len(above) :]
        mirror = target.removesuffix(place)
        for variable in (f"${name}", f"${{{name}}}", f'"${name}"', f'"${{{name}}}"', f"$({name})"):
            found[variable + rest] = mirror + variable + rest
        if name == "HOME":
            found[f"~{rest}"] = target
    return found


def _shortest(spellings: Iterable[str]) -> set[str]:
    """Return the fewest strings such that every spelling holds one. Each file is searched for them."""
    tails = {"/" + Path(spelling).name for spelling in spellings}
    return {tail for tail in tails if not any(other != tail and other in tail for other in tails)}
