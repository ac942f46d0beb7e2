"""`donewhen audit --base` in a project that has no goal file."""

from collections.abc import Sequence
from pathlib import Path

from donewhen.cli.arguments import GOAL
from donewhen.cli.exits import EXIT_CODES
from donewhen.cli.outcome import conclude
from donewhen.errors import UsageError
from donewhen.goal import confinement
from donewhen.goal.checks.command import Command
from donewhen.goal.checks.find_suite import find_suite
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal, Requirement
from donewhen.report.terminal import Terminal
from donewhen.result import Result
from donewhen.state.database import Database
from donewhen.state.reader import Reader
from donewhen.state.sites.in_place import InPlace
from donewhen.system import process
from donewhen.system.scratch import scratch_folder
from donewhen.tasks.report_only import report_only
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.workspace import look_at


def audit_without_a_goal(base: str, accept: Sequence[str], json: bool) -> int:
    site = InPlace(_goal_at(Path.cwd().resolve(), base))

    def work(terminal: Terminal) -> tuple[Result, int]:
        with scratch_folder() as empty:  # such a goal has no state
            result, _ = report_only(Reader(site, Database(empty), empty), base, terminal.gate, accept=accept)
        return result, EXIT_CODES[result.outcome]

    return conclude(site, GOAL, json, work)


def _goal_at(root: Path, base: str) -> GoalFile:
    """Make a goal of the project's own tests. They are found as the base has them, so a change cannot choose them."""
    terminal = Terminal()
    with look_at(root) as workspace:
        commit, place = (
            workspace.merge_base(base),
            confinement.without_a_goal(workspace, process.inherited_environment()),
        )
        with copy_of(workspace, workspace.survey(), place, commit=commit) as copy:
            found = find_suite(
                copy.root, copy.workspace, copy.place, lambda command: terminal.say(f"Running `{command}` on {base}…")
            )
    if not found or not (found.ran_tests or found.is_unreadable):
        raise UsageError(
            f"there is no {GOAL}, and no tests that run were found at {base}. `donewhen init` writes a goal"
        )
    check = Command(command=found.check.tests) if found.is_unreadable else found.check
    tests = Requirement(id="tests", description="The test suite passes", checks=[check])
    goal = Goal(id="pull-request", objective="The project's own tests still pass.", requirements=[tests])
    return GoalFile(goal, root / GOAL, root)
