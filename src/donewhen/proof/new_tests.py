"""Takes from a copy the tests that an agent has written there, and nothing else that it did."""

from donewhen.goal.runners.tools import RUNNERS
from donewhen.proof.baseline.protection import Protection, is_test
from donewhen.system import files
from donewhen.workspace.copies.copy import Copy
from donewhen.workspace.workspace import Tree

_FIXTURES = files.names(["fixtures/"])


def new_tests_in(copy: Copy, before: Tree) -> tuple[list[str], list[str]]:
    """Return the new test files with their data, and the other paths that have changed since `before`."""
    diff = copy.workspace.diff(before.whole, copy.workspace.survey().whole)
    added = [path for path, how in diff.items() if how == "A" and not (copy.root / path).is_symlink()]
    hooks = Protection(tools=tuple(RUNNERS)).drift(copy.root, added)  # they would change how the old tests run
    kept = [path for path in added if (is_test(path) or _FIXTURES.search(path)) and path not in hooks]
    return kept, sorted(diff.keys() - set(kept))
