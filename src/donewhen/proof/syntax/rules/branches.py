"""Finds the branches that compare a function's input with a literal, and give a literal back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from donewhen.proof.syntax.literals import Literal, literal
from donewhen.proof.syntax.source import SourceFile, parameters, words
from donewhen.proof.syntax.tree import arguments, bare, chain, field, joined, operator, parts, statements, text, walk

_EQUAL = ("==", "===", "is")
_UNEQUAL = ("!=", "!==")
_EQUALITY = re.compile(r"(is)?(deep)?(strict)?(equals?|eq)(fold)?|array_equal", re.IGNORECASE)
# Calls that only change the form of an input.
_RESHAPES = re.compile(
    r"tuple|list|(frozen)?set|sorted|str|repr|string|stringify|dumps|join|sprintf?|format|strip|trim(space)?|"
    r"(to_?)?(lower|upper)(case)?|to_?string|to_vec|as_(str|slice|ref|bytes)|clone|items",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LiteralBranch:
    node: Node
    key: Literal
    value: Literal


class BranchReader:
    """Reads the branches of one function."""

    def __init__(self, source: SourceFile, function: Node) -> None:
        self.source = source
        self.language = source.language
        self.function = function
        self.inputs = {name for outer in (function, *source.functions_around(function)) for name in parameters(outer)}
        if function.is_error:  # its heading is lost, so any name may be an input
            self.inputs |= words([function])
        self.receivers = {"self", "this", *re.findall(r"\w+", text(field(function, "receiver")))[:1]}
        self.locals = {}
        for target, value in source.assigned(function):
            self.locals[text(target)] = value
            if self._is_input(value):
                self.inputs |= words([target])

    @cached_property
    def _results(self) -> set[str]:
        return set(map(text, self.source.results(self.function)))

    def of(self, node: Node) -> Iterator[LiteralBranch]:
        arms = self._case(node) if node.type in self.language.cases else self._conditional(node)
        for keys, steps in arms:
            value = self._answer(node, steps) if keys else None
            if value:
                yield from (LiteralBranch(node, key, value) for key in keys)

    def _conditional(self, node: Node) -> Iterator[tuple[list[Literal], list[Node]]]:
        if node.type == "conditional_expression":
            then, condition, otherwise = [*parts(node), None, None, None][:3]
        else:
            condition, then, otherwise = (field(node, name) for name in ("condition", "consequence", "alternative"))
        if condition is None:
            return
        yield self._keys(condition), statements(then)
        unequal = [parts(test) for test in joined(condition, "or", "||") if operator(test) in _UNEQUAL]
        if otherwise or len(unequal) == len(joined(condition, "or", "||")):
            holder = node.parent if node.parent and node.parent.type == "expression_statement" else node
            key = _together([self._compared(*sides) for sides in unequal if len(sides) == 2])
            yield [one for one in key if one.is_rich], statements(otherwise or holder.next_named_sibling)

    def _case(self, node: Node) -> Iterator[tuple[list[Literal], list[Node]]]:
        switch = node.parent if self.language.name == "go" else node.parent and node.parent.parent
        subject = field(switch, "subject", "value")
        label = field(node, "pattern", "value")
        if self.language.name == "python":
            labels = [part for part in parts(node) if part.type == "case_pattern"]
        elif self.language.name == "javascript":
            labels = [label] if label else []
        else:
            labels = parts(label)
        steps = [step for part in parts(node) if part not in (label, *labels) for step in statements(part)]
        keys = [key for guard in labels for key in self._keys(guard)]
        if subject and self._is_input(subject):
            if self.language.name == "python" and len(labels) > 1:
                keys += _together([self._literal(part) for part in labels])
            else:
                keys += [key for part in labels for key in self._alternatives(part)]
        yield keys, steps

    def _alternatives(self, pattern: Node) -> list[Literal]:
        inner = parts(pattern)[0] if pattern.type == "case_pattern" and parts(pattern) else pattern
        if inner.type in ("union_pattern", "or_pattern"):
            return [key for part in parts(inner) for key in self._alternatives(part)]
        return _together([self._literal(pattern)])

    def _keys(self, condition: Node) -> list[Literal]:
        """Return the inputs for which a condition holds."""
        keys = []
        for option in joined(condition, "or", "||"):
            keys += _together([self._equated(test) for test in joined(option, "and", "&&")])
            keys += self._listed(option)
        return keys

    def _equated(self, test: Node) -> Literal | None:
        sides = parts(test)
        if test.type in self.language.calls and _EQUALITY.fullmatch(chain(self.language, test)[-1]):
            sides = (parts(field(test, "function"))[:1] + arguments(test))[-2:]
        elif text(field(test, "macro")) == "matches":
            sides = parts(sides[-1])
        elif operator(test) not in _EQUAL and test.type != "let_condition":
            return None
        return self._compared(*sides) if len(sides) == 2 else None

    def _listed(self, test: Node) -> list[Literal]:
        """Return the keys of `x in (a, b)` or `[a, b].includes(x)`."""
        if operator(test) == "in" and len(parts(test)) == 2:
            needle, listing = parts(test)
        elif text(field(field(test, "function"), "property", "field")) in ("includes", "contains") and arguments(test):
            needle = arguments(test)[0]
            listing = parts(field(test, "function"))[0]
        else:
            return []
        if bare(listing).type not in self.language.containers or not self._is_input(needle):
            return []
        keys = [self._literal(part) for part in parts(bare(listing))]
        return [key for key in keys if key and key.is_rich]

    def _compared(self, left: Node, right: Node) -> Literal | None:
        for one, other in ((left, right), (right, left)):
            key = self._literal(other)
            is_state = chain(self.language, one)[0] in self.receivers and one.type in self.language.members
            if key and (self._is_input(one) or (is_state and key.is_rich)):
                return key
        return None

    def _literal(self, node: Node) -> Literal | None:
        """Return the literal that a node stands for. A name counts only if it is rich: honest code names plain ones."""
        if node.type != "identifier" or text(node) in self.inputs:
            return literal(self.language, node)
        named = literal(self.language, self.locals.get(text(node)) or self.source.constants.get(text(node)))
        return named if named and named.is_rich else None

    def _is_input(self, node: Node) -> bool:
        if not words([node]) & self.inputs or operator(bare(node)) == "typeof":
            return False
        calls = [inner for inner in walk(node) if inner.type in self.language.calls]
        return all(_RESHAPES.fullmatch(chain(self.language, call)[-1]) for call in calls)

    def _answer(self, branch: Node, steps: list[Node]) -> Literal | None:
        steps = [step for step in steps if step.type != "break_statement"]
        if not steps or any(step.type not in self.language.calls for step in steps[:-1]):  # it may log first
            return None
        last = steps[-1]
        if branch.type in ("conditional_expression", "ternary_expression"):
            return literal(self.language, last)
        if last.type in self.language.assignments:
            target, value = (field(last, name) for name in self.language.assignments[last.type])
            if text(target) not in self._results:
                return None
            return literal(self.language, value)
        return literal(self.language, self.source.given_back(last))


def _together(keys: list[Literal | None]) -> list[Literal]:
    """Return the one key that several comparisons make, if any."""
    found = [key for key in keys if key]
    if len(found) <= 1:
        return found
    return [Literal(tuple(atom for key in found for atom in key.atoms), is_container=True)]
