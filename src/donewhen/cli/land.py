"""`donewhen land`."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath
from donewhen.cli.connection import open_store
from donewhen.errors import UsageError
from donewhen.goal import task_goals
from donewhen.goal.load import GoalFile, load
from donewhen.goal.model import Goal
from donewhen.proof.approval import from_revision
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, as_argument
from donewhen.state.loop import checklist
from donewhen.state.reader import Reader
from donewhen.state.sites import checkout, site_of
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.landing import CannotLand, Landing
from donewhen.system import text
from donewhen.system.observer import set_observer
from donewhen.tasks.report_only import audit_of
from donewhen.workspace.workspace import Workspace


def land(
    goal: GoalPath = GOAL,
    /,
    *,
    message: Annotated[str | None, Parameter(help="The commit's message.", alias="-m")] = None,
) -> None:
    """Put a proved branch's work on your current branch, and clear the goal away."""
    if message is not None and not message.strip():
        raise UsageError("the message is empty. Give one, or leave it out")
    file, terminal = load(goal), Terminal()
    site = site_of(file)
    set_observer(terminal)
    if isinstance(site, OnBranch):
        with checkout.reserved(file), open_store(site) as store:
            store.refuse_from_inside("land")
            with store.held() as workspace:
                if not checkout.landed(file):
                    _put_on_the_branch(site, store, workspace, terminal, message, as_argument(goal))
                if kept := site.rescue(workspace):
                    terminal.say(kept)
            site.branches.delete(site.branches.proved)
            store.reset(terminal.warn)
            site.checkout.remove()
    elif checkout.landed(file):
        checkout.clear_remains(file)
    else:
        raise UsageError(f"{file.goal.id} has no branch to land. `donewhen run{as_argument(goal)} --branch` makes one")
    terminal.clear()
    _say_what_follows(file, as_argument(goal).replace(" ", " --output ", 1))


def _put_on_the_branch(
    site: OnBranch, state: Reader, workspace: Workspace, terminal: Terminal, message: str | None, goal: str
) -> None:
    outcome, branches = state.cursor.standing.outcome, site.branches
    if outcome != "proved" or not branches.shipped or not state.baseline:
        raise CannotLand(f"only proved work lands, and this goal is not proved. `donewhen status{goal}` says more")
    branches.catch_up()
    with checkout.whole_repository(site.users, checkout.repository_of(site.users)) as users:
        landing = Landing(users, branches, site.checkout.head, message)
        is_the_proved_tree = branches.holds(branches.shipped, users.git("rev-parse", f"{landing.commit}^{{tree}}"))
        if landing.commit != landing.before and not is_the_proved_tree:
            terminal.say(
                f"{landing.branch} with the work on it is not the tree that was proved, so it is audited first."
            )
            _audit(site, state, workspace, landing, terminal)
        task_list = task_goals.list_path(site.users)
        landing.carry_out(site.planned_blobs(), leave=[workspace.repository.prefix + task_list] if task_list else [])
    task_goals.tick(site.users, checklist.of(state.cursor).having("proved"))  # git may ignore the list
    before = landing.before if landing.commit != landing.before else site.checkout.head
    meaning, accepted, beats = site.users.goal.meaning, state.baseline.accepted, state.cursor.beat_number
    note = checkout.Landed(site.file.goal.id, site.checkout.origin, meaning, before, landing.commit, accepted, beats)
    checkout.note_landing(site.users, note)


def _audit(site: OnBranch, state: Reader, workspace: Workspace, landing: Landing, terminal: Terminal) -> None:
    """Run the checks on the merged tree. People and models have judged the work itself, with its changes to tests."""
    with site.copy_at(workspace.read_only(), landing.commit) as copy:
        copy = replace(copy, file=replace(copy.file, goal=_guards(copy.file.goal)))
        baseline = from_revision(copy.file, copy.workspace, landing.before or landing.commit)
        report = audit_of(state, copy, replace(baseline, accepted_globs=("*",)), terminal.gate)
    terminal.clear()
    if report.open:
        found = "; ".join(f"{row.id} is {row.status} ({row.evidence})" for row in report.open[:5])
        advice = "If the work needs files that you have not committed, commit them first"
        raise CannotLand(f"with the work on {landing.branch}, {found}. {advice}")


def _guards(goal: Goal) -> Goal:
    """The examiner's tests must pass on the merged tree too. A list keeps only those of the task at hand."""
    return goal.as_guards().but(examiner=None if goal.tasks else goal.examiner)


def _say_what_follows(file: GoalFile, output: str) -> None:
    note, out = checkout.landed(file), console(stderr=False)
    out.print(text.printable(f"{file.goal.id} has landed as {note.commit[:10] if note else 'a commit'}."))
    out.print(f'next: donewhen init "..."{output}, or donewhen plan "..."{output}', style="bold", soft_wrap=True)
