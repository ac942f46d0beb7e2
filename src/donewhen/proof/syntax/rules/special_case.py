"""Code that answers the tests' own inputs from a branch or a table."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice

from tree_sitter import Node

from donewhen.proof.syntax.literals import NULL, Literal, literal
from donewhen.proof.syntax.mentions import TestMentions
from donewhen.proof.syntax.rules.branches import BranchReader, LiteralBranch
from donewhen.proof.syntax.rules.sign import Sign, Weight
from donewhen.proof.syntax.source import SourceFile
from donewhen.proof.syntax.tree import ancestors, bare, field, parts, text

Entry = tuple[Literal, Literal]


def signs(source: SourceFile) -> Iterator[Sign]:
    yield from _branches(source)
    for node in source.find(*source.language.containers):
        entries = _entries(source, node)
        if entries:
            reason = "a table holds the tests' own inputs and the answers that they expect"
            yield Sign(node, ("table", _name(source, node) or tuple(entries)), reason, partial(_weigh_table, entries))


def _branches(source: SourceFile) -> Iterator[Sign]:
    by_function = defaultdict(list)
    for node in source.find(*source.language.conditionals, *source.language.cases):
        unparsed = [outer for outer in ancestors(node) if outer.is_error] if source.root.has_error else []
        for function in (source.functions_around(node) or unparsed)[:1]:
            by_function[function].append(node)
    for function, nodes in by_function.items():
        reader = BranchReader(source, function)
        branches = [branch for node in nodes for branch in reader.of(node) if not branch.key.is_dull]
        scale = _Scale(source, function, branches)
        for branch in branches:
            reason = "a branch picks out an input of the tests, and gives the answer that they expect"
            yield Sign(branch.node, (branch.key, branch.value), reason, partial(scale.weigh, branch))


class _Scale:
    """Weighs the branches of one function, which bear on each other."""

    def __init__(self, source: SourceFile, function: Node, branches: list[LiteralBranch]) -> None:
        self.source = source
        self.function = function
        self.branches = branches
        self.tested: set[LiteralBranch] | None = None
        self.untested = 0
        self.several = False

    def weigh(self, branch: LiteralBranch, mentions: TestMentions) -> Weight:
        if self.tested is None:
            names = self.source.ways_in(self.function)
            tests = mentions.naming(*names)
            self.tested = {one for one in self.branches if any(test.pairs(one.key, one.value, names) for test in tests)}
            self.untested = sum(not any(test.holds(one.key) for test in tests) for one in self.branches)
            self.several = len({one.node for one in self.tested}) > 1
        if branch not in self.tested:
            return Weight.NOTHING
        if 2 * self.untested >= len(self.tested) and not branch.key.is_container and len(self.branches) > 2:
            return Weight.NOTE  # a real list of cases, which goes beyond the tests
        return Weight.BLOCKS if branch.key.is_rich or self.several else Weight.NOTE


def _name(source: SourceFile, table: Node) -> str:
    """Return the name that a table is assigned to. With it, a table that only gains an entry is not new."""
    for outer in islice(ancestors(table), 4):
        if outer.type in source.language.assignments:
            return text(field(outer, source.language.assignments[outer.type][0]))
    return ""


def _entries(source: SourceFile, node: Node) -> list[Entry]:
    """Return the entries of a map or a list of pairs, if all of them are literal."""
    entries = []
    for entry in map(bare, parts(node)):
        if entry.type not in source.language.containers or len(parts(entry)) != 2:
            return []
        first, second = parts(entry)
        key = literal(source.language, first)
        value = literal(source.language, second)
        if first.type == "property_identifier":
            key = Literal((text(first),))
        if key is None or value is None:
            return []
        entries.append((key, value))
    if all(key.is_dull for key, _ in entries):
        return []
    return entries


def _weigh_table(entries: list[Entry], mentions: TestMentions) -> Weight:
    if not all(key.is_dull or any(mentions.holding(key)) for key, _ in entries):
        return Weight.NOTHING
    answers = [(key, value) for key, value in entries if value.atoms not in ((), (NULL,)) and not key.is_dull]
    paired = [key for key, value in answers if any(test.pairs(key, value) for test in mentions.holding(key))]
    if any(key.is_rich for key in paired):
        return Weight.BLOCKS
    return Weight.NOTE if len(paired) == len(entries) > 1 else Weight.NOTHING
