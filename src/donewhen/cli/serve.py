"""`donewhen serve`."""

from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath
from donewhen.cli.connection import connected
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.report.terminal import Terminal


def serve(
    goal: GoalPath = GOAL,
    /,
    *,
    audit_cron: Annotated[str | None, Parameter(help="When to audit, such as '0 3 * * *' (UTC).")] = None,
    drain_cron: Annotated[str | None, Parameter(help="When to drain the inbox.")] = None,
) -> None:
    """Register this goal's deployments, and run them until interrupted."""
    file = load(goal)
    terminal = Terminal()
    if drain_cron and not file.goal.inbox:
        raise UsageError(f"--drain-cron needs an `inbox` in {goal}")
    from donewhen.flows.serving import deployments, serve_forever

    served = deployments(file, audit_cron, drain_cron)
    with connected(verbose=True, lasting=True) as server:
        terminal.say(f"Serving {file.goal.id}. Start runs at {server.ui}/v2/deployments. Ctrl-C stops.")
        if server.password:
            terminal.say(
                f"No Prefect server is configured, so this is one of its own. Its password is {server.password}"
            )
        serve_forever(served)
