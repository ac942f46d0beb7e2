"""`donewhen audit --base` in a project that has no goal file, or none that suits every change."""

import re
from collections.abc import Sequence
from pathlib import Path

from donewhen.cli.arguments import GOAL
from donewhen.errors import UsageError
from donewhen.goal import confinement
from donewhen.goal.checks.command import Command
from donewhen.goal.checks.find_suite import find_suite
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal, Requirement
from donewhen.proof.options import Gate
from donewhen.proof.rows import Audit
from donewhen.report.terminal import Terminal
from donewhen.result import Result
from donewhen.state.database import Database
from donewhen.state.reader import Reader
from donewhen.state.sites.base import Site
from donewhen.system import process
from donewhen.system.scratch import scratch_folder
from donewhen.tasks.report_only import report_only
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.workspace import look_at

_ID_FROM_INIT = re.compile(r"-[0-9a-f]{6}$")
"""`init` and `plan` end an id with a digest of the objective."""


def audit_without_state(site: Site, base: str | None, gate: Gate, accept: Sequence[str]) -> tuple[Result, Audit]:
    with scratch_folder() as empty:
        return report_only(Reader(site, Database(empty), empty), base, gate, accept=accept)


def note_on_a_spent_goal(file: GoalFile, base: str) -> str:
    """Return what to do if the base already has this goal file, and it was written for one objective."""
    goal = file.goal
    demands_new_work = goal.examiner or any(check.suite and check.suite.fail_to_pass for check in goal.required_checks)
    if not (demands_new_work and _ID_FROM_INIT.search(goal.id) and file.path.is_relative_to(file.root)):
        return ""
    with look_at(file.root) as workspace:
        if workspace.read(workspace.merge_base(base), file.path.relative_to(file.root).as_posix()) is None:
            return ""
    return (
        "This goal file was written for one objective, so it demands new tests of every change. "
        "To gate other changes with the project's own tests, add `--without-goal`, or `goal: none` in the action."
    )


def goal_at(base: str) -> GoalFile:
    """Make a goal of the project's own tests. They are found as the base has them, so a change cannot choose them."""
    root = Path.cwd().resolve()
    terminal = Terminal()
    with look_at(root) as workspace:
        commit = workspace.merge_base(base)
        place = confinement.without_a_goal(workspace, process.inherited_environment())
        with copy_of(workspace, workspace.survey(), place, commit=commit) as copy:
            found = find_suite(
                copy.root, copy.workspace, copy.place, lambda command: terminal.say(f"Running `{command}` on {base}…")
            )
    if not found or not (found.ran_tests or found.is_unreadable):
        raise UsageError(f"there is no goal, and no tests that run were found at {base}. `donewhen init` writes one")
    check = Command(command=found.check.tests) if found.is_unreadable else found.check
    tests = Requirement(id="tests", description="The test suite passes", checks=[check])
    goal = Goal(id="pull-request", objective="The project's own tests still pass.", requirements=[tests])
    return GoalFile(goal, root / GOAL, root)
