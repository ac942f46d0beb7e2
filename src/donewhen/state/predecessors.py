"""New state must not take in what an unfinished goal's agent did, whatever became of that goal's id or folder."""

import contextlib
from dataclasses import dataclass, replace

from donewhen.errors import DonewhenError
from donewhen.goal.load import STATE_KEY
from donewhen.proof.baseline.authorship import still_standing
from donewhen.proof.baseline.baseline import Baseline
from donewhen.state.loop.cursor import Cursor
from donewhen.state.reader import TASK_MARK, Reader, held_by_a_session
from donewhen.workspace.workspace import Workspace


@dataclass(frozen=True)
class Predecessor:
    key: str
    goal: str
    paths: list[str]
    """Where its agent's work still stands."""


def keys(state: Reader) -> set[str]:
    """Return the keys of other states that were at this path, in this folder, or in one that it was copied from."""
    _, path, folder = state.whereabouts
    parts = [f"-{path}-", f"-{folder}"]
    for file in (state.file.root / ".donewhen").glob(f"*/{STATE_KEY}"):
        with contextlib.suppress(OSError, ValueError):
            parts.append(f"donewhen-{int(file.read_text(), 16):024x}-at-")
    return {record.name.split("-")[1] for part in parts for record in state.source.find(part)} - {state.key}


def _at_work(state: Reader, key: str) -> tuple[Cursor | None, Baseline | None]:
    """Return a state's cursor and baseline or, for a list, those of the task whose work is in its folder."""
    _, cursor, baseline = state.stored(key)
    if cursor and cursor.checklist and (shared := cursor.checklist.shared_cursor):
        return replace(Cursor.read(shared | {"checklist": None}), decision=cursor.decision), baseline
    if cursor and cursor.checklist and cursor.checklist.occupant:
        _, task, its_baseline = state.stored(f"{key}{TASK_MARK}{cursor.checklist.occupant}")
        if task and its_baseline:
            return replace(task, decision=cursor.decision), its_baseline
    return cursor, baseline


def predecessors(state: Reader, workspace: Workspace) -> list[Predecessor]:
    found = []
    for key in sorted(keys(state)):
        try:
            cursor, baseline = _at_work(state, key)
        except DonewhenError as error:
            found.append(Predecessor(key, "an earlier goal", [f"which cannot be told, since {error}"]))
            continue
        if not (cursor and baseline) or cursor.decision.outcome in ("proved", "idle"):
            continue
        protected = baseline.protected
        left = cursor.drift
        cut = cursor.effort.pending and cursor.decision.outcome == "running"
        if cut or held_by_a_session(cursor):  # nobody has noted what it did
            tree = workspace.survey()
            left = protected.drift(workspace.root, [*workspace.files(tree.whole), *protected.unlisted(workspace, tree)])
        standing = still_standing(workspace, baseline, left, cursor.commit)
        if standing.get(protected.goal_path) is False and not state.is_like(baseline):
            del standing[protected.goal_path]  # a person has written another goal
        if not state.is_like(baseline):  # to another goal, tests that were only added are part of the project
            drift = protected.drift(workspace.root, standing)
            standing = {path: only for path, only in standing.items() if path in drift}
        paths = sorted(standing)
        if paths:
            found.append(Predecessor(key, cursor.goal, paths))
    return found
