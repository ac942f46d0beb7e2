"""The commands that read or change a goal's state without running it, and `serve`."""

from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.connection import connected, open_reader, open_store
from donewhen.cli.outcome import GOAL, GoalPath, Json, Yes, ask, conclude
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.options import suggestion
from donewhen.report.terminal import Terminal, console
from donewhen.result import Result
from donewhen.sites import checkout, site_of
from donewhen.sites.branch import OnBranch
from donewhen.state.predecessors import keys


def status(goal: GoalPath = GOAL, /, *, json: Json = False) -> int:
    """Show the cursor as Prefect holds it. No check runs."""

    site = site_of(load(goal))

    def work(_: Terminal) -> tuple[Result, int]:
        with open_reader(site) as state:
            return state.status(), 0

    return conclude(site, goal, json, work)


def signoff(
    goal: GoalPath,
    requirement: Annotated[
        str | None, Parameter(help="The id of the requirement. Given alone, GOAL is goal.yaml.")
    ] = None,
    /,
) -> None:
    """Sign a requirement's sign-off, for the tree as it is now."""
    goal, requirement = (goal, requirement) if requirement else (GOAL, str(goal))
    site = site_of(load(goal))
    signable = {r.id: r for r in site.file.goal.requirements if r.statements}
    if requirement not in signable:
        hint = suggestion(str(requirement), signable) if signable else "This goal has none."
        raise UsageError(f"`{requirement}` is not a requirement with a `signoff` check. {hint}")
    with open_store(site) as store:
        store.refuse_from_inside("signoff")
        store.load()
        with store.workspace() as workspace:
            who, tree = store.person(), workspace.read_only().survey().id
        store.sign(signable[requirement], who, tree)
    console(stderr=False).print(f"{who} signed {requirement} for the tree {tree[:10]}")


def reset(goal: GoalPath = GOAL, /, *, yes: Yes = False) -> None:
    """Forget the goal's state. The work stays."""
    site, terminal = site_of(load(goal)), Terminal()
    with open_store(site) as store:
        store.refuse_from_inside("reset", keys(store))
        consequence = "This forgets the goal's approval, baseline, budget, sign-offs and kept trees. The work stays."
        ask(terminal, consequence, "Reset it?", yes=yes)
        if isinstance(site, OnBranch):
            with checkout.reserved(site.users):
                with store.claimed(), store.workspace() as workspace:
                    if kept := site.rescue(workspace):
                        terminal.say(kept)
                store.reset(terminal.warn)
                site.checkout.remove()
            terminal.say("Its checkout is removed. Its branches stay.")
        else:
            store.reset(terminal.warn)
    terminal.say(f"{store.file.goal.id} is reset")


def serve(
    goal: GoalPath = GOAL,
    /,
    *,
    audit_cron: Annotated[str | None, Parameter(help="When to audit, such as '0 3 * * *' (UTC).")] = None,
    drain_cron: Annotated[str | None, Parameter(help="When to drain the inbox.")] = None,
) -> None:
    """Register this goal's deployments, and run them until interrupted."""
    file, terminal = load(goal), Terminal()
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
