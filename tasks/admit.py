"""Approval: nothing runs, and no state exists, until a person has approved the contract."""

from collections.abc import Sequence

from donewhen.errors import ApprovalError
from donewhen.goal import task_file
from donewhen.goal.terms import differences
from donewhen.proof.baseline.authorship import still_standing
from donewhen.proof.baseline.baseline import Baseline, protect
from donewhen.report.contract import blind_limits, contract
from donewhen.report.markup import escaped
from donewhen.state import processes
from donewhen.state.loop.cursor import Cursor
from donewhen.state.predecessors import predecessors
from donewhen.state.request import Request
from donewhen.system import files, text
from donewhen.system.observer import observer
from donewhen.tasks.context import Context
from donewhen.tasks.step import Ending, step, warn


def _ending(has_approved: bool) -> Ending:
    return Ending("Approved" if has_approved else "Admitted")


@step(title=lambda *arguments: "admit", ending=_ending)
def admit(context: Context, request: Request, list_changes: Sequence[str] = ()) -> bool:
    """Return whether a person has just approved a new or changed goal. Raise if such an approval is lacking."""
    cursor = context.state.cursor
    baseline = context.baseline if context.state.baseline else None
    if baseline is None:
        _admit_new(context, cursor, request)
        return True
    goal = context.state.file.goal
    workspace = context.workspace
    drift = baseline.compare(workspace, workspace.survey()).drift
    theirs = sorted(path for path, now in drift.items() if cursor.drift.get(path, "") != now)
    theirs = [path for path in theirs if not baseline.accepted_by(workspace.root, path)]
    reworded = context.state.top.cursor.contract.meaning != goal.meaning
    if not (theirs or reworded or list_changes):
        return False

    changes = []
    if reworded:
        said = text.listing(differences(baseline.terms, goal), 12) if baseline.terms else ""
        changes.append(f"the goal file has changed ({said})" if said else "the goal file has changed")
    if paths := [path for path in theirs if path != baseline.protected.goal_path]:
        changes.append(f"protected paths have changed ({text.listing(paths, 12)})")
    if list_changes and not reworded:
        changes.append(f"the task list has changed ({text.safe(text.listing(list(list_changes), 12))})")
    changed = " and ".join(changes) or "the goal file has moved"
    standing = agents_work(context, baseline, cursor)
    if mixed := [path for path in standing if path in theirs or (reworded and path == baseline.protected.goal_path)]:
        reason = f"{changed}, and --amend never takes in what an action did to {text.listing(mixed)}"
        raise ApprovalError(f"{reason}. Undo the action's part, or accept it", "accept")
    shown, key = _contract(context, cursor, changed)
    if not (request.amend or request.approved_key == key):
        raise ApprovalError(f"since it was approved, {changed}; --amend approves that", "amend", shown, key)
    return True


def _admit_new(context: Context, cursor: Cursor, request: Request) -> None:
    goal = context.file.goal
    earlier = predecessors(context.state, context.workspace) if context.site.lasts else []
    inherited = "; ".join(f"the agent of the unfinished goal {p.goal} changed {text.listing(p.paths)}" for p in earlier)
    if request.approve and not inherited:
        if goal.limits.cost or "tokens" in goal.limits.model_fields_set:
            for caution in blind_limits(goal):
                warn(caution)
        return
    shown, key = _contract(context, cursor, inherited and f"{inherited}, which this would take in")
    if request.approved_key == key or observer().confirm(shown, "Approve this goal and start?"):
        return
    if inherited:
        raise ApprovalError(f"{inherited}, and a new baseline would take that in", "inherited", shown, key)
    raise ApprovalError("it has not been approved; --yes does", "approve", shown, key)


def _contract(context: Context, cursor: Cursor, news: str) -> tuple[str, str]:
    """Return the contract as Markdown, and a key that changes whenever what is to be approved does."""
    protection = protect(context.file, context.workspace, context.workspace.survey())
    file = context.state.file
    tasks = task_file.read_tasks(file) if file.goal.tasks else None
    key = files.digest([file.goal.meaning, protection.digests if news else None, tasks, cursor.requests.lifts])
    shown = contract(file, protection)
    return f"**Note: {escaped(news)}.**\n\n{shown}" if news else shown, key


def agents_work(context: Context, baseline: Baseline, cursor: Cursor) -> list[str]:
    """List the protected paths and tests that hold what an action did. A person may build on what was proved."""
    standing = still_standing(context.workspace, baseline, cursor.drift, cursor.commit)
    paths = [path for path, only_that in standing.items() if only_that or cursor.decision.outcome != "proved"]
    return [path for path in paths if not baseline.accepted_by(context.file.root, path)]


def not_to_take_in(context: Context, baseline: Baseline, cursor: Cursor) -> set[str]:
    """Return the paths that an amendment must not take in: an agent's work on what is, or may become, protected."""
    workspace = context.workspace
    paths = set(agents_work(context, baseline, cursor))
    if cursor.commit and workspace.has(cursor.commit):
        worked_on = workspace.diff(baseline.commit, cursor.commit).keys() - baseline.protected.digests.keys()
        since = workspace.diff(cursor.commit, workspace.survey().whole)
        paths |= {path for path in worked_on if path not in since and path not in baseline.made}
    return paths - {baseline.protected.goal_path}


def warn_of_neighbours(context: Context) -> None:
    state = context.state
    if not context.site.is_users_folder:
        return
    others = {record.name.split("-")[1] for record in state.source.find(f"-{state.whereabouts[1]}-")} - {state.key}
    if any(processes.is_live(claim) for key in others for claim in state.source.find(f"donewhen-{key}-claim-")):
        warn("another goal is running in this folder, and each will see the other's edits. `run --branch` avoids that")
