"""Which paths the agent may not change, and how they stand against the baseline."""

import functools
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from pathspec import GitIgnoreSpec

from donewhen.baseline.sections import sections_digest
from donewhen.errors import UsageError
from donewhen.goal import document
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal
from donewhen.runners.base import Tool
from donewhen.runners.tools import BUILD_OUTPUT, NEVER_COLLECTED, RUNNERS, TEST_SUPPORT, TOOLS
from donewhen.runners.trace import CommandTrace
from donewhen.system import files
from donewhen.value import Stored
from donewhen.workspace.workspace import CACHES, Tree, Workspace

Kind = Literal["goal", "whole", "settings", "section", "test"]
"""An edit to the last three may be excused. Of a `section`, only the tools' parts count."""

COLLECTED = files.names(["conftest.py", *(glob for runner in RUNNERS.values() for glob in runner.tests)])
_SUPPORT = files.names(TEST_SUPPORT)
_NEVER_COLLECTED = files.names(f"{name}/" for name in NEVER_COLLECTED)
_BUILD_OUTPUT = files.names(f"{name}/" for name in BUILD_OUTPUT)


def _in_any_case(globs: Iterable[str]) -> re.Pattern[str]:
    """On a disk that ignores case, a tool that asks for `pytest.ini` is given `Pytest.ini`."""
    return re.compile(files.names(globs).pattern, re.IGNORECASE)


_CONFTEST = _in_any_case(["conftest.py"])


def is_test(path: str) -> bool:
    """A test file, a helper or test data."""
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

    @classmethod
    def take(cls, file: GoalFile, root: Path, paths: list[str], exempt: Iterable[str] = ()) -> "Protection":
        """Protect `paths` as they stand under `root`, which is the workspace or a checkout of its base."""
        trace = CommandTrace(root)
        for check in file.goal.checks:
            if check.script:
                trace.follow(check.script)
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
        wanted = [path for path in {*paths, *rules.scripts, file.name} if rules._guards(root, path)]
        return rules.also(root, wanted)

    @property
    def has_tests(self) -> bool:
        return any(map(is_test, self.digests)) or not RUNNERS.keys().isdisjoint(self.tools)

    def under(self, file: GoalFile) -> Self:
        return replace(self, goal_path=file.name, patterns=tuple(file.goal.protect))

    def also(self, root: Path, paths: Iterable[str]) -> Self:
        """With these paths as they stand under `root`."""
        digests = self.digests | {path: self.digest(root, path) for path in paths}
        return replace(self, digests={path: digest for path, digest in sorted(digests.items()) if digest})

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
        """Each file's stat when it was last hashed, and its digest."""
        return {}

    def sections(self, path: str) -> list[str]:
        """The tools' parts of a file that they share with others."""
        name = path.rpartition("/")[2].lower()
        scripts = [f"scripts.{script}" for script in self.npm_scripts if name == "package.json"]
        shared = (parts for tool in self._tools for file, parts in tool.sections.items() if file.lower() == name)
        spared = ("tox", "testenv", "tool.tox") if self.spares_tox else ()
        return list(dict.fromkeys(scripts + [part for parts in shared for part in parts if part not in spared]))

    def ruling(self, path: str) -> bool | None:
        """What the goal's own `protect` says of a path, if anything."""
        return self._explicit.check_file(path).include if self.patterns and path[0] != "/" else None

    def kind(self, path: str) -> Kind | None:
        if path == self.goal_path:
            return "goal"
        if (ruling := self.ruling(path)) is not None:
            return "whole" if ruling else None
        if path in self.exempt:
            return None
        if path in self.scripts and not COLLECTED.search(path):
            return "whole"
        if self._settings.search(path) or self._shadows.search(path):
            return "settings"
        if is_test(path):
            return "test"
        return "section" if self.sections(path) else None

    def is_setting(self, path: str) -> bool:
        """A runner's or a linter's hook or settings."""
        return self.kind(path) in ("settings", "section") or bool(_CONFTEST.search(path))

    def _guards(self, root: Path, path: str) -> bool:
        shadow = self._shadows.search(path)
        if shadow and shadow.start() and (root / path[: shadow.start()] / "__init__.py").exists():
            return is_test(path) or bool(self.ruling(path))  # a module inside a package shadows nothing
        return self.kind(path) is not None

    def _is_hook(self, root: Path, path: str) -> bool:
        """Whether a new file among the tests changes how the old ones run."""
        if _CONFTEST.search(path):
            return "python" in self.tools
        return bool(
            self.sections(path)
            and (root / path).is_file()
            and sections_digest(path, (root / path).read_bytes(), self.sections(path))
        )

    def digest(self, root: Path, path: str) -> str | None:
        """Of the file's own bytes, whatever git thinks of them. None if it is absent."""
        full = os.path.join(root, path)
        try:
            found = os.stat(full)
        except OSError:
            return "a broken link" if os.path.islink(full) else None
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
        """The files outside the tree that protection looks at all the same. `was_ignored` is the baseline's view."""
        named = {part for pattern in self.patterns if pattern[0] != "!" for part in pattern.split("/")}
        for entry in (*tree.ignored, *tree.made, *tree.caches):
            folder = f"{Path(entry).name}/" if entry.endswith("/") else ""
            built = _NEVER_COLLECTED.search(folder) or (_BUILD_OUTPUT.search(folder) and was_ignored(entry))
            if not built and entry not in tree.caches:
                yield from workspace.walk([entry])
            elif (self.ruling(entry) and not CACHES.search(entry)) or Path(entry).name in named:
                yield from filter(self.ruling, workspace.walk([entry]))

    def drift(self, root: Path, new: Iterable[str]) -> dict[str, str | None]:
        """Each protected path that differs, with its digest now. `new` holds the paths that may have been created."""
        drift = {path: now for path, digest in self.digests.items() if (now := self.digest(root, path)) != digest}
        for path in {*new, *self.scripts} - self.digests.keys() - {self.goal_path}:
            now = self.digest(root, path) if self._guards(root, path) else None
            if now and (self.kind(path) != "test" or self._is_hook(root, path)):
                drift[path] = now
        return drift

    def added_tests(self, new: Iterable[str]) -> list[str]:
        """New test files, helpers and data. `protect` can free data, but not a file that a runner would load."""
        tests = {path for path in new if is_test(path)} - self.digests.keys() - set(self.exempt)
        return sorted(path for path in tests if self.ruling(path) is not False or COLLECTED.search(path))
