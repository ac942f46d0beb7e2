"""The test functions in a file: where each is, what its body is, and whether it asserts."""

import re
from dataclasses import dataclass

from donewhen.proof.syntax.asserts import asserts
from donewhen.proof.syntax.declared import Declared, TestFile
from donewhen.proof.syntax.digest import digest
from donewhen.proof.syntax.languages import language_of
from donewhen.proof.syntax.tree import MAX_BYTES, field, parse, parts, text

_PLACEHOLDER = re.compile(r"%[sdifjoOp#$]|\$\{[^}]*\}+|\$[\w#]+(?:\.\w+)*")


@dataclass(frozen=True)
class TestFunction:
    __test__ = False  # not for pytest to collect

    name: str
    scope: tuple[str, ...]
    line: int
    body: str
    asserts: bool
    cases: str = ""  # a digest of its decorators, parameters and parameter tables
    titled: bool = False  # the name is free text, not an identifier

    def answers_to(self, name: str) -> bool:
        """Return whether a runner's name for a test, or for one of its cases, is this test's."""
        if not self.titled:
            path = name.partition("[")[0]
            if "/" in path:  # a Go subtest, or a method of a suite
                return path.split("/")[bool(self.scope)] == self.name
            return re.sub(r"::case_\d+\w*$", "", path).rpartition("::")[2] == self.name
        titles = {self.name, " ".join((*self.scope, self.name)), " > ".join((*self.scope, self.name))}
        return any(_fits(title.strip(), name.strip()) for title in titles)


def tests_in(path: str, content: bytes) -> list[TestFunction] | None:
    """Return the file's tests, or None if its language is unknown, or it is too large or unreadable."""
    file = read_tests(path, content)
    if file is None:
        return None
    try:
        found = [described(file, test) for test in file.tests()]
    except RecursionError:
        return None
    if file.root.has_error and not found:
        return None
    return found


def read_tests(path: str, content: bytes) -> TestFile | None:
    language = language_of(path)
    if language is None or len(content) > MAX_BYTES:
        return None
    return TestFile(language, parse(language, content))


def described(file: TestFile, test: Declared) -> TestFunction:
    parameters = [node for node in parts(field(test.function, "parameters")) if text(node) != "self"]
    if file.language.name in ("go", "javascript"):
        parameters = []  # only the runner's own context
    return TestFunction(
        name=test.name,
        scope=test.scope,
        line=test.line,
        body=digest(file.language, [field(test.function, "body") or test.function], test.output),
        asserts=asserts(file, test),
        cases=digest(file.language, test.decorators + parameters),
        titled=file.language.name == "javascript",
    )


def _fits(title: str, name: str) -> bool:
    # Not a regular expression, which many placeholders would make backtrack for ever.
    first, *rest = [piece.replace("%%", "%") for piece in _PLACEHOLDER.split(title)]
    if not rest:
        return name in (title, first)
    if not name.startswith(first):
        return False
    name = name.removeprefix(first)
    for piece in rest[:-1]:
        if piece not in name:
            return False
        name = name[name.index(piece) + len(piece) :]
    return name.endswith(rest[-1])
