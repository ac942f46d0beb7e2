"""Vitest's in-source tests: the blocks under `if (import.meta.vitest)`."""

import re
from itertools import zip_longest

from tree_sitter import Node

from donewhen.proof.syntax.digest import digest
from donewhen.proof.syntax.edits import Edit, edited
from donewhen.proof.syntax.languages import Language
from donewhen.proof.syntax.tree import field, joined, parse, parts, text

_UNDER_VITEST = re.compile(r"import\.meta\.vitest(!==?(undefined|null))?")


def is_for_tests(node: Node) -> bool:
    """Return whether this is an `if` whose first branch runs only under vitest."""
    condition = field(node, "condition") if node.type == "if_statement" else None
    if condition is None:
        return False
    return any(_UNDER_VITEST.fullmatch("".join(text(part).split())) for part in joined(condition, "&&"))


def transplant(language: Language, code: bytes, tests: bytes) -> bytes | None:
    """Return the code with the test blocks of `tests`, or None if it has those already."""
    ours = _blocks(language, code)
    theirs = _blocks(language, tests)
    if _digest(language, ours) == _digest(language, theirs):
        return None
    edits = []
    for present, wanted in zip_longest(ours, theirs):
        source = tests[wanted.start_byte : _end(wanted)] if wanted else b""
        if present is None:
            edits.append(Edit(len(code), len(code), b"\n%b\n" % source))
            continue
        if not source and field(present, "alternative"):
            source = b"if (import.meta.vitest) {}"  # the `else` belongs to the product, and needs its `if`
        edits.append(Edit(present.start_byte, _end(present), source))
    return edited(code, edits)


def _blocks(language: Language, content: bytes) -> list[Node]:
    """Return those at the top level, so that a block which was moved into dead code counts as gone."""
    return [node for node in parts(parse(language, content)) if is_for_tests(node)]


def _digest(language: Language, blocks: list[Node]) -> str:
    nodes = [field(block, name) for block in blocks for name in ("condition", "consequence")]
    return digest(language, filter(None, nodes))


def _end(block: Node) -> int:
    return (field(block, "consequence") or block).end_byte
