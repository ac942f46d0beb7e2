"""Lists the assertions that can run and fail in each test, and in each helper of the tests."""

import builtins
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property

from tree_sitter import Node

from donewhen.proof.syntax import reach, rust_inline, vitest_inline
from donewhen.proof.syntax.asserts import can_fail, fails_outright, operands_of
from donewhen.proof.syntax.declared import TestFile, scope_of
from donewhen.proof.syntax.digest import digest
from donewhen.proof.syntax.languages import language_of
from donewhen.proof.syntax.tree import (
    ancestors,
    arguments,
    decorators,
    field,
    function_name,
    parse,
    parts,
    string_value,
    text,
    walk,
)

_HOOK = re.compile(r"(before|after)(Each|All)?|(?i:(async)?set_?up|(async)?tear_?down)\w*")
# These can fail, but are mostly there to get at a value: `unwrap()`, `checkout()`, `expected_total()`.
_INCIDENTAL = re.compile(r"unwrap|(?i:check|verify|expect)[a-z]\w*")
_UNCALLED_MATCHER = re.compile(r"to[A-Z]\w*")
_PLAIN_WORDS = frozenset([*(name for name in dir(builtins) if name.islower()), "self", "undefined"])


@dataclass(frozen=True)
class Assertion:
    text: str
    digest: str
    words: Counter[str]
    """The names and the values that it is about, also through variables. A value starts with `=`."""
    is_incidental: bool = False
    may_be_skipped: bool = False


@dataclass(frozen=True)
class Routine:
    """A test, or a function that serves the tests."""

    path: str
    scope: tuple[str, ...]
    name: str
    is_test: bool
    body: str = ""
    """A digest of its body."""
    assertions: list[Assertion] = dataclass_field(default_factory=list)
    words: frozenset[str] = frozenset()
    """The names and the values in the code that can run, in its tables, and in the constants that those name."""
    runs_unasked: bool = False
    """The runner calls it, as it does a test, a fixture or a hook."""
    is_example: bool = False
    """It is part of the documentation, which not every project runs."""


