"""Approval: nothing runs, and no state exists, until a person has approved the contract."""

from dataclasses import dataclass

from prefect.runtime import flow_run

from donewhen.errors import ApprovalError, DonewhenError
from donewhen.goal.load import GoalFile
from donewhen.proof import approval
from donewhen.proof.baseline import protect
from donewhen.proof.copy import run_script
from donewhen.report.contract import blind_limits, contract
from donewhen.report.markdown import escaped
from donewhen.report.operator import operator
from donewhen.system import files, process, text
from donewhen.tasks import gate
from donewhen.tasks.job import Job, say, warn


@dataclass(frozen=True)
class Orders:
    """What a person has asked of this run."""

    approve: bool = False
    amend: bool = False
    resume: bool = False
    guidance: str | None = None
    runs: int | None = None
    tokens: int | None = None
    sign_as: str | None = None
    approved_key: str | None = None
    """What a form showed them, which is all that they approved."""
    answered: bool = False
    """They come from a form, and not from the run's parameters."""


def carry_out(job: Job, orders: Orders) -> Orders:
    """The orders that still stand. A flow that is retried or woken starts from the top with its old parameters."""
    if not orders.answered and flow_run.id in job.cursor.flow_runs:
        return Orders(approve=orders.approve, approved_key=orders.approved_key)
    return orders


def needs_baseline(job: Job, orders: Orders) -> bool:
    """Whether a baseline is to be taken or amended. Raises unless a person allows it."""
    changes = _changes(job)
    if job.goalposts and (orders.amend or not changes):
        return orders.amend
    if not job.goalposts and orders.approve:
        if job.goal.limits.cost or "tokens" in job.goal.limits.model_fields_set:
            for caution in blind_limits(job.goal):
                warn(caution)
        return True
    protection = protect(job.file, job.workspace, job.workspace.survey())
    shown = contract(job.file, protection)
    key = files.digest([job.goal.meaning, protection.protected.digests if changes else None, job.cursor.lifts])
    if changes:
        shown = f"**Since it was approved, {escaped(changes)}.**\n\n{shown}"
    if orders.approved_key == key or (not changes and operator().confirm(shown, "Approve this goal and start?")):
        return True
    reason = (
        f"{changes} since it was approved; --amend approves that" if changes else "it has not been approved; --yes does"
    )
    raise ApprovalError(reason, shown, key)


def _changes(job: Job) -> str | None:
    if not job.goalposts:
        return None
    if job.cursor.contract != job.goal.meaning:
        return "the goal file has changed"
    drift = job.goalposts.drift(job.workspace.survey())
    theirs = sorted(path for path, now in drift.items() if job.cursor.drift.get(path, "") != now)
    return f"protected paths have changed ({text.listing(theirs)})" if theirs else None


def take_baseline(job: Job) -> None:
    amending, changed = job.goalposts is not None, _changes(job) or job.cursor.drift
    if job.clone and (not amending or job.cursor.contract != job.goal.meaning):
        set_up(job.file)
    job.goalposts, audit = approval.approve(gate.job_auditor(job, "baseline"))
    cursor = job.cursor.but(contract=job.goal.meaning, limits=job.goal.limits, drift={})
    if amending and changed:
        old, new = job.cursor.limits, job.goal.limits
        raised = {name: total for name, total in cursor.raised.items() if getattr(old, name) == getattr(new, name)}
        cursor = cursor.lifted().but(raised=raised, inbox=cursor.inbox.forgiven())
    job.cursor = cursor
    job.keep(None)
    if cursor.pending:  # the beat that was cut has yet to be closed
        gate.audit(job)
    else:
        gate.absorb(job, audit, "baseline", after_beat=False, started_on=audit.tree)


def ready_clone(job: Job) -> None:
    """Put a fresh clone where the last beat left off."""
    assert job.clone
    goal_file, at_ref = job.file.path, job.file.path.read_bytes()
    job.clone.fetch_work(job.goal.id, job.place.refs)
    job.cursor = job.cursor.but(commit=job.clone.go_on_from_branch(job.goal.id))
    is_new = job.cursor.contract != job.goal.meaning or not job.goalposts
    if is_new and goal_file.is_relative_to(job.clone.top):  # the file is edited at `ref`, not on the branch
        goal_file.parent.mkdir(parents=True, exist_ok=True)
        goal_file.write_bytes(at_ref)
    if not is_new:  # an unapproved `setup` must not run
        set_up(job.file)
    if job.goalposts:
        job.goalposts = job.goalposts.restamped(job.workspace.survey())


def set_up(file: GoalFile) -> None:
    if file.goal.setup:
        say(f"setup · {file.goal.setup}")
        if fault := run_script(file.goal.setup, file.root, process.inherited_environment()):
            raise DonewhenError(f"setup failed: {fault}")
