"""What the page shows, and how that is drawn from a goal's state."""

import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.goal.model import TASK, TASKS, Goal
from donewhen.proof.examination import Examination
from donewhen.proof.rows import conceal, hidden_paths
from donewhen.report import basis, changed_files, folder
from donewhen.report.page import diffs
from donewhen.report.terminal import as_argument, next_commands
from donewhen.result import RequirementResult, Result, TaskResult
from donewhen.state.history import History
from donewhen.state.loop.cursor import STOPS, Beat, Cursor
from donewhen.state.reader import Reader
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.checkout import Landed
from donewhen.state.sites.secrets import is_secret_store
from donewhen.system import text
from donewhen.workspace.git import GitError
from donewhen.workspace.workspace import Workspace

ROOM_FOR_DIFFS = 1_000_000
"""In characters, for all the tasks together."""
ROOM_FOR_ONE_DIFF = 150_000


@dataclass(frozen=True)
class Need:
    """Something that a person can do."""

    title: str
    why: str = ""
    commands: Sequence[str] = ()
    """Each ends with a command, and may begin with the case in which it applies."""
    tasks: Sequence[TaskResult] = ()


@dataclass(frozen=True)
class Piece:
    """The work of a goal, or of one task of a list."""

    title: str
    standing: str
    """Its basis if it is proved, and else its status."""
    id: str = ""
    reason: str = ""
    cursor: Cursor | None = None
    """A task that has not been begun has none."""
    rows: Sequence[RequirementResult] = ()
    diff: diffs.Diff | None = None
    """None if git no longer holds it."""
    whole_diff: str = ""
    """The command that prints all of it."""
    examination: Examination | None = None
    """Only finished work has one, since the agent can read the page."""

    @property
    def beats(self) -> list[Beat]:
        """Those of the last drain, where the goal has an inbox."""
        return [beat for beat in self.cursor.beats if beat.number > self.cursor.earlier_beats] if self.cursor else []

    @property
    def caught(self) -> list[tuple[int, str]]:
        """The beats that the examiner's tests refused, with what the agent was told of that."""
        return [(beat.number, beat.caught) for beat in self.beats if beat.caught]


@dataclass(frozen=True)
class Page:
    goal: Goal
    result: Result
    folder: Path
    """Where the commands are to be run."""
    needs: Sequence[Need] = ()
    pieces: Sequence[Piece] = ()
    files: Sequence[str] = ()
    """The lines that count and name the changed files."""
    landed: str = ""
    adoption: str = ""
    """The command that adds the examiner's tests to the project."""


def of(state: Reader, workspace: Workspace, result: Result, landed: Landed | None = None) -> Page:
    """Return the page of a loaded goal. Once its work has `landed`, the page gives only commands that need no state."""
    users = state.site.users if isinstance(state.site, OnBranch) else state.file
    goal = users.path.relative_to(users.root) if users.path.is_relative_to(users.root) else users.path
    history = _git_log(landed) if landed else ""
    room = min(ROOM_FOR_ONE_DIFF, ROOM_FOR_DIFFS // (len(state.checklist.records) + 1))
    pieces = []
    for key, task in zip(state.tasks, result.tasks, strict=True):
        piece = Piece(task.title, basis.standing(task), task.id, task.reason)
        if key in state.checklist.records:
            command = history or f"donewhen diff{as_argument(goal)} --task {shlex.quote(task.id)}"
            is_finished = task.status in ("proved", "unsigned")
            piece = _filled(piece, state.of_task(key), workspace, room, command, is_finished=is_finished)
        pieces.append(piece)
    if not state.tasks or state.cursor.beats or (result.requirements and not result.task):
        piece = Piece("All the tasks together" if state.tasks else "The work", result.basis or result.outcome)
        command = history or f"donewhen diff{as_argument(goal)}"
        pieces.append(_filled(piece, state, workspace, room, command, is_finished=result.outcome == "proved"))
    hidden = hidden_paths(state.file.goal)
    can_land = not (landed or state.site.is_users_folder)
    return Page(
        goal=state.file.goal,
        result=result,
        folder=users.root,
        needs=needs_of(result, goal, draining=users.goal.inbox is not None, can_land=can_land),
        pieces=pieces,
        files=[conceal(line, hidden) for line in changed_files.summary(workspace.diff(*_trees(state, workspace)))],
        landed=landed.commit if landed else "",
        adoption="" if can_land else folder.adoption_command(users),
    )


def _git_log(landed: Landed) -> str:
    return f"git log -p {f'{landed.before[:12]}..' if landed.before else ''}{landed.commit[:12]}"


def _trees(state: Reader, workspace: Workspace) -> tuple[str, str]:
    """Return the trees before and after the work. Of a goal with an inbox, that is the work of the last drain."""
    history = History(state, workspace)
    old, new = history.work()
    return history.commits.get(state.cursor.earlier_beats, old), new


def _filled(piece: Piece, state: Reader, workspace: Workspace, room: int, command: str, *, is_finished: bool) -> Piece:
    file = state.file
    hidden = hidden_paths(file.goal)

    def is_private(path: str) -> bool:
        return conceal(path, hidden) != path or is_secret_store(file.root, path)

    diff = None
    with contextlib.suppress(GitError):  # an agent may have pruned a tree
        if state.cursor.checklist and not state.cursor.effort.iteration:  # all its work is that of its tasks
            diff = diffs.Diff()
        else:
            diff = diffs.between(workspace, *_trees(state, workspace), room, is_private)
    return replace(
        piece,
        cursor=state.cursor,
        rows=public_rows(file.goal, state.cursor.last_audit.requirements),
        diff=diff,
        whole_diff=command,
        examination=state.cursor.examination if is_finished else None,
    )


def public_rows(goal: Goal, rows: Sequence[RequirementResult]) -> list[RequirementResult]:
    """Return the rows with only the status of those that have a hidden check."""
    secret = {each.id for each in goal.requirements if any(check.hidden for check in each.checks)}
    if any(check.hidden for task in goal.inline_tasks for check in task.checks):
        secret |= {TASK, TASKS}
    blank = {"evidence": "it has a hidden check, so its evidence is not shown here", "next_action": ""}
    return [row.model_copy(update=blank) if row.id in secret else row for row in rows]


def needs_of(result: Result, goal: Path, *, draining: bool = False, can_land: bool = False) -> list[Need]:
    """Return what waits for a person: the run itself, each stopped task, the signatures, or else the landing."""
    if result.outcome == "proved":
        land = Need("Land the work", "It is on a branch of its own.", [f"donewhen land{as_argument(goal)}"])
        return [land] if can_land else []

    def for_tasks(tasks: list[TaskResult]) -> list[str]:
        commands = next_commands(result.but(outcome="escalated", tasks=tasks), goal, draining=False)
        return [each.removeprefix(f"for task {tasks[0].id}: ").removeprefix("to read and sign: ") for each in commands]

    needs = [
        Need(f"Task {task.id} has stopped: {task.title}", task.reason, for_tasks([task]), [task])
        for task in result.tasks
        if task.status == "stopped"
    ]
    if unsigned := [task for task in result.tasks if task.status == "unsigned"]:
        title = f"{text.counted(len(unsigned), 'task')} to read and sign"
        needs.append(Need(title, "No test can show this work.", for_tasks(unsigned), unsigned))
    if result.outcome != "idle" and not (needs and result.outcome in STOPS):
        again = f"donewhen {'drain' if draining else 'run'}{as_argument(goal)}"
        commands = next_commands(result, goal, draining=draining) or [again]
        needs.insert(0, Need("The run has ended without a proof", result.reason, commands))
    return needs
