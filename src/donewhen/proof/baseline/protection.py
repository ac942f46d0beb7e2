"""Which paths the agent may not change, and how they stand against the baseline."""

import functools
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from pathspec import GitIgnoreSpec

from donewhen.errors import UsageError
from donewhen.goal import document
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal
from donewhen.goal.runners.base import Tool
from donewhen.goal.runners.tools import BUILD_OUTPUT, NEVER_COLLECTED, RUNNERS, TEST_SUPPORT, TOOLS
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.baseline.sections import sections_digest
from donewhen.proof.packages import installed
from donewhen.system import files
from donewhen.value import Stored
from donewhen.workspace.workspace import CACHES, Tree, Workspace

Kind = Literal["goal", "whole", "settings", "section", "test"]
"""How a path is protected. An edit to the last three may be excused. Of a `section`, only the tools' parts count."""

COLLECTED = files.names(["conftest.py", *(glob for runner in RUNNERS.values() for glob in runner.tests)])
_SUPPORT = files.names(TEST_SUPPORT)
_NEVER_COLLECTED = files.names(f"{name}/" for name in NEVER_COLLECTED)
_BUILD_OUTPUT = files.names(f"{name}/" for name in BUILD_OUTPUT)


def _in_any_case(globs: Iterable[str]) -> re.Pattern[str]:
    """Return a regex that ignores case, since on some disks a tool that asks for `pytest.ini` is given `Pytest.ini`."""
    return re.compile(files.names(globs).pattern, re.IGNORECASE)


_CONFTEST = _in_any_case(["conftest.py"])


def is_test(path: str) -> bool:
    """Return whether a path is named like a test file, a helper or test data."""
    return bool(COLLECTED.search(path) or _SUPPORT.search(path) or _CONFTEST.search(path)) and not CACHES.search(path)


