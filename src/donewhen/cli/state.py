"""The commands that read or change a goal's state without running it."""

from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath, Json, Yes
from donewhen.cli.connection import open_reader, open_store
from donewhen.cli.outcome import ask, conclude
from donewhen.errors import UsageError
from donewhen.goal import task_goals
from donewhen.goal.load import load
from donewhen.goal.model import NO_TEST_STATEMENT, TASK
from donewhen.options import suggestion
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, as_argument
from donewhen.result import Result
from donewhen.state.loop import checklist
from donewhen.state.predecessors import keys
from donewhen.state.reader import Reader
from donewhen.state.sites import checkout, site_of
from donewhen.state.sites.branch import OnBranch
from donewhen.system import text


def status(goal: GoalPath = GOAL, /, *, json: Json = False) -> int:
    """Show the cursor as Prefect holds it. No check runs."""

    site = site_of(load(goal))

    def work(_: Terminal) -> tuple[Result, int]:
        with open_reader(site) as state:
            return state.status(), 0

    return conclude(site, goal, json, work)


def signoff(
    goal: GoalPath,
    requirement: Annotated[
        str | None, Parameter(help="The id of the requirement or the task. Given alone, GOAL is goal.yaml.")
    ] = None,
    /,
) -> None:
    """Sign a requirement's sign-off for the tree as it is now, or a task that no test can show."""
    if not requirement:
        goal, requirement = GOAL, str(goal)
    site = site_of(load(goal))
    signable = {r.id: r.statements for r in site.file.goal.requirements if r.statements}
    if task_goals.demands_a_test(site.file.goal) and not site.file.goal.tasks:
        signable = {r.id: [*r.statements, NO_TEST_STATEMENT] for r in site.file.goal.requirements}
    if statements := [c.statement for task in site.file.goal.inline_tasks for c in task.checks if c.statement]:
        signable[TASK] = statements
    if requirement not in signable and not site.file.goal.tasks:
        hint = suggestion(requirement, signable) if signable else "This goal has none."
        raise UsageError(f"`{requirement}` is not a requirement with a `signoff` check. {hint}")
    with open_store(site) as store:
        store.refuse_from_inside("signoff")
        store.load()
        with store.workspace() as workspace:
            who, tree = store.person(), workspace.read_only().survey().id
        if requirement in signable:
            store.sign(requirement, signable[requirement], who, tree)
        else:
            store.sign(TASK, [_unsigned_task(store, requirement)], who, tree)
    console(stderr=False).print(text.printable(f"{who} signed {requirement} for the tree {tree[:10]}"))
    console(stderr=False).print(f"next: donewhen run{as_argument(goal)}", style="bold", soft_wrap=True)


def _unsigned_task(state: Reader, id: str) -> str:
    statuses = checklist.statuses(state.cursor, state.tasks)
    unsigned = {state.tasks[key].id: key for key, status in statuses.items() if status == "unsigned"}
    if id not in unsigned:
        hint = suggestion(id, unsigned) if unsigned else "No task does."
        raise UsageError(f"`{id}` is not a task that waits for a signature. {hint}")
    return unsigned[id]


def reset(goal: GoalPath = GOAL, /, *, yes: Yes = False) -> None:
    """Forget the goal's state. The work stays."""
    site, terminal = site_of(load(goal)), Terminal()
    with open_store(site) as store:
        store.refuse_from_inside("reset", keys(store))
        consequence = "This forgets the goal's approval, baseline, budget, sign-offs and kept trees. The work stays."
        ask(terminal, consequence, "Reset it?", yes=yes)
        if isinstance(site, OnBranch):
            with checkout.reserved(site.users):
                with store.claimed(), store.workspace() as workspace:
                    if kept := site.rescue(workspace):
                        terminal.say(kept)
                store.reset(terminal.warn)
                site.checkout.remove()
            terminal.say("Its checkout is removed. Its branches stay.")
        else:
            store.reset(terminal.warn)
    terminal.say(f"{store.file.goal.id} is reset")
