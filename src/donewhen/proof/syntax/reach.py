"""Which code of a test can run, and whether a failure there would get out."""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from donewhen.proof.syntax.declared import TestFile
from donewhen.proof.syntax.tree import (
    ancestors,
    arguments,
    bare,
    field,
    function_name,
    operator,
    parts,
    statements,
    text,
    walk,
)

_BLOCKS = ("block", "statement_block", "statement_list")
_EXITS = re.compile(r"(return|continue|break)_(statement|expression)")
_TRUTH = {"True": True, "true": True, "False": False, "false": False, "None": False, "null": False, "undefined": False}
_NOTHING = re.compile(r"\[\]|\(\)|\{\}|''|\"\"|range\(0\)|0\.\.0")
_CATCHES_FAILURES = re.compile(r"\b(AssertionError|(Base)?Exception)\b")

IsAssertion = Callable[[Node], bool]


def truth(node: Node | None) -> bool | None:
    """Return the value of a condition that is settled as it is written, and None for any other."""
    if node is None:
        return None
    node = bare(node)
    sides = parts(node)
    if not sides and text(node).isdecimal():
        return bool(text(node).strip("0"))
    if not sides:
        return _TRUTH.get(text(node))
    match operator(node), sides:
        case "not" | "!", [only]:
            return None if (value := truth(only)) is None else not value
        case "and" | "&&" | "or" | "||" as joiner, _:
            decisive = joiner in ("or", "||")
            values = set(map(truth, sides))
            return decisive if decisive in values else None if None in values else not decisive
        case "==" | "===" | "is" | "!=" | "!==" as sign, [left, right]:
            if text(left) == text(right) or (text(left) + text(right)).isdecimal():
                return (text(left) == text(right)) != sign.startswith("!")
    return None


def live_nodes(file: TestFile, function: Node, is_assertion: IsAssertion) -> Iterator[Node]:
    """Yield a function's nodes in order, less those that never run and those whose failure is thrown away."""
    waiting = [function]
    while waiting:
        node = waiting.pop()
        yield node
        children = _live_parts(file, node, is_assertion)
        waiting += [child for child in reversed(children) if not _is_never_called(file, child, function)]


def skippable_spans(file: TestFile, nodes: list[Node], is_assertion: IsAssertion) -> list[range]:
    """Return the spans of bytes that an `if` among these nodes can take a run past, with nothing asserted instead."""
    spans = []
    for node in nodes:
        branch = field(node, "consequence") if node.type in file.language.conditionals else None
        if branch is None or field(node, "alternative") or truth(field(node, "condition")) is not None:
            continue
        spans.append(range(branch.start_byte, branch.end_byte))
        if _exits(branch) and not any(map(is_assertion, walk(node))):
            block = next((outer for outer in ancestors(node) if outer.type in _BLOCKS), node)
            spans.append(range(node.end_byte, block.end_byte))
    return spans


def _live_parts(file: TestFile, node: Node, is_assertion: IsAssertion) -> list[Node]:
    children = parts(node)
    if node.type in _BLOCKS:
        last = next((index for index, step in enumerate(children) if _exits(step)), len(children))
        return children[: last + 1]
    if node.type in file.language.conditionals or node.type.startswith(("while_", "for_")):
        condition = truth(field(node, "condition"))
        if condition is False or _NOTHING.fullmatch(text(field(node, "right", "value"))):
            return [child for child in children if child != field(node, "consequence", "body")]
        if condition:
            return [child for child in children if child not in node.children_by_field_name("alternative")]
    if _swallows_failures(file, node, is_assertion):
        return [child for child in children if child != field(node, "body", "arguments")]
    return children


def _exits(step: Node | None) -> bool:
    """Return whether nothing that follows this step in its block can run."""
    for each in statements(step):
        if _EXITS.fullmatch(each.type):
            return True
        if each.type.startswith("if_") and truth(field(each, "condition")) and _exits(field(each, "consequence")):
            return True
    return False


def _swallows_failures(file: TestFile, node: Node, is_assertion: IsAssertion) -> bool:
    if node.type == "with_statement":
        calls = [call for call in walk(parts(node)[0]) if call.type == "call" and file.names(call)[-1] == "suppress"]
        return any(_CATCHES_FAILURES.search(text(each)) for call in calls for each in arguments(call))
    if node.type == "call_expression" and file.names(node)[-1] == "catch_unwind":
        holder = node.parent
        return holder is not None and (holder.type == "expression_statement" or text(field(holder, "pattern")) == "_")
    if node.type != "try_statement":
        return False
    for clause in parts(node):
        if clause.type == "finally_clause" and _exits(parts(clause)[-1]):
            return True
        caught = " ".join(map(text, parts(clause)[:-1]))
        catches_all = clause.type == "except_clause" and (not caught or _CATCHES_FAILURES.search(caught))
        if catches_all or clause.type == "catch_clause":
            raises = any(inner.type in ("raise_statement", "throw_statement") for inner in walk(clause))
            return not raises and not any(map(is_assertion, walk(clause)))
    return False


def _is_never_called(file: TestFile, node: Node, within: Node) -> bool:
    """Return whether a node is a local function that nothing mentions."""
    holder = node.parent
    if node.type not in file.language.functions or holder is None:
        return False
    if holder.type == "expression_statement":
        return True
    is_in_class = holder.parent is not None and holder.parent.type in file.language.scopes
    is_local = (
        holder.type in (*_BLOCKS, "variable_declarator", "let_declaration", "expression_list") and not is_in_class
    )
    name = function_name(node)
    return is_local and bool(name) and (name == "_" or len(re.findall(rf"\b{re.escape(name)}\b", text(within))) == 1)
