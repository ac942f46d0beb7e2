"""A file's content and its tests, as the baseline has them and as they are now. Each is read once."""

import functools
from collections.abc import Iterable

from donewhen.baseline.protection import is_test
from donewhen.syntax.inline import with_tests_of
from donewhen.syntax.languages import language_of
from donewhen.syntax.tests import TestFunction, tests_in
from donewhen.workspace.workspace import Workspace


class Versions:
    def __init__(self, workspace: Workspace, commit: str, changed: Iterable[str]) -> None:
        self._changed = list(changed)
        self.old = functools.cache(lambda path: workspace.read(commit, path) or b"")
        self.now = functools.cache(lambda path: workspace.read(None, path) or b"")
        self.tests_before = functools.cache(lambda path: self._tests(path, old=True))
        self.tests_now = functools.cache(lambda path: self._tests(path, old=False))

    def _tests(self, path: str, *, old: bool) -> list[TestFunction] | None:
        if not language_of(path):
            return None
        return tests_in(path, self.old(path) if old else self.now(path))

    @functools.cached_property
    def old_bodies(self) -> set[tuple[str, str]]:
        """Of the tests that the changed files held."""
        return {(test.body, test.cases) for path in self._changed for test in self.tests_before(path) or ()}

    def defines(self, name: str, path: str, *, old: bool = False) -> bool:
        """Whether the file holds a test of that name."""
        tests = self.tests_before(path) if old else self.tests_now(path)
        if tests is None:
            return is_test(path) and name.encode() in (self.old(path) if old else self.now(path))
        return any(test.answers_to(name) for test in tests)

    def grafted(self, paths: Iterable[str], *, old_tests: bool) -> tuple[tuple[str, bytes], ...]:
        """The source files whose inline tests differ, each as one side's code with the other side's tests."""
        code, tests = (self.now, self.old) if old_tests else (self.old, self.now)
        grafts = ((path, with_tests_of(path, code(path), tests(path))) for path in paths if language_of(path))
        return tuple((path, content) for path, content in grafts if content is not None)
