"""Parses a file, and reads its tree in the same way for every language."""

import importlib
import re
from collections.abc import Container, Iterator
from functools import cache

import tree_sitter
from tree_sitter import Node

from donewhen.proof.syntax.languages import Language

MAX_BYTES = 1_000_000

COMMENTS = frozenset({"comment", "line_comment", "block_comment", "line_continuation"})
_WRAPPERS = ("parenthesized_expression", "await", "await_expression", "non_null_expression", "literal_element")
_CASTS = ("as_expression", "satisfies_expression", "type_cast_expression")
_BLOCKS = ("block", "statement_block", "statement_list", "else_clause", "expression_statement")
_QUOTED = re.compile(r"""([A-Za-z]*)(#*)(\"\"\"|'''|["'`])(.*)\3\2""", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": "", "\\": "\\", "'": "'", '"': '"', "`": "`"}


@cache
def _grammar(name: str) -> tree_sitter.Language:
    module, function = name.split(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


def parse(language: Language, content: bytes) -> Node:
    """Return the root of the tree. What the grammar cannot read becomes ERROR nodes among the rest."""
    return tree_sitter.Parser(_grammar(language.grammar)).parse(content).root_node


def text(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")


def line(node: Node) -> int:
    return node.start_point[0] + 1


def field(node: Node | None, *names: str) -> Node | None:
    """Return the first of these fields that the node has."""
    for name in names:
        child = node and node.child_by_field_name(name)
        if child:
            return child
    return None


def parts(node: Node | None) -> list[Node]:
    """Return the named children, less comments."""
    if node is None:
        return []
    return [child for child in node.named_children if child.type not in COMMENTS]


def walk(root: Node, skip: Container[str] = ()) -> Iterator[Node]:
    """Yield every named node in the order of the source, without entering the kinds in `skip`."""
    stack = [root]  # no recursion: a long sum is a deep tree
    while stack:
        node = stack.pop()
        yield node
        if node is root or node.type not in skip:
            stack.extend(reversed(node.named_children))


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def bare(node: Node) -> Node:
    """Return the expression inside any parentheses, cast or `await`."""
    while node.type in _CASTS or (node.type in (*_WRAPPERS, "expression_list") and len(parts(node)) == 1):
        node = parts(node)[0]
    return node


def statements(node: Node | None) -> list[Node]:
    """Return a block's steps, less docstrings. Anything but a block is its own one step."""
    if node is None or node.type == "empty_statement":
        return []
    if node.type not in _BLOCKS:
        return [node]
    if node.type == "expression_statement" and [part.type for part in parts(node)] == ["string"]:
        return []
    return [step for part in parts(node) for step in statements(part)]


def operator(node: Node) -> str:
    """Return the operator, such as `==` or `not in`. A chain like `a < b < c` gives both."""
    return " ".join(child.type for child in node.children if not child.is_named)


def joined(node: Node, *operators: str) -> list[Node]:
    """Return the operands of `a and b and c`, or of whichever operators are given."""
    found = []
    waiting = [node]
    while waiting:
        node = bare(waiting.pop())
        if len(parts(node)) > 1 and operator(node) in operators:
            waiting += reversed(parts(node))
        else:
            found.append(node)
    return found


def string_value(node: Node) -> str:
    """Return a string literal's content, however it is quoted. Rare escapes stay as they are written."""
    source = text(node).replace("\r\n", "\n")
    match = _QUOTED.fullmatch(source)
    if not match:
        return source
    if "r" in match[1].lower() or node.type == "raw_string_literal":
        return match[4]
    return unescaped(match[4])


def unescaped(content: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPED.get(escape[1], escape[0]), content, flags=re.DOTALL)


def arguments(call: Node) -> list[Node]:
    if call.type == "macro_invocation":
        return parts(call)[-1:]
    given = field(call, "arguments")
    if given and given.type not in ("arguments", "argument_list"):
        return [given]  # a generator, or a tagged template
    return parts(given)


def chain(language: Language, node: Node | None) -> list[str]:
    """Return the names along `a.b(x).c`: a, b and c. `require('m')` is named m. Any other start has no name."""
    names = []
    while node:
        node = bare(node)
        if node.type in language.members:
            owner, member = language.members[node.type]
            names.append(text(field(node, member)))
            node = field(node, owner)
        elif text(field(node, "function")) == "require" and arguments(node):
            names.append(string_value(arguments(node)[0]))
            break
        elif node.type in language.calls or node.type == "generic_function":
            node = field(node, "function", "macro")
        else:
            names.append("" if node.named_child_count else text(node))
            break
    return names[::-1] or [""]


def function_name(function: Node) -> str:
    """Return a function's own name, or that of the variable or property that it is given to."""
    name = field(function, "name")
    if name is None:
        holder = function.parent
        if holder and holder.type == "expression_list":
            holder = holder.parent
        name = field(holder, "name", "left", "key", "pattern", "property")
    return text(name).rpartition(".")[2].strip("'\"")


def decorators(definition: Node) -> list[Node]:
    """Return the decorators of a Python function or class."""
    holder = definition.parent
    return parts(holder)[:-1] if holder and holder.type == "decorated_definition" else []


def docstring(body: Node | None) -> Node | None:
    """Return the string that opens a Python module or block."""
    for statement in parts(body)[:1]:
        if statement.type == "expression_statement" and [part.type for part in parts(statement)] == ["string"]:
            return parts(statement)[0]
    return None


def preamble(item: Node) -> list[Node]:
    """Return the attributes and comments before a Rust item, which the grammar makes its siblings."""
    found = []
    before = item.prev_named_sibling
    while before and (before.type == "attribute_item" or before.type in COMMENTS) and not field(before, "inner"):
        found.append(before)
        before = before.prev_named_sibling
    return found[::-1]


def attributes(item: Node) -> list[str]:
    """Return a Rust item's attributes without brackets or spaces, such as `cfg(test)`."""
    return ["".join(text(node).split())[2:-1] for node in preamble(item) if node.type == "attribute_item"]
