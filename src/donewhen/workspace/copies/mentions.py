"""Finds the paths that commands name: by themselves, through their scripts, or in the project's manifests."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.system import shell
from donewhen.system.shell.programs import JUDGES
from donewhen.workspace.copies.contents import is_system

MANIFESTS = {"Cargo.toml", "go.mod", "go.work", "package.json", "pyproject.toml", "requirements.txt", "tsconfig.json"}
_RUN_BY_TOOLS = ("Makefile", "GNUmakefile", "makefile", "justfile", "package.json", "tox.ini", "pytest.ini")
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".mk", "/Makefile", "/activate")
_QUOTED = re.compile(r"""(?<=["'])/[^"'\n]+(?=["'])|^/.+$""", re.MULTILINE)
_YARN_CACHE = re.compile(r'"packageLocation": "(\.\./[^"]*)/[^/"]+\.zip/')
_TEST_FILTERS = ("-k", "-m", "-t", "-g", "-run", "--grep", "--testNamePattern")
_MOST_SCRIPTS = 200


def read(path: str) -> str:
    """Return the text of a small text file, and "" for anything else."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) < 200_000:
            content = Path(path).read_bytes()
            return "" if b"\0" in content else os.fsdecode(content)
    return ""


def is_script(path: str) -> bool:
    return os.path.isfile(path) and (path.endswith(_SCRIPTS) or os.access(path, os.X_OK))


def full_paths(text: str) -> set[str]:
    found = {*shell.words_in(text), *_QUOTED.findall(text)}
    return {os.path.normpath("/" + word.lstrip("/")) for word in found if word.startswith("/")}


def words(command: str) -> list[str]:
    """Return the words of the command's calls, less their quotes."""
    return [word for each in shell.commands(command) for word in each.words]


def _test_filters(script: shell.Script) -> set[str]:
    """Return the words that only choose tests, as `install` does in `pytest -k install`."""
    filters = set[str]()
    others = set[str]()
    for call in script.calls:
        for option, word in itertools.pairwise(("", *call.words)):
            is_filter = call.program in JUDGES and option in _TEST_FILTERS
            (filters if is_filter else others).update(shell.words_in(word))
    # Wrappers and the scripts outside the project are not among the calls.
    return {word for word in filters - others if script.text.count(word) == 1}


def scripts_in(folder: str) -> Iterator[str]:
    found = (f"{parent}/{name}" for parent, _, names in itertools.islice(os.walk(folder), 50) for name in names)
    return filter(is_script, itertools.islice(found, _MOST_SCRIPTS))


@dataclass
class Mentions:
    root: str
    env: Mapping[str, str]
    paths: set[str] = field(default_factory=set)
    relative: set[str] = field(default_factory=set)
    """Where the words that start with `../` lead."""
    programs: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    """The words of the commands and of their shell scripts."""
    scripts: dict[str, str] = field(default_factory=dict)

    def follow_commands(self, commands: Iterable[str]) -> None:
        for command in commands:
            script = shell.read(command, Path(self.root))
            self._follow(script.text, is_shell=True, ignored=_test_filters(script))
            for name in script.files - script.drivers:
                self._follow_script(f"{self.root}/{name}", is_shell=False)
        for name in _RUN_BY_TOOLS:
            self._follow_script(f"{self.root}/{name}", is_shell=name != "package.json" and "make" in self.words)

    def follow_manifest(self, path: str) -> None:
        """Find the neighbouring folders that a manifest names, and those that their manifests name."""
        if os.path.basename(path) == "package.json":
            self._find_yarn_caches(Path(path).parent)
        for word in shell.words_in(read(path)):
            named = os.path.normpath(os.path.join(os.path.dirname(path), word))
            if word.startswith("../") and named not in self.relative:
                self.relative.add(named)
                self.follow_manifest(f"{named}/{os.path.basename(path)}")

    def _find_yarn_caches(self, folder: Path) -> None:
        """Find the caches that Yarn's Plug'n'Play names by a path from the project."""
        for file in filter(os.path.isfile, (folder / ".pnp.cjs", folder / ".pnp.data.json")):
            for cache in set(_YARN_CACHE.findall(file.read_text(errors="replace"))):
                path = Path(os.path.normpath(folder / cache))
                home = self.env.get("HOME", "/")
                # From outside the home folder, all of that folder would be copied as the project's neighbour.
                if folder.is_relative_to(home) or not path.is_relative_to(home):
                    self.relative.add(str(path))

    def _follow(self, text: str, *, is_shell: bool, ignored: Set[str] = frozenset()) -> None:
        text = re.sub(r"\$\{?(\w+)\}?", lambda found: self.env.get(found[1], found[0]), text)
        self.paths |= full_paths(text)
        found = {*shell.words_in(text), *(words(text) if is_shell else ())}
        for word in sorted(found - ignored):
            if word.startswith("~/"):
                word = self.env.get("HOME", "") + word[1:]
            path = os.path.normpath(os.path.join(self.root, word))
            if word.startswith("../"):
                self.relative.add(path)
            if not is_shell and not path.endswith((".sh", ".bash")):
                continue
            self.words.add(os.path.basename(word))
            if "/" in word:
                self.paths.add(path)
            elif program := shutil.which(word, path=self.env.get("PATH", "")):
                self.programs.add(program)
                self._follow_script(program, is_shell=False)
            if is_script(path):
                self._follow_script(path, is_shell=False)

    def _follow_script(self, path: str, *, is_shell: bool) -> None:
        if path in self.scripts or len(self.scripts) >= _MOST_SCRIPTS or is_system(path):
            return
        text = self.scripts[path] = read(path)
        is_shell = is_shell or path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", text))
        self._follow(text, is_shell=is_shell)
