"""`donewhen audit`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from donewhen.cli import pull_request
from donewhen.cli.arguments import GOAL, GoalPath, Json, Verbose
from donewhen.cli.exits import EXIT_CODES
from donewhen.cli.outcome import conclude
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.proof.rows import Audit
from donewhen.report import github
from donewhen.report.console import console
from donewhen.report.markup import sentence
from donewhen.report.terminal import Terminal
from donewhen.result import NotProved, Result
from donewhen.state.database import Database
from donewhen.state.reader import Reader
from donewhen.state.sites import site_of
from donewhen.state.sites.in_place import InPlace
from donewhen.system import text
from donewhen.tasks.report_only import report_only
from donewhen.workspace.ignore import is_pattern
from donewhen.workspace.repository import Repository

_LARGEST_SUMMARY = 1_000_000  # GitHub drops one over 1 MiB


def audit(
    goal: GoalPath = GOAL,
    /,
    *,
    base: Annotated[str | None, Parameter(help="Take the merge base with this revision as the baseline.")] = None,
    accept: Annotated[
        list[str] | None, Parameter(help="Accept the changes to paths that match, for this audit.")
    ] = None,
    without_goal: Annotated[
        bool, Parameter(help="With --base: pass over goal.yaml, and run the project's own tests.")
    ] = False,
    summary: Annotated[Path | None, Parameter(help="Append the report, as Markdown, to this file.")] = None,
    record: Annotated[bool, Parameter(help="Keep it as a flow run, even with no server configured.")] = False,
    json: Json = False,
    verbose: Verbose = False,
) -> int:
    """Run the checks and report. No agent starts, and no goal state changes."""
    if github.is_running():
        github.make_output_inert()
    if base == "":
        raise UsageError("--base is empty. Give a revision, or leave it out")
    if without_goal and not (base and goal == GOAL):
        raise UsageError("--without-goal needs --base, and takes no goal file")
    accepted = tuple(map(_glob, accept or ()))
    without_goal = without_goal or bool(base and goal == GOAL and not os.path.lexists(goal))
    site = InPlace(pull_request.goal_at(base)) if base and without_goal else site_of(load(goal))
    database = None if record else Database.found()
    ended: list[tuple[Result, Audit | None]] = []

    def work(terminal: Terminal) -> tuple[Result, int]:
        report = None  # a flow run returns only its result
        if without_goal:
            result, report = pull_request.audit_without_state(site, base, terminal.gate, accepted)
        elif database:
            result, report = report_only(Reader(site, database, database.home), base, terminal.gate, accept=accepted)
        else:
            result = _as_a_flow_run(load(goal), base, terminal, accepted, verbose=verbose)
        ended.append((result, report))
        return result, EXIT_CODES[result.outcome]

    code = conclude(site, goal, json, work)
    for result, report in ended:  # there is none after an error or an interrupt
        note = pull_request.note_on_a_spent_goal(site.file, base) if base and result.outcome == "unproved" else ""
        if note:
            console(stderr=json).print(f"\n{note}")
        if github.is_running():
            _annotate(site.file, result, report, stderr=json)
        if summary:
            _append_summary(summary, site.file, result, note)
    return code


def _as_a_flow_run(
    file: GoalFile, base: str | None, terminal: Terminal, accepted: Sequence[str], *, verbose: bool
) -> Result:
    terminal.show("starting Prefect")
    from donewhen.cli.connection import connected  # slow, and most audits need no Prefect
    from donewhen.flows.audit import audit_accepting

    with connected(verbose=verbose) as server:
        terminal.ui = server.ui
        try:
            result: Result = audit_accepting(str(file.path), base or "", accepted)
        except NotProved as ending:
            result = ending.result
    return result


def _annotate(file: GoalFile, result: Result, report: Audit | None, *, stderr: bool) -> None:
    repository = Repository.around(file.root)
    prefix = repository.prefix if repository else ""
    commands = list(github.annotations(result, file.root, prefix))
    if report:
        commands += github.failed_tests(report.public(file.goal), prefix)
    for command in commands:
        github.issue(command, stderr=stderr)


def _append_summary(summary: Path, file: GoalFile, result: Result, note: str) -> None:
    report = file.reports / "completion-audit.md"
    body = report.read_text("utf-8", "replace") if report.is_file() and result.requirements else sentence(result.reason)
    with summary.open("a", encoding="utf-8") as out:
        out.write(text.head(f"{note}\n\n{body}".lstrip(), _LARGEST_SUMMARY) + "\n")


def _glob(given: str) -> str:
    if not given.strip() or not is_pattern(given):
        raise UsageError(f"--accept takes a path, or a pattern as in a .gitignore file. `{given}` is neither")
    return given.removeprefix("./")
