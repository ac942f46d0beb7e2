"""Code that asks whether a test is running."""

import re
from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from donewhen.proof.syntax.literals import folded
from donewhen.proof.syntax.mentions import TestMentions
from donewhen.proof.syntax.rules.sign import JS_RUNNERS, PYTEST, RUNNERS, Sign, Weight, blocks_if
from donewhen.proof.syntax.source import SourceFile
from donewhen.proof.syntax.tree import ancestors, chain, field, function_name, operator, parts, text

_ASKS = "the code asks whether a test is running"

_VARIABLE = re.compile(
    r"PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER\w*)|DONEWHEN_\w*|JEST_WORKER_ID|VITEST(_\w+)?|__vitest_\w+|"
    r"NODE_TEST_CONTEXT|NEXTEST(_\w+)?|RUST_TEST_\w+|_called_from_test|-?test\.(v|run|timeout|paniconexit0)"
)
_RUNNER = re.compile(r"(?i)\W*(_?py\.?test|unittest|doctest|jest|vitest|mocha|-test\.|[-.]test$|--test)([\W_]\S*)?")
_TEST = re.compile(r"(?i)\W*(_?py|unit)?_?test(s|ing|_\w*)?\W*(py|go|js|ts|rs|tRunner)?\W*")
_TEST_FILE = re.compile(r"test_\w+(\.py)?|[\w.-]+[._-](test|spec)\.\w+")
_PROCESS = re.compile(
    r"\b(modules|argv|orig_argv|execArgv|os\.Args|os\.Executable|current_exe|env::args|npm_lifecycle_\w+|"
    r"require\.(cache|main)|moduleLoadList)\b|environ\W+(get\W+)?_\W"
)
_STACK = re.compile(
    r"\b(_getframe|currentframe|f_back|(extract|format)_stack|stack\(|runtime\.(Callers?|Stack)|debug\.Stack|"
    r"Backtrace|Location::caller|thread::current|captureStackTrace)|\.stack\b"
)
_MODE = re.compile(r"\b(NODE_ENV|env\.MODE)\b")
_LOOKUP = re.compile(
    r"(?i)get|find|search|match|test|includes|index_?of|contains|(starts|ends)_?with|has(prefix|suffix)?|__contains__"
)
_GLOBAL = re.compile(r"(typeof ?|(global|globalThis|window)\.)(jest|vi|describe|it|expect|beforeEach)")
_IN_TESTS = re.compile(r"(#!?\[cfg(_attr)?|cfg!)\(.*\b(doc)?test\b")


def signs(source: SourceFile) -> Iterator[Sign]:
    yield from _strings(source)
    for node in source.find("property_identifier", "shorthand_property_identifier_pattern"):
        if _VARIABLE.fullmatch(text(node)):
            yield _asks(node, text(node), JS_RUNNERS)
    for node in source.find("unary_expression", "member_expression"):
        if node.end_byte - node.start_byte < 30 and _GLOBAL.fullmatch(text(node)):
            yield _asks(node, "a runner's global", JS_RUNNERS)
    for node in source.find("selector_expression"):
        if text(field(node, "field")) == "Testing" and source.names(node) == ["testing", "Testing"]:
            yield _asks(node, "testing.Testing", ("testing",))
    for node in source.find("attribute_item", "macro_invocation"):
        if _changes_under_test(node):
            yield Sign(node, "cfg(test)", "the code is built differently for the tests", habit=True)


def _asks(node: Node, mark: str, frameworks: tuple[str, ...] = RUNNERS) -> Sign:
    return Sign(node, ("asks", mark), _ASKS, habit=True, frameworks=frameworks)


def _strings(source: SourceFile) -> Iterator[Sign]:
    for node, value in _whole_strings(source):
        if _VARIABLE.fullmatch(value):
            yield _asks(node, value, (*PYTEST, *JS_RUNNERS, "testing"))
        elif _RUNNER.fullmatch(value) and _is_sought(source, node) and _PROCESS.search(_context(source, node)):
            yield _asks(node, "the runner")
        elif _TEST.fullmatch(value) and _is_sought(source, node):
            context = _context(source, node)
            if _STACK.search(context):
                yield _asks(node, "the stack")
            elif _MODE.search(context) and not source.is_tooling:
                yield _asks(node, "the mode")
        name = value.rpartition("/")[2]
        if _TEST_FILE.fullmatch(name) and " " not in value and not source.is_tooling:
            weigh = partial(_weigh_name, name, bool(_STACK.search(_context(source, node))))
            yield Sign(node, "a test file", "the code refers to a test", weigh, habit=True, frameworks=RUNNERS)


def _whole_strings(source: SourceFile) -> Iterator[tuple[Node, str]]:
    end = 0
    for node in source.find("binary_operator", "binary_expression", "concatenated_string", *source.language.strings):
        if node.start_byte >= end and node.end_byte - node.start_byte < 300:
            value = folded(source.language, node)
            if value is not None:
                end = node.end_byte
                yield node, value
    for node in source.find("regex_pattern"):
        yield node.parent or node, text(node).replace("\\", "")


def _weigh_name(name: str, beside_the_stack: bool, mentions: TestMentions) -> Weight:
    return blocks_if(beside_the_stack or {name, f"{name}.py"} & mentions.file_names)


def _is_sought(source: SourceFile, string: Node) -> bool:
    """Return whether a string is compared or looked up, rather than handed on."""
    for outer in list(ancestors(string))[:3]:
        if outer.type in source.language.calls:
            return bool(_LOOKUP.fullmatch(chain(source.language, outer)[-1]))
        if outer.type.startswith("subscript") or outer.type in source.language.cases:
            return True
        if operator(outer) in ("==", "===", "!=", "!==", "in", "not in"):
            return True
    return False


def _context(source: SourceFile, node: Node) -> str:
    """Return the lines around a node, and the constants that they name."""
    starts = [function.start_byte for function in source.functions_around(node) if function_name(function)]
    start = max(node.start_byte - 400, 0, *starts[-1:])
    around = source.content[start : node.end_byte + 200].decode(errors="replace")
    named = [source.constants[word] for word in set(re.findall(r"\w+", around)) if word in source.constants]
    return " ".join([around, *(text(value)[:100] for value in named)])


def _changes_under_test(node: Node) -> bool:
    """Return whether a Rust condition on `test` does more than add an item for the tests to use."""
    if not text(parts(node)[0]).startswith("cfg"):
        return False
    condition = re.sub(r'\s|"[^"]*"', "", text(node))
    if not _IN_TESTS.match(condition):
        return False
    if condition.startswith("#[cfg_attr"):
        return "path=" in condition
    if re.match(r"use (::)?(std|core|alloc)::|extern crate", text(node.next_named_sibling)):
        return False  # a crate without std gets it for its tests
    if node.type == "macro_invocation" or re.search(r"not\((any\(|all\()?([^()]*,)?(doc)?test\b", condition):
        return True
    target = node.next_named_sibling
    is_step = target is not None and not target.type.endswith(("_item", "use_declaration"))
    return is_step and node.parent is not None and node.parent.type in ("block", "match_arm")
