"""Versions of a test file with one expected value changed, so that one test must fail.

A runner that still passes that test is not to be believed. A false alarm would refuse honest work, so a value is
offered only where nothing in the file suggests that the test could survive the change.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as dataclass_field

from tree_sitter import Node

from donewhen.proof.syntax.declared import Declared, TestFile
from donewhen.proof.syntax.edits import Edit
from donewhen.proof.syntax.equalities import demanded
from donewhen.proof.syntax.tests import TestFunction, described, read_tests
from donewhen.proof.syntax.tree import ancestors, arguments, bare, field, line, operator, parts, statements, text, walk

_MAY_SURVIVE = re.compile(r"xfail|expect(ed)?Failure|should_panic|\b(failing|fails|todo)\b")
_LOOSE = re.compile(r"(?i:approx|wildcard|anything|always)|\bANY\b|\bAny[A-Z(]|__eq__")
_STOPS = re.compile(r"\b(return|yield|goto|exit|done|end|[sS]kip\w*|importorskip|xfail|todo)\b")
_HARMLESS_DECORATOR = re.compile(r"@(pytest\.mark\.|mark\.|(\w+\.)*(patch|parametrize|skipIf|skipUnless)\b)")
_HARMLESS_CONTEXT = re.compile(r"(.*\.)?(open|patch(\.\w+)?|Temporary\w+|subTest|redirect_std\w+)")
_DECIMAL = re.compile(r"(0|[1-9]\d{0,5})(\.\d+)?(_?[iuf](\d+|size))?")
_PLAIN_STRING = re.compile(r"""[ruRU]?#*(\"\"\"|'''|["'`])""")


@dataclass(frozen=True)
class Canary:
    test: TestFunction
    line: int
    _original: bytes = dataclass_field(repr=False)
    _edit: Edit

    @property
    def content(self) -> bytes:
        """Return the whole file. Made when asked for, as a large file has thousands of canaries."""
        return self._original[: self._edit.start] + self._edit.new + self._original[self._edit.end :]


def canaries(path: str, content: bytes) -> list[Canary]:
    """Return every canary that the file offers, in the order of the file."""
    file = read_tests(path, content)
    if file is None:
        return []
    try:
        return list(_canaries(file, content))
    except RecursionError:
        return []


def _canaries(file: TestFile, content: bytes) -> Iterator[Canary]:
    tests = file.tests()
    spellings = Counter((test.scope, test.name) for test in tests)
    if re.search(rb"pytestmark\b[^@]*xfail", content):
        return
    for test in tests:
        if spellings[test.scope, test.name] > 1 or not _is_plain(file, test):
            continue
        edits = []
        for step in _certain_steps(file, field(test.function, "body")):
            for sides in demanded(file, test.function, step):
                edits += [(line(step), edit) for edit in _changed(file, test.function, *sides)]
        if edits:
            function = described(file, test)
            yield from (Canary(function, row, content, edit) for row, edit in edits)


def _is_plain(file: TestFile, test: Declared) -> bool:
    """Return whether a failed assertion in the test is sure to be reported as its failure."""
    if test.function.has_error or _LOOSE.search(text(test.function)):
        return False
    outers = list(ancestors(test.function))
    decorators = [part for outer in outers if outer.type == "decorated_definition" for part in parts(outer)[:-1]]
    callees = [field(outer, "function") for outer in outers if outer.type in file.language.calls]
    if any(_MAY_SURVIVE.search(text(node)) for node in (*test.decorators, *decorators, *callees)):
        return False
    if file.language.name == "javascript":
        # A callback that is shared or wrapped may be run by another test, or not as one at all.
        return test.function.type in file.language.functions and outers[0].type == "arguments"
    return all(_HARMLESS_DECORATOR.match(text(decorator)) for decorator in decorators)


def _certain_steps(file: TestFile, body: Node | None) -> Iterator[Node]:
    """Return the statements that every run of the test reaches, if nothing fails before them."""
    conditional = False
    for step in statements(body):
        if step.type == "with_statement" and _lets_failures_out(file, step):
            yield from _certain_steps(file, field(step, "body"))
        elif _is_subtest(file, step):
            yield from _certain_steps(file, field(arguments(step)[-1], "body"))
        elif not conditional:
            yield step
        conditional = step.type == "attribute_item"
        own = [node for node in walk(step, skip=file.language.functions) if node.type not in file.language.strings]
        if step.type not in file.language.functions and any(_stops(node) for node in own):
            return


def _stops(node: Node) -> bool:
    if node.type in ("return_statement", "return_expression", "goto_statement", "yield"):
        return True
    if node.type == "token_tree":
        return any(token.type == "return" for token in node.children)
    callee = field(node, "function")
    return callee is not None and bool(
        _STOPS.fullmatch(text(field(callee, "attribute", "property", "field") or callee))
    )


def _lets_failures_out(file: TestFile, statement: Node) -> bool:
    items = [field(item, "value") for item in parts(parts(statement)[0])]
    managers = [parts(item)[0] if item and item.type == "as_pattern" else item for item in items]
    return all(manager and _HARMLESS_CONTEXT.fullmatch(".".join(file.names(manager))) for manager in managers)


def _is_subtest(file: TestFile, step: Node) -> bool:
    return file.language.name == "go" and text(field(step, "function")) == "t.Run" and bool(arguments(step))


def _changed(file: TestFile, function: Node, left: Node, right: Node) -> list[Edit]:
    for expected, actual in ((right, left), (left, right)):
        edit = _another_value(file, expected)
        if edit and _is_exact(file, function, bare(actual)):
            return [edit]
    return []


def _is_exact(file: TestFile, function: Node, actual: Node) -> bool:
    """Return whether this side comes from running code, and is not an object made to equal many values."""
    if not any(node.type.endswith("identifier") for node in walk(actual)) and actual.type != "token_tree":
        return False
    if file.language.name != "python":
        return True
    values = [field(node, "right") for node in walk(function) if text(field(node, "left")) == text(actual)]
    calls = [node for node in (actual, *values) if node and node.type == "call"]
    return not any(file.names(call)[-1].lstrip("_")[:1].isupper() for call in calls)


def _another_value(file: TestFile, node: Node) -> Edit | None:
    """Return one of the same type, which fits wherever the old one did."""
    if operator(node) == "-" and len(parts(node)) == 1:
        node = parts(node)[0]
    if node.type in file.language.numbers:
        match = _DECIMAL.fullmatch(text(node))
        if match:
            nearer_zero = abs(int(match[1]) - 1)
            return Edit(node.start_byte, node.start_byte + len(match[1]), b"%d" % nearer_zero)
    is_text = node.type in file.language.strings and node.type not in ("char_literal", "rune_literal")
    opening = _PLAIN_STRING.match(text(node))
    if is_text and opening and "${" not in text(node):
        start = node.start_byte + opening.end()
        return Edit(start, start, b"canary")
    return None
