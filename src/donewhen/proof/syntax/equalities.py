"""The equalities that one statement of a test demands, in each language's ways of asserting."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from donewhen.proof.syntax.declared import TestFile
from donewhen.proof.syntax.languages import JAVASCRIPT
from donewhen.proof.syntax.tree import (
    COMMENTS,
    arguments,
    bare,
    chain,
    field,
    joined,
    operator,
    parts,
    statements,
    text,
)

Sides = tuple[Node, Node]

_UNITTEST = re.compile(r"self\.assert(MultiLine)?Equal")
_MATCHER = re.compile(
    r"(.*\.)?expect\.(toBe|toEqual|toStrictEqual|to(\.(be|deep|strictly))*\.(equals?|eql?))|"
    r"(?!.*\bnot\b).*\.should(\.(be|deep))*\.(equal|eql)"
)
_AWAITED_MATCHER = re.compile(r"(.*\.)?expect\.resolves\.(toBe|toEqual|toStrictEqual)")
_JS_ASSERT = r"((node:)?assert(/strict)?|(chai|t)\.assert)(\.strict)?"
_JS_EQUAL = re.compile(rf"({_JS_ASSERT}|t)\.(equal|strictEqual|deepEqual|deepStrictEqual)|t\.is")
_JS_TRUE = re.compile(rf"{_JS_ASSERT}(\.ok)?")
_GO_FAILS = re.compile(r"Errorf?|Fatalf?|Fail|FailNow")
_TESTIFY = re.compile(r"(assert|require)\.(Equal|EqualValues|Exactly)f?")


def demanded(file: TestFile, function: Node, step: Node) -> list[Sides]:
    reader = {"python": _python, "javascript": _javascript, "go": _go, "rust": _rust}[file.language.name]
    return list(reader(file, function, step))


def _compared(condition: Node, joiner: str, comparison: tuple[str, ...]) -> Iterator[Sides]:
    for test in joined(condition, joiner):
        if operator(test) in comparison and len(parts(test)) == 2:
            yield parts(test)[0], parts(test)[1]


def _first_two(given: list[Node]) -> Iterator[Sides]:
    if len(given) >= 2 and not any("splat" in node.type or "spread" in node.type for node in given):
        yield given[0], given[1]


def _python(file: TestFile, function: Node, step: Node) -> Iterator[Sides]:
    if step.type == "assert_statement":
        yield from _compared(parts(step)[0], "and", ("==",))
    elif _UNITTEST.fullmatch(text(field(step, "function"))) and "assertEqual" not in file.named:
        yield from _first_two(arguments(step))


def _javascript(file: TestFile, function: Node, step: Node) -> Iterator[Sides]:
    if step.type == "return_statement" and parts(step):
        step = parts(step)[0]
    call = bare(step)
    if call.type != "call_expression" or chain(file.language, call)[0] in file.named:
        return
    name = ".".join(file.names(call))
    given = arguments(call)
    awaited = step.type == "await_expression" and _AWAITED_MATCHER.fullmatch(name)
    if given and (_MATCHER.fullmatch(name) or awaited):
        subject = field(call, "function")
        while subject and subject.type == "member_expression":
            subject = field(subject, "object")
        if subject:
            yield subject, given[0]
    elif file.language is not JAVASCRIPT:
        # TypeScript narrows what these assert, so another value could be a type error further down.
        if _JS_EQUAL.fullmatch(name) and name[:2] != "t." and any(bare(node).type == call.type for node in given[:2]):
            yield from _first_two(given)
    elif _JS_EQUAL.fullmatch(name):
        yield from _first_two(given)
    elif given and _JS_TRUE.fullmatch(name):
        yield from _compared(given[0], "&&", ("===", "=="))


def _go(file: TestFile, function: Node, step: Node) -> Iterator[Sides]:
    own = re.findall(r"\w+", text(field(function, "receiver", "parameters")))[:1]  # t, or the suite
    condition = field(step, "condition")
    if step.type == "if_statement" and condition:
        subjects = [text(parts(test)[0]) for test in joined(condition, "||") if parts(test)]
        if len(set(subjects)) < len(subjects):
            return  # `go vet` may object to the result
        for first in statements(field(step, "consequence"))[:1]:
            names = chain(file.language, first)
            if first.type == "call_expression" and names[:1] == own and _GO_FAILS.fullmatch(names[-1]):
                yield from _compared(condition, "||", ("!=",))
    elif step.type == "call_expression":
        names = file.names(step)
        given = arguments(step)
        if _TESTIFY.fullmatch(".".join(names)) and given and [text(given[0]).removesuffix(".T()")] == own:
            yield from _first_two(given[1:])
        elif field(function, "receiver") and names in ([*own, "Equal"], [*own, "Require", "Equal"]):
            yield from _first_two(given)


def _rust(file: TestFile, function: Node, step: Node) -> Iterator[Sides]:
    if step.type != "macro_invocation" or chain(file.language, step)[-1] != "assert_eq":
        return
    tree = parts(step)[-1]
    given: list[list[Node]] = [[]]  # the grammar leaves a macro's arguments as a flat list of tokens
    for token in tree.children[1:-1]:
        if token.type == ",":
            given.append([])
        elif token.type not in COMMENTS and (given[-1] or token.type != "-"):
            given[-1].append(token)
    if len(given) < 2:
        return
    spelled = [token.type for token in given[0]]
    if "".join(spelled).count("<") != "".join(spelled).count(">") or spelled.count("|") % 2:
        return  # that comma was between generic arguments or a closure's parameters
    lone = [side[0] for side in given[:2] if len(side) == 1 and side[0].type.endswith("_literal")]
    if len(lone) == 1:
        yield tree, lone[0]
