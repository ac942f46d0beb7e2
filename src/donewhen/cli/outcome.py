"""Turns how a command's work ended into output and an exit code."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from donewhen.cli.exits import EXIT_CODES, explain
from donewhen.errors import ApprovalError, DonewhenError, UsageError
from donewhen.report import folder
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, as_argument, next_commands, print_result
from donewhen.result import Result
from donewhen.state.sites import site_of
from donewhen.state.sites.base import Site
from donewhen.system import text
from donewhen.system.cancel import Interrupted
from donewhen.system.observer import set_observer


def ask(terminal: Terminal, consequence: str, question: str, *, yes: bool) -> None:
    if not yes and not terminal.confirm(consequence, question):
        raise ApprovalError("nothing was changed, since that needs a yes. --yes gives it")


def conclude(site: Site, goal: Path, json: bool, work: Callable[[Terminal], tuple[Result, int]], run: str = "") -> int:
    """Do the work, and print one result however it ends. Only bad usage is raised.

    A command that runs the loop gives `run`, the verb that goes on with it.
    """
    file = site.file
    terminal = Terminal()
    set_observer(terminal)
    try:
        result, code = work(terminal)
    except UsageError:
        raise
    except (Exception, Interrupted) as error:
        so_far = terminal.result or Result(
            goal=file.goal.id, outcome="error", reason="", acknowledged=0 if file.goal.inbox else None
        )
        if isinstance(error, Interrupted):
            result = so_far.but(outcome="interrupted", reason="it was interrupted", cause="")
            code = error.code
        else:
            known = error if isinstance(error, DonewhenError) else DonewhenError("")
            result = so_far.but(outcome=known.outcome, reason=explain(error), cause=known.cause)
            code = EXIT_CODES[known.outcome]
    finally:
        terminal.clear()
    if site.is_users_folder and file.root.is_dir():
        site = site_of(file)  # it may have just got a checkout
    out = console(stderr=json)
    print_result(out, result)
    if run and terminal.result:  # it has held the goal, so the page is this run's
        _print_page(out, site, goal)
    _print_ending(out, site, goal, result, run if run and site.is_users_folder else "run")
    if json:
        sys.stdout.buffer.write(result.model_dump_json().encode() + b"\n")
    return code


def _as_the_user_finds(path: Path, site: Site, goal: Path) -> str:
    file = site.file
    if site.is_users_folder:
        path = goal.parent / file.goal.workspace / path.relative_to(file.root)
    return text.printable(str(path))


def _print_page(out: Console, site: Site, goal: Path) -> None:
    page = site.file.reports / folder.PAGE
    with contextlib.suppress(OSError):  # a run that has no state leaves no page
        out.print(text.safe(page.with_name(folder.CHANGED_FILES).read_bytes()).rstrip(), soft_wrap=True)
        out.print(f"report: {_as_the_user_finds(page, site, goal)}", soft_wrap=True)


def _print_ending(out: Console, site: Site, goal: Path, result: Result, run: str) -> None:
    file = site.file
    report = file.reports / "completion-audit.md"
    if result.requirements and report.exists():
        out.print(f"audit: {_as_the_user_finds(report, site, goal)}", soft_wrap=True)
    for line in site.last_lines(result, f"donewhen land{as_argument(goal)}", report):
        out.print(text.printable(line), soft_wrap=True)
    if commands := next_commands(result, goal, draining=file.goal.inbox is not None, run=run):
        out.print("next: " + "\n      ".join(commands), style="bold", soft_wrap=True)
