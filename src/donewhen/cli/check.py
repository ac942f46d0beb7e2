"""`donewhen check`."""

import json

from donewhen.cli.arguments import GOAL, GoalPath
from donewhen.goal.load import load
from donewhen.proof.baseline.baseline import protect
from donewhen.report.console import console, print_markdown
from donewhen.report.contract import contract
from donewhen.workspace.copies.copy import oversized
from donewhen.workspace.workspace import look_at


def check(goal: GoalPath = GOAL, /) -> None:
    """Validate the goal file, and show its contract and what is protected. No check runs."""
    file = load(goal)
    with look_at(file.root, file.outside) as workspace:
        tree = workspace.survey()
        protection = protect(file, workspace, tree)
        big = oversized(workspace, tree, file.goal.share)
    print_markdown(console(stderr=False), contract(file, protection))
    if big:
        advice = "Each copy would hold over 1 GB of ignored data. If the checks only read it, add"
        console(stderr=False).print(f"\n{advice} share: {json.dumps(big)}")
