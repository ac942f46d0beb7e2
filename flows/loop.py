"""The goal loop. A drain is the same loop, with a snapshot before it and an acknowledgment after it."""

import contextlib
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment, flow_run

from donewhen.engine import signatures, state
from donewhen.engine.place import Place
from donewhen.errors import ApprovalError, UsageError
from donewhen.flows import forms, parameters
from donewhen.flows.frame import failure, final_state, opened
from donewhen.report.operator import operator
from donewhen.result import Result
from donewhen.system import text
from donewhen.tasks import acknowledge, act, admit, gate, publish
from donewhen.tasks.admit import Orders
from donewhen.tasks.job import FAULTS, Job, claim_job


@flow(name="goal-loop", persist_result=False)
def goal_loop(
    goal: parameters.GoalPath = "goal.yaml",
    approve: parameters.Approve = False,
    amend: parameters.Amend = False,
    guidance: parameters.Guidance = "",
    runs: parameters.Runs = 0,
    tokens: parameters.Tokens = 0,
    repo: parameters.Repo = "",
    ref: parameters.Ref = "",
) -> Any:
    """Run the goal's agents until every requirement is proved, or stop and say why not."""
    resume = bool(guidance or runs or tokens or operator().resuming)
    return final_state(_attend(goal, Orders(approve, amend, resume, guidance, runs, tokens), repo, ref), repo)


@flow(name="drain-inbox", persist_result=False)
def drain_inbox(
    goal: parameters.GoalPath = "goal.yaml", approve: parameters.Approve = False, amend: parameters.Amend = False
) -> Any:
    """Run the loop on a snapshot of the goal's inbox, and acknowledge that snapshot only on proof."""
    return final_state(_attend(goal, Orders(approve, amend), draining=True))


def _attend(
    goal: str, first: Orders, repo: str | None = None, ref: str | None = None, *, draining: bool = False
) -> Result:
    """Work on the goal. A deployed run asks a person when it must, and goes on with the answer."""
    orders: Orders | None = first
    while orders:
        job, request, result = None, None, Result(goal=Path(goal).stem, outcome="running", reason="")
        try:
            with opened(goal, repo, ref) as (place, clone):
                result = state.status(place)
                _refuse_misuse(place, orders, draining=draining, repo=repo)
                with claim_job(place, clone) as job:
                    result = _work(job, orders)
        except FAULTS as error:
            request = error if isinstance(error, ApprovalError) else None
            result = failure(error, job.result() if job else result)
        if deployment.id and request:
            orders = forms.ask_approval(request, orders)
        elif deployment.id and job and result.outcome == "escalated":
            orders = forms.ask_for_help(result, job.cursor.lifts)
        else:
            orders = None
    return result


def _work(job: Job, given: Orders) -> Result:
    if job.clone:
        admit.ready_clone(job)
    job.recover()
    acknowledge.release(job)
    orders = admit.carry_out(job, given)
    new_baseline = admit.needs_baseline(job, orders)
    _obey(job, orders)
    if job.goal.inbox:
        return _drain(job, new_baseline)
    _begin(job, new_baseline)
    _beats(job)
    return job.result()


def _begin(job: Job, new_baseline: bool) -> None:
    if new_baseline:
        admit.take_baseline(job)
    else:
        gate.audit(job)


def _beats(job: Job) -> None:
    """Each audit ends in a decision, which is saved as the cursor's outcome."""
    progress = publish.Progress()
    while job.cursor.outcome == "running":
        progress.update(job.cursor.result())
        if job.goal.agents:
            act.act(job)
        else:
            act.wait_for(job, job.goal.interval, "watching")
            job.cursor = job.cursor.but(iteration=job.cursor.iteration + 1)
        gate.audit(job, waited=not job.goal.agents)
    progress.update(job.cursor.result())
    assert job.audit and job.goalposts
    publish.publish_audit(job.goal, job.cursor.result(), job.audit, job.goalposts.baseline.commit)


def _drain(job: Job, new_baseline: bool) -> Result:
    try:
        acknowledge.take_snapshot(job)
        assert job.snapshot
        if new_baseline or (job.snapshot.count and not acknowledge.keeps_failing(job)):
            _begin(job, new_baseline)
        if not job.snapshot.count:
            job.cursor = job.cursor.but(outcome="idle", reason="nothing is pending")
        elif acknowledge.keeps_failing(job):
            reason = f"{text.counted(job.cursor.inbox.failures, 'drain')} failed on exactly these items"
            job.cursor = job.cursor.but(outcome="escalated", reason=reason)
        else:
            _beats(job)
            job.acknowledged = acknowledge.acknowledge(job)
    except BaseException:
        with contextlib.suppress(*FAULTS):
            acknowledge.release(job)
        raise
    acknowledge.release(job)
    return job.result()


def _obey(job: Job, orders: Orders) -> None:
    if orders.amend or orders.resume:
        job.cursor = job.cursor.but(flow_runs=[*job.cursor.flow_runs[-19:], flow_run.id])
    if orders.sign_as:
        for requirement in job.goal.requirements:
            signatures.sign(job.place.records, requirement, orders.sign_as, job.cursor.stopped_on)
    if orders.resume:
        job.cursor = job.cursor.resumed(text.safe(orders.guidance or "").strip(), orders.runs, orders.tokens)
        job.save()


def _refuse_misuse(place: Place, orders: Orders, *, draining: bool, repo: str | None) -> None:
    goal = place.file.goal
    if orders.amend or orders.resume:
        place.refuse_from_inside("--amend" if orders.amend else "resume")
    if draining and not goal.inbox:
        raise UsageError(f"{place.file.path} has no `inbox` to drain")
    if goal.inbox and repo:
        raise UsageError("a goal with an inbox needs a workspace that lasts, and cannot run from a `repo`")
    if goal.handshake and not goal.agents:
        raise UsageError(f"{place.file.path} has a record or an inbox, but no `agents` that could shake hands")