class Suite:
    """One version of some files with tests. In the `sources`, only the inline tests and their helpers count."""

    def __init__(self, contents: Mapping[str, bytes], sources: Iterable[str] = ()) -> None:
        self._sources = set(sources)
        self._files = {
            path: TestFile(language, parse(language, content))
            for path, content in contents.items()
            if (language := language_of(path))
        }
        self._constants = {
            path: _assignments(file, walk(file.root, file.language.functions)) for path, file in self._files.items()
        }
        self._found: dict[tuple[str, Node], list[Assertion]] = {}

    def routines(self, path: str) -> Iterator[Routine]:
        """Yield the tests of a file, then its helpers and hooks."""
        file = self._files.get(path)
        if file is None:
            return
        tests = file.tests()
        for test in tests:
            yield self._routine(path, test.scope, test.name, test.function, test.decorators, is_test=True)
        taken = {test.function for test in tests}
        for name, function in self._helpers[path]:
            if function not in taken and taken.isdisjoint(ancestors(function)):
                scope = scope_of(file.language, function)
                yield self._routine(path, scope, name, function, decorators(function), is_test=False)

    def _routine(
        self, path: str, scope: tuple[str, ...], name: str, function: Node, tables: list[Node], *, is_test: bool
    ) -> Routine:
        file = self._files[path]
        assertions = self._assertions(path, function)
        for marker in (table for table in tables if text(table).startswith("#[should_panic")):
            body = _words(file, walk(function))
            assertions = [*assertions, Assertion(text(marker), digest(file.language, [marker, function]), body)]
        nodes = [*self._live_nodes(path, function), *(node for table in tables for node in walk(table))]
        constants = self._constants[path]
        nodes += [node for word in _words(file, nodes) for value in constants.get(word, ()) for node in walk(value)]
        return Routine(
            path=path,
            scope=scope,
            name=name,
            is_test=is_test,
            body=digest(file.language, [field(function, "body") or function]),
            assertions=assertions,
            words=frozenset(_words(file, nodes)).union(*(each.words for each in assertions)),
            runs_unasked=is_test or bool(_HOOK.fullmatch(name)) or any("autouse" in text(table) for table in tables),
        )

    @cached_property
    def _helpers(self) -> dict[str, list[tuple[str, Node]]]:
        """Return each file's named functions and hooks that are there for the tests."""
        found: dict[str, list[tuple[str, Node]]] = {}
        for path, file in self._files.items():
            named = [(function_name(function) or _hook_name(file, function), function) for function in file.functions]
            found[path] = [
                (name, function)
                for name, function in named
                if name and (path not in self._sources or _is_inline(file, function))
            ]
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, Node]]]:
        found: dict[str, list[tuple[str, Node]]] = {}
        for path, helpers in self._helpers.items():
            for name, function in helpers:
                found.setdefault(name, []).append((path, function))
        return found

    def _helper_called(self, path: str, call: Node) -> tuple[str, Node] | None:
        """Return the helper that a call runs, with its path. The nearest of that name comes first."""
        file = self._files[path]
        if call.type not in file.language.calls:
            return None
        found = self._by_name.get(file.names(call)[-1], [])
        here = [(home, function) for home, function in reversed(found) if home == path]
        in_scope = [
            (home, function)
            for home, function in here
            if scope_of(file.language, function) == scope_of(file.language, call)
        ]
        return next(iter(in_scope or here or found), None)

    def _is_assertion(self, path: str, node: Node) -> bool:
        file = self._files[path]
        helper = self._helper_called(path, node)
        if can_fail(file, node, defined_here=helper is not None):
            return not _is_settled(file, node)
        return helper is not None and bool(self._assertions(*helper))

    def _live_nodes(self, path: str, function: Node) -> Iterator[Node]:
        return reach.live_nodes(self._files[path], function, lambda node: self._is_assertion(path, node))

    def _assertions(self, path: str, function: Node) -> list[Assertion]:
        """Return a function's assertions. A call of a helper that asserts is one of them."""
        if (path, function) not in self._found:
            self._found[path, function] = []  # a helper may call itself
            nodes = list(self._live_nodes(path, function))
            variables = _assignments(self._files[path], nodes)
            skippable = reach.skippable_spans(self._files[path], nodes, lambda node: self._is_assertion(path, node))
            candidates = [node for node in nodes if self._is_assertion(path, node)]
            self._found[path, function] = [
                self._described(path, node, function, variables, skippable)
                for node in candidates
                if not _compares_constants(self._files[path], node, function, variables)
            ]
        return self._found[path, function]

    def _described(
        self, path: str, node: Node, function: Node, variables: Mapping[str, list[Node]], skippable: list[range]
    ) -> Assertion:
        file = self._files[path]
        decider = _deciding_if(file, node, function) if fails_outright(file, node) else None
        subjects = _subjects(file, node, decider)
        words = _traced_words(file, subjects, variables)
        inner = self._assertions(*helper) if (helper := self._helper_called(path, node)) else []
        for assertion in inner:
            words |= assertion.words
        name = file.names(node)[-1]
        is_incidental = (
            node.type == "try_expression"
            or _INCIDENTAL.fullmatch(name)
            or (name == "expect" and file.language.name == "rust")
        )
        return Assertion(
            text=" ".join((text(decider).partition("\n")[0].rstrip(":{ ") if decider else text(node)).split()),
            digest=digest(file.language, subjects if decider else [node, *subjects]),
            words=words,
            is_incidental=all(each.is_incidental for each in inner) if inner else bool(is_incidental),
            may_be_skipped=any((decider or node).start_byte in span for span in skippable),
        )


def _hook_name(file: TestFile, function: Node) -> str:
    """Return the name of the hook, such as `afterEach`, that a callback is given to."""
    call = function.parent and function.parent.parent
    name = file.names(call)[-1] if call and call.type in file.language.calls else ""
    return name if _HOOK.fullmatch(name) else ""


def _is_inline(file: TestFile, function: Node) -> bool:
    is_for_tests = rust_inline.is_for_tests if file.language.name == "rust" else vitest_inline.is_for_tests
    return any(map(is_for_tests, (function, *ancestors(function))))