@dataclass(frozen=True)
class Protection(Stored):
    """The baseline's rules for what is protected, and those paths' digests."""

    goal_path: str = ""
    patterns: tuple[str, ...] = ()
    """The goal's own `protect`."""
    tools: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    """Files that checks run or judge by."""
    npm_scripts: tuple[str, ...] = ()
    spares_tox: bool = False
    """No check runs tox, so its settings are free."""
    exempt: tuple[str, ...] = ()
    """What the checks themselves wrote at the baseline."""
    digests: dict[str, str] = field(default_factory=dict)
    collected: tuple[str, ...] = ()
    """The files that a runner took tests from, and that are not named like tests."""
    submodules: tuple[str, ...] = ()
    """Those that a runner took tests from. Their files are protected like the workspace's own."""

    @classmethod
    def take(cls, file: GoalFile, root: Path, paths: list[str], exempt: Iterable[str] = ()) -> "Protection":
        """Protect `paths` as they stand under `root`, which is the workspace or a checkout of its base."""
        trace = CommandTrace(root)
        for check in file.goal.checks:
            if check.script:
                trace.follow(check.script)
            if check.script and check.is_metric:  # whatever computes the number is the judge
                trace.files |= CommandTrace(root).follow(check.script).scripts
            if reviewer := check.reviewer(file.goal.agents):
                trace.follow(reviewer.script)
            if check.yardstick:
                named = file.root / check.yardstick
                trace.files.add(files.relative(named, file.root) or os.path.normpath(named))
        tests = list(filter(COLLECTED.search, paths))
        present = {name for name, runner in RUNNERS.items() if any(map(files.names(runner.tests).search, tests))}
        # A runner that a check names has tests to guard even where they have other names, as doctests do.
        has_tests = bool(present) or any(map(_SUPPORT.search, paths))
        rules = cls(
            tools=tuple(sorted(present | {name for name in trace.tools if has_tests or name not in RUNNERS})),
            scripts=tuple(sorted(trace.files - {""})),
            npm_scripts=tuple(sorted(trace.npm_scripts)),
            spares_tox=not re.search(r"\btox\b", trace.text),
            exempt=tuple(sorted(exempt)),
        ).under(file)
        wanted = [path for path in {*paths, *rules.scripts, file.name} if rules.guards(root, path)]
        return rules.also(root, wanted)

    @property
    def has_tests(self) -> bool:
        return any(map(self.is_test, self.digests)) or not RUNNERS.keys().isdisjoint(self.tools)

    def is_test(self, path: str) -> bool:
        """Return whether a path is a test file, a helper or test data, by its name or by the runner's word."""
        return path in self._collected or is_test(path)

    def is_test_file(self, path: str) -> bool:
        """Return whether a runner loads tests from this path."""
        return path in self._collected or bool(COLLECTED.search(path))

    def is_known_from_a_runner(self, path: str) -> bool:
        """Return whether only a runner's report can have led to this path, which a listing of the tree does not."""
        return path in self._collected or path.startswith(tuple(f"{each}/" for each in self.submodules))

    def under(self, file: GoalFile) -> Self:
        return replace(self, goal_path=file.name, patterns=tuple(file.goal.protect))

    def also(self, root: Path, paths: Iterable[str]) -> Self:
        """Return the protection with these paths as they stand under `root`."""
        return self._with_digests({path: self.digest(root, path) for path in paths})

    def with_contents(self, contents: Mapping[str, bytes]) -> Self:
        """Return the protection with these contents as the approved ones."""
        digests: dict[str, str | None] = {}
        for path, content in contents.items():
            if self.kind(path) == "section":
                digests[path] = sections_digest(path, content, self.sections(path))
            else:
                digests[path] = files.content_digest(content)
        return self._with_digests(digests)

    def _with_digests(self, new: Mapping[str, str | None]) -> Self:
        digests = {**self.digests, **new}
        return replace(self, digests={path: digest for path, digest in sorted(digests.items()) if digest})

    @functools.cached_property
    def _collected(self) -> frozenset[str]:
        return frozenset(self.collected)

    @functools.cached_property
    def _tools(self) -> list[Tool]:
        return [TOOLS[name] for name in self.tools if name in TOOLS]

    @functools.cached_property
    def _explicit(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self.patterns)

    @functools.cached_property
    def _settings(self) -> re.Pattern[str]:
        return _in_any_case(glob for tool in self._tools for glob in tool.settings)

    @functools.cached_property
    def _shadows(self) -> re.Pattern[str]:
        return _in_any_case(name + end for tool in self._tools for name in tool.modules for end in (".py", ".pyc", "/"))

    @functools.cached_property
    def _hashed(self) -> dict[str, tuple[tuple[int, ...], str | None]]:
        """Return each file's stat when it was last hashed, and its digest."""
        return {}

    def sections(self, path: str) -> list[str]:
        """Return the tools' parts of a file that they share with others."""
        name = path.rpartition("/")[2].lower()
        scripts = [f"scripts.{script}" for script in self.npm_scripts if name == "package.json"]
        shared = (parts for tool in self._tools for file, parts in tool.sections.items() if file.lower() == name)
        spared = ("tox", "testenv", "tool.tox") if self.spares_tox else ()
        return list(dict.fromkeys(scripts + [part for parts in shared for part in parts if part not in spared]))

    def match_protect(self, path: str) -> bool | None:
        """Return True if `protect` lists the path, False if `!` frees it, and None if no pattern matches."""
        if not self.patterns or path.startswith("/"):
            return None
        return self._explicit.check_file(path).include

    def kind(self, path: str) -> Kind | None:
        if path == self.goal_path:
            return "goal"
        if (is_listed := self.match_protect(path)) is not None:
            return "whole" if is_listed else None
        if path in self.exempt:
            return None
        if path in self.scripts and not self.is_test_file(path):
            return "whole"
        if self._settings.search(path) or self._shadows.search(path):
            return "settings"
        if self.is_test(path):
            return "test"
        return "section" if self.sections(path) else None

    def is_setting(self, path: str) -> bool:
        """Return whether a path is a hook or the settings of a runner or a linter."""
        return self.kind(path) in ("settings", "section") or bool(_CONFTEST.search(path))

    def guards(self, root: Path, path: str) -> bool:
        """Return whether a path is protected."""
        shadow = self._shadows.search(path)
        if shadow and shadow.start() and (root / path[: shadow.start()] / "__init__.py").exists():
            return self.is_test(path) or bool(self.match_protect(path))  # a module inside a package shadows nothing
        return self.kind(path) is not None

    def _is_hook(self, root: Path, path: str) -> bool:
        """Return whether a new file among the tests changes how the old ones run."""
        if _CONFTEST.search(path):
            return "python" in self.tools
        if not (self.sections(path) and (root / path).is_file()):
            return False
        return sections_digest(path, (root / path).read_bytes(), self.sections(path)) is not None

    def digest(self, root: Path, path: str) -> str | None:
        """Return a digest of the file's own bytes, whatever git thinks of them, or None if it is absent."""
        full = os.path.join(root, path)
        try:
            found = os.stat(full)
        except OSError:
            return "a broken link" if os.path.islink(full) else None
        if stat.S_ISDIR(found.st_mode) and installed.is_environment(Path(full)):  # a person may accept one
            return files.digest(installed.stamps(root, f"{path}/"))
        stamp = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        last_stamp, digest = self._hashed.get(full, (None, None))
        if last_stamp != stamp:
            digest = self._read(Path(full), path) if stat.S_ISREG(found.st_mode) else "not a file"
            if time.time() - found.st_ctime > 2:  # a second write within one clock tick would not show
                self._hashed[full] = stamp, digest
        return digest

    def _read(self, file: Path, path: str) -> str | None:
        try:
            match self.kind(path):
                case "goal":
                    return document.read(file, functools.partial(Goal.named, file)).meaning
                case "section":
                    return sections_digest(path, file.read_bytes(), self.sections(path))
            return files.file_digest(file)
        except (OSError, UsageError):
            return "unreadable"

    def unlisted(self, workspace: Workspace, tree: Tree, was_ignored: Callable[[str], bool] = bool) -> Iterator[str]:
        """Yield the files outside the tree that may be protected. `was_ignored` applies the baseline's ignore rules."""
        named = {part for pattern in self.patterns if pattern[0] != "!" for part in pattern.split("/")}
        for entry in (*tree.ignored, *tree.made, *tree.caches):
            folder = f"{Path(entry).name}/" if entry.endswith("/") else ""
            built = _NEVER_COLLECTED.search(folder) or (_BUILD_OUTPUT.search(folder) and was_ignored(entry))
            if not built and entry not in tree.caches:
                yield from workspace.walk([entry])
            elif (self.match_protect(entry) and not CACHES.search(entry)) or Path(entry).name in named:
                yield from filter(self.match_protect, workspace.walk([entry]))

    def drift(self, root: Path, new: Iterable[str]) -> dict[str, str | None]:
        """Return each protected path that differs, with its digest now. `new` holds the paths that may be new."""
        drift = {path: now for path, digest in self.digests.items() if (now := self.digest(root, path)) != digest}
        for path in {*new, *self.scripts} - self.digests.keys() - {self.goal_path}:
            now = self.digest(root, path) if self.guards(root, path) else None
            if now and (self.kind(path) != "test" or self._is_hook(root, path)):
                drift[path] = now
        return drift

    def added_tests(self, new: Iterable[str]) -> list[str]:
        """Return the new tests, helpers and data. `protect` can free data, but not a file that a runner loads."""
        tests = {path for path in new if self.is_test(path)} - self.digests.keys() - set(self.exempt)
        return sorted(path for path in tests if self.match_protect(path) is not False or self.is_test_file(path))
