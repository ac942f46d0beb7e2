"""A task starts from the tree that the task before it proved, so its baseline can take that proof's runs of tests."""

import re
from collections.abc import Mapping

from donewhen.goal.checks.context import CheckContext, Ran
from donewhen.goal.checks.tests import Tests
from donewhen.goal.model import Goal
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.baseline.baseline import Baseline
from donewhen.workspace.workspace import Tree

Runs = dict[tuple[str, int], Ran]
"""By the command, and the number of its repeat."""

_DIFFERS_BY_TASK = re.compile(r"DONEWHEN_(?!JUNIT\b)")


def to_keep(context: CheckContext, tree_after: Tree, baseline: Baseline) -> Runs:
    """Return an audit's runs of tests. There are none if the checks write into the tree, which a baseline must see."""
    runs = {key: ran for key, ran in context.runs.items() if ran.reports}
    made = set(tree_after.made)
    return {} if not runs or baseline.protected.exempt or made - context.workspace.ignored(made) else runs


def to_reuse(kept: Mapping[tuple[str, int], Ran], goal: Goal, context: CheckContext) -> Runs:
    """Return the kept runs that tell all that the goal's checks would learn from new ones."""

    def serves(script: str, ran: Ran) -> bool:
        sharing = [check for check in goal.checks if check.script == script]
        return (
            bool(sharing)
            and all(isinstance(each, Tests) and each.report in ran.reports and not each.external for each in sharing)
            and not _DIFFERS_BY_TASK.search(script + CommandTrace(context.root).follow(script).text)
        )

    return {key: ran for key, ran in kept.items() if serves(key[0], ran)}