def _is_settled(file: TestFile, node: Node) -> bool:
    """Return whether something that is written like an assertion passes whatever the code does."""
    if node.type in file.language.members:
        return bool(_UNCALLED_MATCHER.fullmatch(file.names(node)[-1]))
    if node.type == "assert_statement":
        return parts(node)[0].type == "tuple" or reach.truth(parts(node)[0]) is True
    if node.type == "macro_invocation":
        return bool(re.match(r"\(\s*true\s*(,|\|\|)|.*\|\|\s*true\s*\)$", text(parts(node)[-1]), re.DOTALL))
    operands = operands_of(file, node)
    return len(operands) == 2 and text(operands[0]) == text(operands[1]) and "qual" in file.names(node)[-1]


def _compares_constants(file: TestFile, node: Node, function: Node, variables: Mapping[str, list[Node]]) -> bool:
    """Return whether an assertion sees only variables that were just given a literal, as in `x = 6; assert x == 6`."""
    subjects = _subjects(file, node, None)
    names = {text(each) for subject in subjects for each in walk(subject) if each.type == "identifier"}
    if not names or not names <= variables.keys():
        return False
    literals = file.language.numbers | file.language.strings | {"true", "false"}
    if any(value.type not in literals for name in names for value in variables[name]):
        return False
    mentions = Counter(text(each) for each in walk(function) if each.type == "identifier")
    return not fails_outright(file, node) and all(mentions[name] == 2 for name in names)


def _deciding_if(file: TestFile, node: Node, function: Node) -> Node | None:
    """Return the `if` or the case of a switch that leads to a line which fails outright."""
    for outer in ancestors(node):
        if outer == function:
            break
        if outer.type in file.language.conditionals | file.language.cases:
            return outer
    return None


def _subjects(file: TestFile, node: Node, decider: Node | None) -> list[Node]:
    """Return the code that an assertion judges, without the framework's names and, where it is plain, its message."""
    if decider:
        return [part for name in ("initializer", "condition", "pattern", "value") if (part := field(decider, name))]
    if node.type == "assert_statement":
        return parts(node)[:1]
    if node.type not in file.language.calls and node.type not in file.language.members:
        return parts(node)
    holder = next(
        (outer for outer in ancestors(node) if not outer.type.startswith(("as_", "with_item", "with_clause"))), None
    )
    block = field(holder, "body") if holder and holder.type == "with_statement" else None
    owner = field(field(node, "function"), "object", "value") if file.language.name != "javascript" else None
    is_framework = owner is None or file.names(owner) in (["self"], ["pytest"])
    return [*(operands_of(file, node) or arguments(node)), *filter(None, [block, None if is_framework else owner])]


def _assignments(file: TestFile, nodes: Iterable[Node]) -> dict[str, list[Node]]:
    """Return the values that these nodes give to each variable, in order."""
    found: dict[str, list[Node]] = {}
    for node in nodes:
        if node.type not in file.language.assignments:
            continue
        target, value = (field(node, name) for name in file.language.assignments[node.type])
        if target and value and target.type not in file.language.members and "subscript" not in target.type:
            for name in (each for each in walk(target) if each.type.endswith(("identifier", "identifier_pattern"))):
                found.setdefault(text(name), []).append(value)
    return found


def _traced_words(file: TestFile, subjects: list[Node], variables: Mapping[str, list[Node]]) -> Counter[str]:
    """Count the words in some code, with each variable replaced by what it was last given."""
    nodes = []
    seen = set(subjects)
    waiting = list(subjects)
    while waiting:
        for node in walk(waiting.pop()):
            given = variables.get(text(node), []) if node.type == "identifier" else []
            value = next((each for each in reversed(given) if each.end_byte <= node.start_byte), None)
            if value is None:
                nodes.append(node)
            elif value not in seen:
                seen.add(value)
                waiting.append(value)
    return _words(file, nodes)


def _words(file: TestFile, nodes: Iterable[Node]) -> Counter[str]:
    found = Counter[str]()
    for node in nodes:
        if node.type in file.language.strings:
            found[f"={string_value(node)}"] += 1
        elif node.type in file.language.numbers:
            found[f"={text(node)}"] += 1
        elif node.type.endswith("identifier") and not node.child_count and text(node) not in _PLAIN_WORDS:
            found[text(node)] += 1
    return found
