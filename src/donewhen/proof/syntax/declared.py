"""Finds the tests that a file declares, by the conventions of each language's runners."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from donewhen.proof.syntax.imports import Imports, imports_in, resolved
from donewhen.proof.syntax.languages import Language
from donewhen.proof.syntax.tree import (
    ancestors,
    arguments,
    attributes,
    chain,
    decorators,
    field,
    function_name,
    line,
    parts,
    preamble,
    string_value,
    text,
    walk,
)

_RUST_TEST = re.compile(r"(\w+::)*(test|rstest|test_case|test_matrix|quickcheck|proptest|\w+_test)(\(.*)?")
_GO_TEST = re.compile(r"(Test|Fuzz|Example)(?![a-z]).*")
_GO_OUTPUT = re.compile(r"//\s*(?:unordered )?output:.*", re.IGNORECASE | re.DOTALL)
_JS_TEST = re.compile(r"[xf]?(it|test|specify)|t|node:test|ava|tape|tap")
_JS_SUITE = re.compile(r"[xf]?(describe|context|suite)")
_JS_MODIFIER = re.compile(r"each|for|only|skip|todo|concurrent|sequential|serial|failing|fails|skipIf|runIf|default")


@dataclass(frozen=True)
class Declared:
    name: str
    scope: tuple[str, ...]
    line: int
    function: Node
    decorators: list[Node]  # and parameter tables
    output: str = ""  # what a Go example must print


class TestFile:
    """A parsed file, with what its tests may refer to."""

    def __init__(self, language: Language, root: Node) -> None:
        self.language = language
        self.root = root
        self.imports: Imports = imports_in(language, root)
        self.functions = [node for node in walk(root) if node.type in language.functions]
        self.named = {function_name(function): function for function in self.functions}
        self.named.pop("", None)

    def tests(self) -> list[Declared]:
        finder = {"python": _python, "javascript": _javascript, "go": _go, "rust": _rust}[self.language.name]
        return list(finder(self))

    def names(self, node: Node) -> list[str]:
        return resolved(chain(self.language, node), self.imports)


def is_rust_test(item: Node) -> bool:
    return item.type == "function_item" and any(_RUST_TEST.fullmatch(name) for name in attributes(item))


def scope_of(language: Language, node: Node) -> tuple[str, ...]:
    """Return the names of the classes or modules around a node, the outermost first."""
    return tuple(text(field(outer, "name")) for outer in ancestors(node) if outer.type in language.scopes)[::-1]


def _python(file: TestFile) -> Iterator[Declared]:
    for function in file.functions:
        name = text(field(function, "name"))
        if not name.startswith("test") or any(outer.type in file.language.functions for outer in ancestors(function)):
            continue
        if not any("fixture" in file.names(part) for decorator in decorators(function) for part in parts(decorator)):
            yield Declared(name, scope_of(file.language, function), line(function), function, decorators(function))


def _rust(file: TestFile) -> Iterator[Declared]:
    for function in filter(is_rust_test, file.functions):
        scope = scope_of(file.language, function)
        yield Declared(function_name(function), scope, line(function), function, preamble(function))


def _go(file: TestFile) -> Iterator[Declared]:
    for function in file.functions:
        name = text(field(function, "name"))
        if not _GO_TEST.fullmatch(name) or name == "TestMain":
            continue
        output = ""
        if name.startswith("Example"):
            comment = _GO_OUTPUT.search(text(function))
            if not comment:
                continue  # compiled, never run
            output = " ".join(comment[0].split())
        suite = re.findall(r"\w+", text(field(function, "receiver")))[-1:]
        yield Declared(name, tuple(suite), line(function), function, [], output)


def _javascript(file: TestFile) -> Iterator[Declared]:
    for call in walk(file.root):
        if _role(file, call) != "test":
            continue
        given = arguments(call)
        callbacks = [node for node in given if node.type in file.language.functions]
        callbacks += [file.named[text(node)] for node in given[1:] if text(node) in file.named]
        callbacks += [node for node in given[1:] if node.type in file.language.calls]  # a wrapped callback
        if not callbacks:
            continue
        suites = [outer for outer in ancestors(call) if _role(file, outer)][::-1]
        tables = [node for outer in (*suites, call) for node in _tables(file.language, outer)]
        options = [node for node in given[1:] if node.type == "object"]
        scope = tuple(_title(file.language, arguments(suite)[0]) for suite in suites)
        yield Declared(_title(file.language, given[0]), scope, line(call), callbacks[0], tables + options)


def _role(file: TestFile, call: Node) -> str:
    """Return whether a JavaScript call declares a "test" or a "suite"."""
    if call.type not in file.language.calls or not arguments(call):
        return ""
    if call.parent and field(call.parent, "function") == call:
        return ""  # the `each(table)` of `test.each(table)(title, callback)`
    for names in (file.names(call), chain(file.language, call)):
        names = [name for name in names if not _JS_MODIFIER.fullmatch(name)]
        if names and _JS_SUITE.fullmatch(names[-1]):
            return "suite"
        owned = len(names) == 1 or len(arguments(call)) > 1  # unlike `pattern.test(text)`
        if names and _JS_TEST.fullmatch(names[-1]) and owned:
            return "test"
    return ""


def _tables(language: Language, call: Node) -> list[Node]:
    callee = field(call, "function")
    if callee is None or callee.type not in language.calls or text(field(callee, "function")) == "require":
        return []
    return arguments(callee)


def _title(language: Language, node: Node) -> str:
    """Return a title, with a placeholder for what is only known when it runs."""
    if node.type in language.strings:
        return string_value(node)
    if node.type in language.functions:
        return text(field(node, "name")) or "<anonymous>"
    if text(field(node, "operator")) == "+":
        return "".join(_title(language, piece) for piece in parts(node))
    return "${" + text(node) + "}"
