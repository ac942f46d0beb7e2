"""The `donewhen` command. Prefect takes two seconds to import, so only the commands that need it import it."""

import os
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import cyclopts
from cyclopts import Parameter

from donewhen.cli.accept import accept
from donewhen.cli.attach import attach, detach
from donewhen.cli.check import check
from donewhen.cli.demo import demo
from donewhen.cli.history import diff, log, restore
from donewhen.cli.init import init
from donewhen.cli.land import land
from donewhen.cli.listing import list_goals
from donewhen.cli.outcome import (
    EXIT_CODES,
    GOAL,
    Amend,
    Count,
    GoalPath,
    Json,
    Verbose,
    Yes,
    conclude,
    explain,
    run_flow,
)
from donewhen.cli.plan import plan
from donewhen.cli.pull_request import audit_without_a_goal
from donewhen.cli.state import reset, serve, signoff, status
from donewhen.cli.steering import stop, tell
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.report.terminal import Terminal, console
from donewhen.result import Result
from donewhen.sites import site_of
from donewhen.state.database import Database
from donewhen.state.reader import Reader
from donewhen.state.report_only import report_only
from donewhen.system import text
from donewhen.workspace.ignore import is_pattern

app = cyclopts.App(
    name="donewhen",
    help="Run a coding agent in a loop until the goal is proved, not until it says so.",
    version=lambda: f"donewhen {metadata.version('donewhen')}",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
)
app.register_install_completion_command()
_ABOUT = cyclopts.Group("About donewhen")
for _flag in ("--help", "--version", "--install-completion"):
    app[_flag].group = _ABOUT


def run(
    goal: GoalPath = GOAL,
    /,
    *,
    yes: Yes = False,
    amend: Amend = False,
    branch: Annotated[
        bool, Parameter(help="Work in a checkout of its own, and end in the branch donewhen/ID.")
    ] = False,
    json: Json = False,
    verbose: Verbose = False,
) -> int:
    """Start the loop, or go on with it."""
    return run_flow("goal_loop", goal, json, verbose, branching=branch, approve=yes, amend=amend)


def resume(
    goal: GoalPath = GOAL,
    /,
    *,
    guidance: Annotated[str | None, Parameter(help="Advice for the agent.", allow_leading_hyphen=True)] = None,
    runs: Annotated[Count, Parameter(help="The new total of runs.")] = None,
    tokens: Annotated[Count, Parameter(help="The new total of tokens, such as 500k.")] = None,
    json: Json = False,
    verbose: Verbose = False,
) -> int:
    """Lift a stop, and go on."""
    advice = text.safe(guidance or "")  # Prefect stores a flow's parameters
    return run_flow("goal_loop", goal, json, verbose, resuming=True, guidance=advice, runs=runs, tokens=tokens)


def audit(
    goal: GoalPath = GOAL,
    /,
    *,
    base: Annotated[str | None, Parameter(help="Take the merge base with this revision as the baseline.")] = None,
    accept: Annotated[
        list[str] | None, Parameter(help="Accept the changes to paths that match, for this audit.")
    ] = None,
    record: Annotated[bool, Parameter(help="Keep it as a flow run, even with no server configured.")] = False,
    json: Json = False,
    verbose: Verbose = False,
) -> int:
    """Run the checks and report. No agent starts, and no goal state changes."""
    if base == "":
        raise UsageError("--base is empty. Give a revision, or leave it out")
    accepted = tuple(map(_glob, accept or ()))
    if base and goal == GOAL and not os.path.lexists(goal):
        return audit_without_a_goal(base, accepted, json)
    database = None if record else Database.found()
    if database is None:
        return run_flow("completion_audit", goal, json, verbose, accepting=accepted, base=base)
    site = site_of(load(goal))

    def work(terminal: Terminal) -> tuple[Result, int]:
        result, _ = report_only(Reader(site, database, database.home), base, terminal.gate, accept=accepted)
        return result, EXIT_CODES[result.outcome]

    return conclude(site, goal, json, work)


def _glob(given: str) -> str:
    if not given.strip() or not is_pattern(given):
        raise UsageError(f"--accept takes a path, or a pattern as in a .gitignore file. `{given}` is neither")
    return given.removeprefix("./")


def drain(
    goal: GoalPath = GOAL, /, *, yes: Yes = False, amend: Amend = False, json: Json = False, verbose: Verbose = False
) -> int:
    """Process a snapshot of the inbox, and acknowledge it only on proof."""
    return run_flow("drain_inbox", goal, json, verbose, approve=yes, amend=amend)


_COMMANDS: dict[str, list[Callable[..., int | None]]] = {
    "Write a goal": [demo, init, plan, check],
    "Run it": [run, resume, drain, attach, detach, serve],
    "Follow and steer it": [status, log, diff, tell, stop, list_goals],
    "Answer it": [accept, signoff, restore, reset],
    "Ship it": [audit, land],
}
for _title, _commands in _COMMANDS.items():
    _group = cyclopts.Group.create_ordered(_title)
    for _order, _command in enumerate(_commands):
        app.command(_command, name=_command.__name__.removesuffix("_goals"), group=_group, sort_key=_order)


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return int(app(exit_on_error=False) or 0)
    except cyclopts.CycloptsError:
        return 2
    except Exception as error:
        console(stderr=True).print(f"error: {explain(error)}", style="red", soft_wrap=True)
        return 2 if isinstance(error, UsageError) else EXIT_CODES[getattr(error, "outcome", "error")]
