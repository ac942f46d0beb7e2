"""Test files that are kept apart from the tree: a planner's, an examiner's, and those that are held out."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.agents.consult import Reply
from donewhen.goal.runners.tools import RUNNERS
from donewhen.proof.baseline.protection import COLLECTED, Protection, is_test
from donewhen.proof.syntax.tests import tests_in
from donewhen.system import files
from donewhen.workspace.copies.copy import Copy

_FIXTURES = files.names(["fixtures/"])


@dataclass(frozen=True)
class NewFile:
    content: bytes
    is_program: bool = False


class TestSet(dict[str, NewFile]):
    """Test files with their helpers and data, by the paths that they are to have in the workspace."""

    __test__ = False  # not for pytest to collect

    @classmethod
    def read(cls, folder: Path, paths: Collection[str] | None = None) -> "TestSet":
        """Read these files of a folder, or all of them."""
        if paths is None:
            paths = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        return cls({path: NewFile((folder / path).read_bytes(), os.access(folder / path, os.X_OK)) for path in paths})

    @property
    def test_files(self) -> list[str]:
        """List the files that hold tests, or that are named so and cannot be parsed."""
        parsed = {path: tests_in(path, file.content) for path, file in self.items()}
        return [path for path, tests in parsed.items() if tests or (tests is None and COLLECTED.search(path))]

    @property
    def contents(self) -> dict[str, bytes]:
        return {path: file.content for path, file in self.items()}

    @property
    def size(self) -> int:
        return sum(len(file.content) for file in self.values())

    def without(self, paths: Collection[str]) -> "TestSet":
        return TestSet({path: file for path, file in self.items() if path not in paths})

    def rewritten(self, rewrite: Callable[[bytes], bytes]) -> "TestSet":
        return TestSet({path: NewFile(rewrite(file.content), file.is_program) for path, file in self.items()})

    def lay_over(self, copy: Copy) -> None:
        for path, file in self.items():
            copy.write(path, file.content)
            if file.is_program:
                (copy.root / path).chmod(0o755)


@dataclass(frozen=True)
class Written:
    """What is kept of an agent's work in a copy."""

    tests: TestSet = field(default_factory=TestSet)
    dropped: list[str] = field(default_factory=list)
    """The other paths that it changed."""


def have_tests_written(copy: Copy, ask: Callable[[], Reply], last_attempt: TestSet) -> tuple[Written, Reply]:
    """Ask an agent for tests in a copy that holds those of its last attempt. Return its new tests, and its reply."""
    before = copy.workspace.survey()
    last_attempt.lay_over(copy)
    reply = ask()
    diff = copy.workspace.diff(before.whole, copy.workspace.survey().whole)
    added = [path for path, how in diff.items() if how == "A" and not (copy.root / path).is_symlink()]
    hooks = Protection(tools=tuple(RUNNERS)).drift(copy.root, added)  # they would change how the old tests run
    kept = [path for path in added if (is_test(path) or _FIXTURES.search(path)) and path not in hooks]
    tests = TestSet.read(copy.root, kept).rewritten(copy.translate_back)
    return Written(tests, sorted(diff.keys() - tests.keys())), reply
