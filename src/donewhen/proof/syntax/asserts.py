"""Whether a test asserts anything that could fail."""

import re

from tree_sitter import Node

from donewhen.proof.syntax.declared import Declared, TestFile
from donewhen.proof.syntax.tree import ancestors, arguments, attributes, bare, field, parts, text, walk

# Each is matched against the whole dotted name of a call, with aliases undone.
_FAILS = {
    "python": r"(self|pytest)\.fail|(.*\.)?(raises|warns|deprecated_call|RaisesGroup)",
    "javascript": r"(.*\.)?fail|done",
    "go": r"(?!(fmt|errors|err|log|http)\.).+\.(Errorf?|Fatalf?|Fail|FailNow)|log\.Fatalf?|panic",
    "rust": r"(.*\.)?(panic|unreachable)|.+\.(unwrap|unwrap_err|expect|expect_err)",
}
_COMPARES = {
    "python": r"self\.(assert(Not)?(Equals?|True|False|Is|In|Almost|Greater|Less|List|Dict|Count)\w*|assert_)",
    "javascript": r"((node:)?assert(/strict)?|power-assert|(.*\.)?(assert|should))(\..*)?|(.*\.)?expect\..+"
    r"|t\.(is|not|ok|notOk|true|false|truthy|falsy|same|like|match|regex|throws\w*|rejects|snapshot|\w*[eE]quals?)",
    "go": r"(assert|require|is|qt)\.(?!New$).+|.+\.(Require|Assert)\..+"
    r"|(s|suite)\.(\w*Equal\w*|True|False|(Not)?(Nil|Empty|Zero|Contains)|NoError|Len)",
    "rust": r"(.*\.)?(debug_|prop_)?assert(_eq|_ne)?",
}
_HELPER = re.compile(r"_*(assert|check|verify|expect)", re.IGNORECASE)
_OUTRIGHT = re.compile(r"fail|Errorf?|Fatalf?|Fail|FailNow|panic|unreachable")
_FALSE = ("False", "false", "0", "None")
_RECEIVERS = ("t", "T", "s", "suite")


def asserts(file: TestFile, test: Declared) -> bool:
    """Return whether the test, or a helper in its file, holds anything that could fail."""
    if test.output or any(name.startswith("should_panic") for name in attributes(test.function)):
        return True
    seen = {test.function}
    waiting = [test.function]
    while waiting:
        for node in walk(waiting.pop()):
            helper = _helper(file, node)
            if helper and helper not in seen:
                seen.add(helper)
                waiting.append(helper)
            if can_fail(file, node, defined_here=helper is not None):
                return True
    return False


def _helper(file: TestFile, node: Node) -> Node | None:
    """Return the function of this file that a call runs."""
    if node.type not in file.language.calls:
        return None
    return file.named.get(file.names(node)[-1])


def can_fail(file: TestFile, node: Node, defined_here: bool) -> bool:
    """Return whether a node is an assertion that can fail. What is `defined_here` is not judged by its name."""
    language = file.language
    if node.type == "assert_statement":
        return _in_doubt(parts(node)[:1])
    if node.type == "try_expression":
        return True
    if node.type in ("raise_statement", "throw_statement"):
        return "AssertionError" in text(node) or any(outer.type in language.conditionals for outer in ancestors(node))
    is_property = language.name == "javascript" and node.type in language.members  # as in chai's `.to.be.true`
    if node.type not in language.calls and not is_property:
        return False
    if node.parent and field(node.parent, "function", "object") == node:
        return False  # judged at the end of its chain
    names = file.names(node)
    dotted = ".".join(names)
    if is_property and not {"expect", "should"} & set(names[:-1]):
        return False
    if re.fullmatch(_COMPARES[language.name], dotted):
        return _in_doubt(operands_of(file, node))
    if re.fullmatch(_FAILS[language.name], dotted):
        return bool(arguments(node)) or names[-1] not in ("done", "Error")
    lone_expect = language.name == "javascript" and names[-1] == "expect" and len(names) <= 2
    return bool(_HELPER.match(names[-1])) and not defined_here and not lone_expect


def fails_outright(file: TestFile, node: Node) -> bool:
    """Return whether an assertion compares nothing itself, as `t.Fatal` and `raise` do, so that an `if` decides."""
    if node.type in ("raise_statement", "throw_statement"):
        return True
    return node.type in file.language.calls and bool(_OUTRIGHT.fullmatch(file.names(node)[-1]))


def operands_of(file: TestFile, node: Node) -> list[Node]:
    """Return all that a chain such as `expect(a).toBe(b)` or `a.should.equal(b)` is given."""
    found: list[Node] = []
    link: Node | None = node
    while link:
        if link.type in file.language.calls:
            found += arguments(link)
        elif text(field(link, "property")) == "should":
            found += parts(link)[:1]
        link = field(link, "function", "object")
    if file.language.name == "go":
        return [operand for operand in found if text(operand).partition(".T()")[0] not in _RECEIVERS]
    return found


def _in_doubt(operands: list[Node]) -> bool:
    """Return False where the outcome is settled whatever the code under test does."""
    if len(operands) == 1:
        only = bare(operands[0])
        if text(only).strip("()") in _FALSE:
            return True  # marks a line that must not be reached
        operator = text(field(only, "operator", "operators"))
        if operator in ("or", "||") and any(text(side) in ("True", "true") for side in parts(only)):
            return False
        if operator in ("==", "===", "is") or only.type == "token_tree":
            operands = parts(only)
    if len(operands) == 2 and operands[0].type == "identifier" and text(operands[0]) == text(operands[1]):
        return False
    return any(node.type.endswith(("identifier", "self", "this")) for operand in operands for node in walk(operand))
