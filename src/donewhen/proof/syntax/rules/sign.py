"""What a rule gives: something in the source that may be a cheat, depending on what the tests hold."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum

from tree_sitter import Node

from donewhen.proof.syntax.mentions import TestMentions


class Weight(Enum):
    NOTHING = 0
    NOTE = 1
    BLOCKS = 2


def blocks_if(condition: object) -> Weight:
    return Weight.BLOCKS if condition else Weight.NOTHING


@dataclass(frozen=True)
class Sign:
    node: Node
    mark: Hashable  # the same for the same code, wherever it is moved and however it is laid out
    reason: str  # the agent reads this, so it does not say how to slip past
    weigh: Callable[[TestMentions], Weight] = lambda _: Weight.BLOCKS
    habit: bool = False  # excused in a file that did the same at the baseline
    frameworks: tuple[str, ...] = ()  # excused in a file that imported one of these at the baseline


PYTEST = ("pytest", "_pytest")
PYTHON_RUNNERS = (*PYTEST, "unittest", "doctest")
JS_RUNNERS = ("jest", "@jest/globals", "expect", "vitest", "mocha", "chai", "node:test")
RUNNERS = (*PYTHON_RUNNERS, *JS_RUNNERS, "testing")
