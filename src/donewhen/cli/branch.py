"""Gives a goal its checkout, for `run --branch`."""

import contextlib
from collections.abc import Iterator

from donewhen.cli.connection import open_reader
from donewhen.errors import ApprovalError, UsageError
from donewhen.goal.load import GoalFile
from donewhen.proof.baseline.baseline import protect
from donewhen.report.contract import contract
from donewhen.report.terminal import Terminal
from donewhen.state.reader import Reader
from donewhen.state.sites import checkout, site_of
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.in_place import InPlace
from donewhen.system import text
from donewhen.workspace.workspace import look_at


def ask_approval(file: GoalFile, terminal: Terminal, *, yes: bool) -> bool:
    """Show the contract before any copy is made. Returns whether a person has approved the goal."""
    if checkout.of(file):
        return yes
    repository = checkout.refuse_if_unfit(file)
    untracked = checkout.untracked_files(file, repository)
    if yes:
        if untracked:
            terminal.say(text.safe(f"These untracked files of yours go on the branch: {text.listing(untracked, 20)}"))
        return True
    with open_reader(InPlace(file)) as state:
        _refuse_if_run_in_place(state)
    with look_at(file.root, file.outside) as workspace:
        shown = contract(file, protect(file, workspace, workspace.survey()), untracked)
    if not terminal.confirm(shown, "Approve this goal and start?"):
        raise ApprovalError("it has not been approved; --yes does", "approve")
    return True


@contextlib.contextmanager
def with_a_checkout(file: GoalFile, terminal: Terminal) -> Iterator[None]:
    """Make the checkout if there is none. One in which nothing came to pass goes again, since it would grow stale."""
    with checkout.reserved(file):
        _remove_if_unused(file)
        if not checkout.of(file):
            with open_reader(InPlace(file)) as state:
                _refuse_if_run_in_place(state)
            terminal.show("making a checkout")
            checkout.make(file)
        terminal.say(f"checkout: {text.printable(str(site_of(file).file.root))}")
        try:
            yield
        finally:
            if not (terminal.result and terminal.result.iteration):
                _remove_if_unused(file)


def _refuse_if_run_in_place(state: Reader) -> None:
    """Refuse a goal that has run in the user's folder, since new state would be a way round its budget."""
    if state.exists:
        raise UsageError("this goal has run in your own folder. Go on without --branch, or `donewhen reset` it")


def _remove_if_unused(file: GoalFile) -> None:
    site = site_of(file)
    if isinstance(site, OnBranch):
        with open_reader(site) as state, state.workspace() as workspace:
            is_used = state.exists or site.has_work(workspace)
        if not is_used:
            site.checkout.remove()
