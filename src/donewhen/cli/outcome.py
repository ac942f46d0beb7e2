"""Runs a command against Prefect, and turns how it ended into output and an exit code."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token
from pydantic import TypeAdapter
from rich.console import Console

from donewhen import options
from donewhen.cli import branch
from donewhen.cli.connection import connected
from donewhen.errors import ApprovalError, DonewhenError, UsageError
from donewhen.goal.load import load
from donewhen.interrupt import Interrupted
from donewhen.report.folder import folder_of
from donewhen.report.observer import attend
from donewhen.report.terminal import Terminal, as_argument, console, next_commands, print_result
from donewhen.result import NotProved, Result
from donewhen.sites import site_of
from donewhen.sites.base import Site
from donewhen.system import text

EXIT_CODES = {
    "proved": 0,
    "idle": 0,
    "unproved": 1,
    "exhausted": 3,
    "stalled": 4,
    "escalated": 5,
    "unfalsifiable": 6,
    "needs-approval": 7,
    "busy": 8,
    "error": 70,
    "interrupted": 130,
}


def _count(_: type, tokens: Sequence[Token]) -> int:
    try:
        return int(TypeAdapter(options.Count).validate_python(tokens[0].value))
    except ValueError:
        raise ValueError("Write a count above 0, such as 40 or 500k.") from None


GOAL = Path("goal.yaml")
GoalPath = Annotated[Path, Parameter(help="The goal file; goal.yaml by default.")]
Json = Annotated[bool, Parameter(help="Print the result as one JSON object on stdout.")]
Yes = Annotated[bool, Parameter(help="Say yes without being asked.", alias="-y")]
Amend = Annotated[bool, Parameter(help="Approve the goal file and the protected paths as they now stand.")]
Verbose = Annotated[bool, Parameter(help="Show Prefect's own log too.")]
Count = Annotated[int | None, Parameter(converter=_count)]


def ask(terminal: Terminal, consequence: str, question: str, *, yes: bool) -> None:
    if not yes and not terminal.confirm(consequence, question):
        raise ApprovalError("nothing was changed, since that needs a yes. --yes gives it")


def explain(error: BaseException) -> str:
    if isinstance(error, DonewhenError | OSError):
        return text.safe(str(error))
    where = traceback.extract_tb(error.__traceback__)[-1]
    return text.safe(f"unexpected {type(error).__name__}: {error} (in {Path(where.filename).name}, {where.name})")


def conclude(
    site: Site, goal: Path, json: bool, work: Callable[[Terminal], tuple[Result, int]], run: str = "run"
) -> int:
    """Do the work, and print one result however it ends. Only bad usage is raised. `run` is the verb that goes on."""
    file, terminal = site.file, Terminal()
    attend(terminal)
    try:
        result, code = work(terminal)
    except UsageError:
        raise
    except (Exception, Interrupted) as error:
        so_far = terminal.result or Result(
            goal=file.goal.id, outcome="error", reason="", acknowledged=0 if file.goal.inbox else None
        )
        if isinstance(error, Interrupted):
            result, code = so_far.but(outcome="interrupted", reason="it was interrupted", cause=""), error.code
        else:
            known = error if isinstance(error, DonewhenError) else DonewhenError("")
            result = so_far.but(outcome=known.outcome, reason=explain(error), cause=known.cause)
            code = EXIT_CODES[known.outcome]
    finally:
        terminal.clear()
    if site.is_users_folder and file.root.is_dir():
        site = site_of(file)  # it may have just got a checkout
    _print_ending(console(stderr=json), site, goal, result, run if site.is_users_folder else "run")
    if json:
        sys.stdout.buffer.write(result.model_dump_json().encode() + b"\n")
    return code


def _print_ending(out: Console, site: Site, goal: Path, result: Result, run: str) -> None:
    file = site.file
    print_result(out, result)
    report = folder_of(file) / "completion-audit.md"
    if result.requirements and report.exists():
        shown = goal.parent / file.goal.workspace / report.relative_to(file.root) if site.is_users_folder else report
        out.print(f"audit: {text.printable(str(shown))}", soft_wrap=True)
    for line in site.last_lines(result, f"donewhen land{as_argument(goal)}", report):
        out.print(text.printable(line), soft_wrap=True)
    if commands := next_commands(result, goal, draining=file.goal.inbox is not None, run=run):
        out.print("next: " + "\n      ".join(commands), style="bold", soft_wrap=True)


def run_flow(
    name: str,
    goal: Path,
    json: bool,
    verbose: bool,
    *,
    resuming: bool = False,
    branching: bool = False,
    accepting: tuple[str, ...] = (),
    **parameters: Any,
) -> int:
    file = load(goal)

    def work(terminal: Terminal) -> tuple[Result, int]:
        if branching:
            parameters["approve"] = branch.ask_approval(file, terminal, yes=parameters["approve"])
        with connected(verbose=verbose) as server:
            from donewhen import flows

            terminal.resuming, terminal.accepting, terminal.ui = resuming, accepting, server.ui
            with branch.with_a_checkout(file, terminal) if branching else contextlib.nullcontext():
                try:
                    result = getattr(flows, name)(str(file.path), **parameters)
                except NotProved as ending:
                    result = ending.result
        return result, EXIT_CODES[result.outcome]

    return conclude(site_of(file), goal, json, work, "run --branch" if branching else "run")
