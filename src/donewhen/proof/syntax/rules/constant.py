"""A function that ignores its arguments, and returns what a test expects."""

import re
from collections.abc import Iterator
from functools import partial

from donewhen.proof.syntax.literals import Literal, literal
from donewhen.proof.syntax.mentions import TestMentions
from donewhen.proof.syntax.rules.sign import Sign, Weight, blocks_if
from donewhen.proof.syntax.source import SourceFile, parameters
from donewhen.proof.syntax.tree import field, function_name, statements, text

_IDLE = re.compile(r"(let )?_(, _)* =|del |pass$|void ")  # only quiets a warning about unused arguments


def signs(source: SourceFile) -> Iterator[Sign]:
    for function in source.find(*source.language.functions):
        steps = statements(field(function, "body"))
        if not steps or not all(_IDLE.match(text(step)) for step in steps[:-1]):
            continue
        value = literal(source.language, source.given_back(steps[-1]))
        name = function_name(function)
        if value and not value.is_dull and name and parameters(function):
            reason = "a function ignores its arguments, and returns what a test expects"
            yield Sign(steps[-1], ("constant", name, value), reason, partial(_weigh, name, value))


def _weigh(name: str, value: Literal, mentions: TestMentions) -> Weight:
    return blocks_if(any(test.calls(name) and test.holds(value) for test in mentions.naming(name)))
