"""`donewhen audit`."""

import os
from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath, Json, Verbose
from donewhen.cli.exits import EXIT_CODES
from donewhen.cli.outcome import conclude
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.report.terminal import Terminal
from donewhen.result import Result
from donewhen.state.database import Database
from donewhen.state.reader import Reader
from donewhen.state.sites import site_of
from donewhen.tasks.report_only import report_only
from donewhen.workspace.ignore import is_pattern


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
        from donewhen.cli.pull_request import audit_without_a_goal

        return audit_without_a_goal(base, accepted, json)
    database = None if record else Database.found()
    if database is None:
        from donewhen.cli.run import run_flow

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
