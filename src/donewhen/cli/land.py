"""`donewhen land`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath
from donewhen.cli.connection import open_store
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.report import folder
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, as_argument
from donewhen.state.database import Database
from donewhen.state.sites import checkout, site_of
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.landing import CannotLand, NeedsAnAgent
from donewhen.system import text
from donewhen.system.observer import set_observer


def land(
    goal: GoalPath = GOAL,
    /,
    *,
    message: Annotated[str | None, Parameter(help="The commit's message.", alias="-m")] = None,
) -> None:
    """Put a proved branch's work on your current branch, and clear the goal away."""
    if message is not None and not message.strip():
        raise UsageError("the message is empty. Give one, or leave it out")
    file = load(goal)
    terminal = Terminal()
    site = site_of(file)
    set_observer(terminal)
    changes = []
    if isinstance(site, OnBranch):
        try:
            changes = _land(site, message, terminal)
        except CannotLand as refusal:
            terminal.clear()
            if isinstance(refusal, NeedsAnAgent):
                advice = f"`donewhen resume{as_argument(goal)}` has the agent settle that"
            else:
                advice = f"`donewhen status{as_argument(goal)}` says how the goal stands"
            raise CannotLand(f"{refusal.why}. {advice}") from None
    elif checkout.landed(file):
        checkout.clear_remains(file)
    else:
        raise UsageError(f"{file.goal.id} has no branch to land. `donewhen run{as_argument(goal)} --branch` makes one")
    terminal.clear()
    _print_ending(file, goal, changes)


def _land(site: OnBranch, message: str | None, terminal: Terminal) -> list[str]:
    """Land the work, and clear the goal away. Returns the lines on what has changed."""
    changes = []
    with checkout.reserved(site.users), open_store(site) as store:
        from donewhen.flows.clearing import keep_unshipped_work
        from donewhen.flows.goal import finish_signed
        from donewhen.flows.land import keep_the_evidence, put_on_the_users_branch
        from donewhen.flows.run import Run

        store.refuse_from_inside("land")
        store.load()
        if store.cursor.decision.cause in ("signoff", "unsigned") and store.find("signoff-"):
            finish_signed(str(site.users.path), return_state=True)
        with store.held() as workspace:
            run = Run.of(store, workspace)
            if not checkout.landed(site.users):
                changes = put_on_the_users_branch(run, site, message, terminal.gate)
            keep_the_evidence(run, site)
            for line in keep_unshipped_work(run):
                terminal.say(line)
        site.branches.delete(site.branches.proved)
        store.reset(terminal.warn)
        site.checkout.remove()
        if store.tasks and (database := Database.found()):  # a server keeps its history as its owner has set it
            store.api.forget_runs(store.tag_of_tasks)
            database.shrink()
    return changes


def _print_ending(file: GoalFile, goal: Path, changes: list[str]) -> None:
    note = checkout.landed(file)
    out = console(stderr=False)
    out.print(text.printable(f"{file.goal.id} has landed as {note.commit[:10] if note else 'a commit'}."))
    for line in changes:
        out.print(text.safe(line), soft_wrap=True)
    page = file.reports / folder.PAGE
    patch = file.reports / folder.EXAMINATION_PATCH
    if page.is_file():
        out.print(text.printable(f"report: {os.path.relpath(page)}"), soft_wrap=True)
    if patch.is_file():
        command = f"git apply {shlex.quote(os.path.relpath(patch))}"
        out.print(text.printable(f"to adopt the examiner's tests: {command}"), soft_wrap=True)
    output = as_argument(goal).replace(" ", " --output ", 1)
    out.print(f'next: donewhen init "..."{output}, or donewhen plan "..."{output}', style="bold", soft_wrap=True)
