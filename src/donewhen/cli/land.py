"""`donewhen land`."""

from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath
from donewhen.cli.connection import open_store
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, as_argument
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
    if isinstance(site, OnBranch):
        try:
            _land(site, message, terminal)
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
    _say_what_follows(file, as_argument(goal).replace(" ", " --output ", 1))


def _land(site: OnBranch, message: str | None, terminal: Terminal) -> None:
    with checkout.reserved(site.users), open_store(site) as store:
        from donewhen.flows.clearing import keep_unshipped_work
        from donewhen.flows.goal import finish_signed
        from donewhen.flows.land import put_on_the_users_branch
        from donewhen.flows.run import Run

        store.refuse_from_inside("land")
        store.load()
        if store.cursor.decision.cause in ("signoff", "unsigned") and store.find("signoff-"):
            finish_signed(str(site.users.path), return_state=True)
        with store.held() as workspace:
            run = Run.of(store, workspace)
            if not checkout.landed(site.users):
                put_on_the_users_branch(run, site, message, terminal.gate)
            for line in keep_unshipped_work(run):
                terminal.say(line)
        site.branches.delete(site.branches.proved)
        store.reset(terminal.warn)
        site.checkout.remove()


def _say_what_follows(file: GoalFile, output: str) -> None:
    note, out = checkout.landed(file), console(stderr=False)
    out.print(text.printable(f"{file.goal.id} has landed as {note.commit[:10] if note else 'a commit'}."))
    out.print(f'next: donewhen init "..."{output}, or donewhen plan "..."{output}', style="bold", soft_wrap=True)
