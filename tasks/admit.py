"""Approval: nothing runs, and no state exists, until a person has approved the contract."""

from dataclasses import dataclass

from donewhen.baseline.authorship import still_standing
from donewhen.baseline.baseline import Baseline, protect
from donewhen.errors import ApprovalError, DonewhenError
from donewhen.goal import confinement
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Requirement
from donewhen.goal.terms import differences
from donewhen.loop.cursor import Cursor
from donewhen.report.contract import blind_limits, contract
from donewhen.report.markdown import escaped
from donewhen.report.observer import observer
from donewhen.state.predecessors import predecessors
from donewhen.system import files, process, text
from donewhen.tasks.context import Context
from donewhen.tasks.step import say, warn
from donewhen.workspace import backup
from donewhen.workspace.workspace import Workspace


@dataclass(frozen=True)
class Request:
    """What a person has asked of this run."""

    approve: bool = False
    amend: bool = False
    resume: bool = False
    guidance: str = ""
    runs: int = 0
    tokens: int = 0
    sign_as: str = ""
    to_sign: tuple[Requirement, ...] = ()
    accept_as: str = ""
    approved_key: str = ""
    """What a form showed them, which is all that they approved."""
    answered: bool = False
    """It comes from a form, and not from the run's parameters."""


def admit(context: Context, baseline: Baseline | None, cursor: Cursor, request: Request) -> bool:
    """Whether a person has approved a new goal, or changes to this one. Raises if they have yet to."""
    if baseline is None:
        _admit_new(context, cursor, request)
        return True
    goal, workspace = context.file.goal, context.workspace
    drift = baseline.compare(workspace, workspace.survey()).drift
    theirs = sorted(path for path, now in drift.items() if cursor.drift.get(path, "") != now)
    theirs = [path for path in theirs if not baseline.accepted_by(workspace.root, path)]
    reworded = cursor.contract.meaning != goal.meaning
    if not (theirs or reworded):
        return False

    changes = []
    if reworded:
        said = text.listing(differences(baseline.terms, goal), 12) if baseline.terms else ""
        changes.append(f"the goal file has changed ({said})" if said else "the goal file has changed")
    if paths := [path for path in theirs if path != baseline.protected.goal_path]:
        changes.append(f"protected paths have changed ({text.listing(paths, 12)})")
    changed = " and ".join(changes) or "the goal file has moved"
    standing = _agents_work(context, baseline, cursor)
    if mixed := [path for path in standing if path in theirs or (reworded and path == baseline.protected.goal_path)]:
        reason = f"{changed}, and --amend never takes in what an action did to {text.listing(mixed)}"
        raise ApprovalError(f"{reason}. Undo the action's part, or accept it", "accept")
    shown, key = _contract(context, cursor, changed)
    if not (request.amend or request.approved_key == key):
        raise ApprovalError(f"since it was approved, {changed}; --amend approves that", "amend", shown, key)
    return True


def _admit_new(context: Context, cursor: Cursor, request: Request) -> None:
    goal = context.file.goal
    earlier = [] if context.clone else predecessors(context.store, context.workspace)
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
    """As Markdown, and a key that changes with all that is to be approved."""
    protection = protect(context.file, context.workspace, context.workspace.survey())
    key = files.digest([context.file.goal.meaning, protection.digests if news else None, cursor.requests.lifts])
    shown = contract(context.file, protection)
    return f"**Note: {escaped(news)}.**\n\n{shown}" if news else shown, key


def _agents_work(context: Context, baseline: Baseline, cursor: Cursor) -> list[str]:
    """The protected paths and tests that hold what an action did. Once that was proved, a person may build on it."""
    standing = still_standing(context.workspace, baseline, cursor.drift, cursor.commit)
    paths = [path for path, only_that in standing.items() if only_that or cursor.decision.outcome != "proved"]
    return [path for path in paths if not baseline.accepted_by(context.file.root, path)]


def not_to_take_in(context: Context, baseline: Baseline, cursor: Cursor) -> set[str]:
    """What an amendment leaves as the baseline has it. That includes work on paths that it may newly protect."""
    workspace, paths = context.workspace, set(_agents_work(context, baseline, cursor))
    if cursor.commit and workspace.has(cursor.commit):
        worked_on = workspace.diff(baseline.commit, cursor.commit).keys() - baseline.protected.digests.keys()
        since = workspace.diff(cursor.commit, workspace.survey().whole)
        paths |= {path for path in worked_on if path not in since and path not in baseline.made}
    return paths - {baseline.protected.goal_path}


def accept_from_form(context: Context, baseline: Baseline, cursor: Cursor, who: str) -> Baseline:
    """The form showed the tree on which the goal stopped, and that is all that can be accepted."""
    if context.workspace.survey().id != cursor.decision.stopped_on:
        warn("nothing is accepted, since the workspace has changed since the form was shown")
        return baseline
    return baseline.accepting(context.file.root, cursor.result().to_accept, who, cursor.last_audit.changes)


def secure(context: Context, baseline: Baseline) -> None:
    """See to it that nothing done in the workspace costs the goal its baseline. A clone's is on the remote."""
    if not context.clone:
        context.store.note_whereabouts()
        backup.keep(context.workspace, baseline.commit)


def ready_clone(context: Context, cursor: Cursor) -> str:
    """Put a fresh clone where the last beat left off. Returns that commit."""
    clone, file = context.clone, context.file
    assert clone
    at_ref = file.path.read_bytes()
    clone.fetch_work(file.goal.id, context.store.refs)
    commit = clone.go_on_from_branch(file.goal.id)
    if context.store.baseline and cursor.contract.meaning == file.goal.meaning:  # an unapproved `setup` must not run
        set_up(file, context.workspace)
    elif file.path.is_relative_to(clone.top):  # the file is edited at `ref`, not on the branch
        file.path.parent.mkdir(parents=True, exist_ok=True)
        file.path.write_bytes(at_ref)
    return commit


def set_up(file: GoalFile, workspace: Workspace) -> None:
    if file.goal.setup:
        say(f"setup · {file.goal.setup}")
        place = confinement.for_checks(file, workspace, process.inherited_environment())
        if fault := process.run_script(file.goal.setup, place):
            raise DonewhenError(f"setup failed: {fault}")
