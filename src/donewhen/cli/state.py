"""`donewhen status` and `reset`."""

import contextlib

from donewhen.cli.arguments import GOAL, GoalPath, Json, Yes
from donewhen.cli.connection import open_reader, open_store
from donewhen.cli.outcome import ask, conclude
from donewhen.errors import DonewhenError
from donewhen.goal.load import load
from donewhen.report.terminal import Terminal
from donewhen.result import Result
from donewhen.state.predecessors import keys
from donewhen.state.sites import checkout, site_of
from donewhen.state.sites.branch import OnBranch


def status(goal: GoalPath = GOAL, /, *, json: Json = False) -> int:
    """Show the cursor as Prefect holds it. No check runs."""

    site = site_of(load(goal))

    def work(_: Terminal) -> tuple[Result, int]:
        with open_reader(site) as state:
            return state.status(), 0

    return conclude(site, goal, json, work)


def reset(goal: GoalPath = GOAL, /, *, yes: Yes = False) -> None:
    """Forget the goal's state. The work stays."""
    site = site_of(load(goal))
    terminal = Terminal()
    with open_store(site) as store:
        from donewhen.flows.clearing import keep_unshipped_work
        from donewhen.flows.run import Run

        store.refuse_from_inside("reset", keys(store))
        consequence = "This forgets the goal's approval, baseline, budget, sign-offs and kept trees. The work stays."
        ask(terminal, consequence, "Reset it?", yes=yes)
        with checkout.reserved(site.users) if isinstance(site, OnBranch) else contextlib.nullcontext():
            with store.claimed():
                with contextlib.suppress(DonewhenError):  # a cursor that cannot be read can still be forgotten
                    store.load()
                with store.workspace() as workspace:
                    for line in keep_unshipped_work(Run.of(store, workspace)):
                        terminal.say(line)
            store.reset(terminal.warn)
            if isinstance(site, OnBranch):
                site.checkout.remove()
                terminal.say("Its checkout is removed. Its branches stay.")
    terminal.say(f"{store.file.goal.id} is reset")
