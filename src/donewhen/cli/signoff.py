"""`donewhen signoff`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, Task, Yes
from donewhen.cli.connection import open_store
from donewhen.cli.outcome import ask
from donewhen.errors import UsageError
from donewhen.goal import task_goals
from donewhen.goal.load import load
from donewhen.goal.model import NO_TEST_STATEMENT, TASK
from donewhen.options import suggestion
from donewhen.report import changed_files
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, as_argument, print_patch
from donewhen.state.history import History
from donewhen.state.loop import checklist
from donewhen.state.sites import site_of
from donewhen.system import text
from donewhen.workspace.history import patch_to_read
from donewhen.workspace.workspace import Workspace

if TYPE_CHECKING:
    from donewhen.state.prefect.store import Store


@dataclass(frozen=True)
class _Signing:
    name: str
    work_of: "Store"
    """The goal or the task whose work is signed for."""
    kept_in: "Store"
    requirement: str
    statements: Sequence[str]
    tree: str


def signoff(
    *ids: Annotated[str, Parameter(name="ID", help="The goal file, if it is not goal.yaml, and the ids to sign.")],
    task: Task = "",
    yes: Yes = False,
) -> None:
    """Sign for requirements on the tree as it is now, or for tasks that no test can show."""
    has_a_goal = bool(ids) and (Path(ids[0]).is_file() or ids[0].endswith((".yaml", ".yml", ".json")))
    goal = Path(ids[0]) if has_a_goal else GOAL
    if not ids[has_a_goal:]:
        raise UsageError(f"say what to sign: donewhen signoff{as_argument(goal)} ID")
    site = site_of(load(goal))
    terminal = Terminal()
    with open_store(site) as store:
        store.refuse_from_inside("signoff")
        store.load()
        if store.checklist.shared_cursor:
            _upgrade(store)
        with store.workspace() as workspace:
            workspace.read_only()
            signings = [_find(store, workspace, id, task) for id in dict.fromkeys(ids[has_a_goal:])]
            if sys.stdin and sys.stdin.isatty() and not yes:
                for signing in signings:
                    _show(terminal, signing, workspace)
                ask(terminal, "", f"Sign {text.listing([each.name for each in signings], 20)}?", yes=False)
        who = store.person()
        out = console(stderr=False)
        for each in signings:
            each.kept_in.sign(each.requirement, each.statements, who, each.tree)
            out.print(text.printable(f"{who} signed {each.name} for the tree {each.tree[:10]}"))
        waits = store.checklist.keys_at("open", "stopped") or len(store.signed_tasks()) < len(
            store.checklist.keys_at("unsigned")
        )
    verb = "run" if site.is_users_folder or waits else "land"
    out.print(f"next: donewhen {verb}{as_argument(goal)}", style="bold", soft_wrap=True)


def _upgrade(store: "Store") -> None:
    from donewhen.flows.run import Run
    from donewhen.flows.upgrade import split_the_shared_cursor

    with store.held() as workspace:
        split_the_shared_cursor(Run.of(store, workspace))


def _find(store: "Store", workspace: Workspace, id: str, task: str) -> _Signing:
    """Return what an id asks to sign: a finished task, or a requirement of the goal or of a stopped task."""
    statuses = checklist.statuses(store.checklist, store.tasks)
    unsigned = {store.tasks[key].id: key for key, status in statuses.items() if status == "unsigned"}
    if id in unsigned and not task:
        key = unsigned[id]
        tree = workspace.git("rev-parse", f"{store.checklist.record(key).commit or store.checklist.tip}^{{tree}}")
        return _Signing(f"task {id}", store.of_task(key), store, TASK, [store.task_statement(key)], tree)
    state = store.of_task(_task_to_sign(store, id, task, list(unsigned))) if store.file.goal.tasks else store
    signable = _statements(state)
    if id not in signable:
        hint = suggestion(id, signable) if signable else "This goal has none."
        raise UsageError(
            f"`{id}` is not a requirement with a `signoff` check, nor one that waits for a signature. {hint}"
        )
    is_in_the_tree = not state.task_key or state.task_key == store.checklist.occupant
    tree = workspace.survey().id if is_in_the_tree else state.cursor.last_audit.tree or ""
    name = f"{id} of task {store.tasks[state.task_key].id}" if state.task_key else id
    return _Signing(name, state, state, id, signable[id], tree)


def _task_to_sign(store: "Store", requirement: str, task: str, unsigned: list[str]) -> str:
    if task:
        return store.key_of(task)
    waiting = [key for key in store.tasks if requirement in store.checklist.record(key).to_sign]
    if len(waiting) > 1:
        ids = text.listing([store.tasks[key].id for key in waiting], 20)
        raise UsageError(f"`{requirement}` waits for a signature in the tasks {ids}. Say which, with --task ID")
    if not waiting:
        hint = suggestion(requirement, unsigned) if unsigned else "Nothing does."
        raise UsageError(f"`{requirement}` is no task or requirement that waits for a signature. {hint}")
    return waiting[0]


def _statements(state: "Store") -> dict[str, list[str]]:
    file = state.file
    if state.task_key:
        file = task_goals.for_a_task(file, state.task_key, state.tasks[state.task_key], ())
    found = {each.id: each.statements for each in file.goal.requirements if each.statements}
    if task_goals.demands_a_test(file.goal) or state.task_key:
        found |= {id: [*found.get(id, []), NO_TEST_STATEMENT] for id in state.cursor.last_audit.to_sign}
    return found


def _show(terminal: Terminal, signing: _Signing, workspace: Workspace) -> None:
    state = signing.work_of
    title = f": {state.tasks[state.task_key].title}" if state.task_key else ""
    terminal.console.print(text.safe(f"\n── {signing.name}{title} ──\n"), style="bold")
    if state.baseline or state.task_key:
        trees = History(state, workspace).work()
        if patch := text.safe(patch_to_read(workspace, *trees)):
            print_patch(terminal.console, patch + "\n")
        # Last, so that it stands by the question however long the patch is.
        terminal.say("\n".join(changed_files.summary(workspace.diff(*trees))))
    action = state.cursor.effort.action
    if reason := state.checklist.record(state.task_key).no_test or (action and action.no_test):
        terminal.say(text.safe(f"\nThe agent says that no test can show this: {reason}"))
    if signing.kept_in is signing.work_of:
        terminal.say(text.safe(f"\nYou sign: {'; '.join(signing.statements)}"))
