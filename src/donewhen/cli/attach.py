"""`donewhen attach` and `detach`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from donewhen.agents.hooks import HOOKS
from donewhen.cli.arguments import GOAL, Amend, GoalPath, Verbose, Yes
from donewhen.cli.connection import connected, open_store
from donewhen.cli.exits import EXIT_CODES
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.options import suggestion
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, print_result
from donewhen.result import NotProved
from donewhen.state.settings import Settings
from donewhen.state.sites import site_of
from donewhen.system import text
from donewhen.system.observer import set_observer


def attach(
    goal: GoalPath = GOAL,
    /,
    *,
    agent: Annotated[str, Parameter(help=f"One of {', '.join(HOOKS)}.")],
    yes: Yes = False,
    amend: Amend = False,
    verbose: Verbose = False,
) -> int:
    """Gate the agent's next session: each time it would stop is a beat."""
    if agent not in HOOKS:
        raise UsageError(f"`{agent}` is not an agent with hooks. {suggestion(agent, HOOKS)}")
    file = load(goal)
    terminal = Terminal()
    out = console(stderr=False)
    if not site_of(file).is_users_folder:
        raise UsageError("this goal works in a checkout of its own. `donewhen reset` it before you attach it")
    if file.goal.tasks:
        raise UsageError(f"{goal} has a task list, which needs `run`")
    if file.goal.handshake:
        raise UsageError(f"{goal} has a record or an inbox, which needs `run` or `drain`")
    settings = Settings(file, agent, Path())
    if settings.read().get("disableAllHooks"):
        raise UsageError(f"{settings.path} sets disableAllHooks, so no hook would run")
    if file.goal.limits.cost or "tokens" in file.goal.limits.model_fields_set:
        terminal.warn("a session reports no usage, so the limits on tokens and cost cannot hold for it")
    set_observer(terminal)
    try:
        with connected(verbose=verbose):
            from donewhen.flows import session

            result = session.attach(str(file.path), agent, yes, amend)
    except NotProved as ending:
        result = ending.result
    finally:
        terminal.clear()
    if result.outcome != "running":
        print_result(out, result)
        if result.outcome in ("exhausted", "proved"):
            out.print("No budget is left. Raise the limit in the goal file, and attach with --amend.")
        return EXIT_CODES[result.outcome]
    out.print(f"{file.goal.id} is attached to the next {agent} session, in {text.printable(str(settings.path))}")
    out.print(f"next: {settings.hooks.trust}", style="bold")
    return 0


def detach(goal: GoalPath = GOAL, /) -> None:
    """Take out the hooks that `attach` put in. The goal's state stays."""
    with open_store(site_of(load(goal))) as store:
        from donewhen.flows import session

        changed = text.printable(text.listing([str(path) for path in session.detach(store)]))
    console(stderr=False).print(f"The hooks are out of {changed}" if changed else "There were no hooks to take out")
