"""Reads a file and its tests, as the baseline has them and as they are now. Each is read once."""

import functools
import re
from collections.abc import Callable, Iterable

from donewhen.proof.baseline import submodules
from donewhen.proof.syntax.languages import language_of
from donewhen.proof.syntax.tests import TestFunction, tests_in
from donewhen.workspace.workspace import Workspace


class TestIndex:
    """Finds test functions by a runner's name for them, without trying every one."""

    __test__ = False  # not for pytest to collect

    def __init__(self, tests: Iterable[tuple[str, TestFunction]]) -> None:
        self._by_name: dict[str, list[tuple[str, TestFunction]]] = {}
        self._templates: list[tuple[str, TestFunction]] = []
        for path, test in tests:
            if test.titled and re.search(r"[%$]", " ".join((*test.scope, test.name))):
                self._templates.append((path, test))
                continue
            titles = {test.name, " ".join((*test.scope, test.name)), " > ".join((*test.scope, test.name))}
            for name in titles if test.titled else [test.name]:
                self._by_name.setdefault(name.strip(), []).append((path, test))

    def find(self, name: str) -> list[tuple[str, TestFunction]]:
        """Return each test that answers to the name, with its path."""
        keys = dict.fromkeys([name.strip(), *re.split(r"::|[/\[]", name)])
        candidates = [found for key in keys for found in self._by_name.get(key, ())]
        return [(path, test) for path, test in (*candidates, *self._templates) if test.answers_to(name)]


class Version:
    """The files of one side: the baseline, or today's tree."""

    def __init__(self, read: Callable[[str], bytes | None], changed: Iterable[str]) -> None:
        self._changed = list(changed)
        self.content = functools.cache(lambda path: read(path) or b"")
        """Returns a file's bytes. An absent file is empty."""
        self.tests = functools.cache(self._tests)
        self._index = functools.cache(self._index_of)

    def _tests(self, path: str) -> list[TestFunction] | None:
        """Return a file's test functions, or None if it cannot be parsed."""
        return tests_in(path, self.content(path)) if language_of(path) else None

    def _index_of(self, *paths: str) -> TestIndex:
        return TestIndex((path, test) for path in paths for test in self.tests(path) or ())

    def named(self, name: str, path: str) -> list[TestFunction]:
        """Return the tests in one file that answer to a runner's name."""
        return [test for _, test in self._index(path).find(name)]

    def holders(self, name: str) -> list[str]:
        """Return the changed files that define a test of this name."""
        return list(dict.fromkeys(path for path, _ in self._changed_index.find(name)))

    @functools.cached_property
    def _changed_index(self) -> TestIndex:
        return self._index_of(*self._changed)

    @functools.cached_property
    def unparsed(self) -> list[str]:
        """Return the changed files that cannot be parsed."""
        return [path for path in self._changed if self.tests(path) is None]

    @functools.cached_property
    def bodies(self) -> set[tuple[str, str]]:
        """Return the body and the cases of each test in the changed files."""
        return {(test.body, test.cases) for path in self._changed for test in self.tests(path) or ()}


def read_in_clear(workspace: Workspace, commit: str, path: str) -> bytes | None:
    """Return a file at a commit. One that is stored as binary passes the project's filters, which may decrypt it."""
    holder, revision, name = submodules.locate(workspace, commit, path)
    stored = holder.read(revision, name)
    if stored is None or b"\0" not in stored:
        return stored
    filtered = holder.git.run("cat-file", "--filters", f"{revision}:./{name}", ok=(0, 128))
    return stored if filtered.returncode else filtered.stdout
