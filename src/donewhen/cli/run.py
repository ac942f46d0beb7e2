"""`donewhen run`, `resume` and `drain`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, Amend, Count, GoalPath, Jobs, Json, Task, Verbose, Yes
from donewhen.cli.branch import ask_approval, with_a_checkout
from donewhen.cli.connection import connected
from donewhen.cli.exits import EXIT_CODES
from donewhen.cli.outcome import conclude
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.options import MOST_JOBS
from donewhen.report.terminal import Terminal
from donewhen.result import NotProved, Result
from donewhen.state.sites import site_of
from donewhen.system import text


def run(
    goal: GoalPath = GOAL,
    /,
    *,
    yes: Yes = False,
    amend: Amend = False,
    branch: Annotated[
        bool, Parameter(help="Work in a checkout of its own, and end in the branch donewhen/ID.")
    ] = False,
    jobs: Jobs = 1,
    json: Json = False,
    verbose: Verbose = False,
) -> int:
    """Start the loop, or go on with it."""
    return run_flow("goal_loop", goal, json, verbose, branching=branch, approve=yes, amend=amend, jobs=jobs)


def resume(
    goal: GoalPath = GOAL,
    /,
    *,
    guidance: Annotated[str | None, Parameter(help="Advice for the agent.", allow_leading_hyphen=True)] = None,
    runs: Annotated[Count, Parameter(help="The new total of runs.")] = None,
    tokens: Annotated[Count, Parameter(help="The new total of tokens, such as 500k.")] = None,
    task: Task = "",
    jobs: Jobs = 1,
    json: Json = False,
    verbose: Verbose = False,
) -> int:
    """Lift a stop, and go on."""
    advice = text.safe(guidance or "")  # Prefect stores a flow's parameters
    return run_flow(
        "goal_loop", goal, json, verbose, resume=True, guidance=advice, runs=runs, tokens=tokens, task=task, jobs=jobs
    )


def drain(
    goal: GoalPath = GOAL, /, *, yes: Yes = False, amend: Amend = False, json: Json = False, verbose: Verbose = False
) -> int:
    """Process a snapshot of the inbox, and acknowledge it only on proof."""
    return run_flow("drain_inbox", goal, json, verbose, approve=yes, amend=amend)


def run_flow(
    name: str,
    goal: Path,
    json: bool,
    verbose: bool,
    *,
    branching: bool = False,
    **parameters: Any,
) -> int:
    file = load(goal)
    _refuse_bad_jobs(file, parameters.get("jobs", 1), branching=branching)

    def work(terminal: Terminal) -> tuple[Result, int]:
        if branching:
            parameters["approve"] = ask_approval(file, terminal, yes=parameters["approve"])
        with with_a_checkout(file, terminal) if branching else contextlib.nullcontext():
            terminal.show("starting Prefect")
            from donewhen import flows  # slow, so do it while the embedded server starts

            with connected(verbose=verbose) as server:
                terminal.ui = server.ui
                try:
                    result = getattr(flows, name)(str(file.path), **parameters)
                except NotProved as ending:
                    result = ending.result
        return result, EXIT_CODES[result.outcome]

    return conclude(site_of(file), goal, json, work, "run --branch" if branching else "run")


def _refuse_bad_jobs(file: GoalFile, jobs: int, *, branching: bool) -> None:
    """Refuse before a checkout is made or a server is started."""
    if not 1 <= jobs <= MOST_JOBS:
        raise UsageError(f"--jobs takes a number from 1 to {MOST_JOBS}, and not {jobs}")
    if jobs > 1 and not file.goal.tasks:
        raise UsageError(f"--jobs needs a task list, and {file.path.name} has no `tasks`")
    if jobs > 1 and not branching and site_of(file).is_users_folder:
        raise UsageError("more than one job needs --branch, since each task then works in a checkout of its own")
