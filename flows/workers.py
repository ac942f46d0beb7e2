"""Runs the tasks of a `repo` goal as runs of a deployment, which any worker of the pool may take."""

import threading
import time
from collections import Counter
from typing import Any
from uuid import UUID

from prefect import State, flow
from prefect.exceptions import ObjectNotFound
from prefect.runtime import deployment
from prefect.states import Cancelled, Cancelling, Crashed, Scheduled

from donewhen.errors import DonewhenError, UsageError
from donewhen.flows import parameters
from donewhen.flows.lifecycle import FAULTS, failure, named_state, opened
from donewhen.flows.run import Run
from donewhen.flows.task import Order, run_of, work_on
from donewhen.flows.task_runs import Job, new_link, run_here, state_of
from donewhen.result import Result
from donewhen.state import processes
from donewhen.state.prefect.store import Store
from donewhen.state.sites import open_site
from donewhen.state.sites.clone import InClone
from donewhen.system import cancel
from donewhen.tasks.step import warn

DEPLOYMENT = "task/task"
_TRIES = 3
_POLL = 1
PATIENCE = 20
"""Seconds for which a run waits for a worker, before the list's own process may take it."""
LONGEST_START = 1800
"""Seconds in which a worker must have cloned, set up and claimed a task."""


@flow(name="task", persist_result=False)
def list_task(goal: parameters.GoalPath, repo: parameters.Repo, ref: parameters.Ref, order: Order) -> Any:
    """Work on one task of a list. The list's own run starts this, and takes in the result."""
    result = Result(goal=goal, outcome="running", reason="")
    try:
        with opened(goal, repo, ref) as whole_list:
            whole_list.load()
            if whole_list.cursor.contract.meaning != whole_list.file.goal.meaning or order.key not in whole_list.tasks:
                raise UsageError("this is no task of a list that a person has approved")
            store = whole_list.of_task(order.key, whole_list.site)
            _arrive(store)
            with store.workspace() as workspace:
                work_on(run_of(store, workspace, order.done), order)
            return state_of(store.result())
    except FAULTS as error:
        return named_state(failure(error, result))


def _arrive(task: Store) -> None:
    with task.workspace() as workspace:
        task.site.arrive(workspace, task.top.refs, task.file.goal.meaning)


class Pool:
    """Sends jobs to the workers. The list's own process takes one too, so that a pool with no free slot goes on."""

    def __init__(self, run: Run) -> None:
        assert isinstance(run.site, InClone)
        self._run = run
        self._where = run.site.parameters
        self._client = run.state.api.client
        self._own_slot = threading.Lock()
        self._losses = Counter[str]()
        self._deployment = self._find_deployment()

    def _find_deployment(self) -> UUID | None:
        if not deployment.id:
            return None
        try:
            return self._client.read_deployment_by_name(DEPLOYMENT).id
        except ObjectNotFound:
            warn(f"there is no deployment {DEPLOYMENT}, so every task runs here. `prefect deploy --all` adds it")
            return None

    def run(self, job: Job) -> None:
        """Run a job to its end. One whose worker is lost is started again, from its last beat."""
        if self._wait_for_an_earlier_run(job):
            return
        if self._deployment is None:
            self._run_in_a_clone(job)
        elif not self._run_if_idle(job):
            self._run_on_a_worker(job, self._deployment)

    def _wait_for_an_earlier_run(self, job: Job) -> bool:
        """Wait for a task that has outlived the last run of its list, and say whether there was one."""
        task = self._run.state.of_task(job.order.key)
        has_waited = False
        while task.holder():
            has_waited = True
            cancel.sleep(_POLL)
        return has_waited

    def _run_if_idle(self, job: Job, scheduled: UUID | None = None) -> bool:
        """Run the job in this process, if that has no other. A run that no worker has taken is withdrawn first."""
        if not self._own_slot.acquire(blocking=False):
            return False
        try:
            if scheduled and not self._withdraw(scheduled):
                return False
            self._run_in_a_clone(job)
            return True
        finally:
            self._own_slot.release()

    def _withdraw(self, run_id: UUID) -> bool:
        state = self._client.read_flow_run(run_id).state
        if not (state and state.is_scheduled()):
            return False
        self._client.set_flow_run_state(run_id, Cancelled(message="No worker was free, so the list's own run took it."))
        return True

    def _run_in_a_clone(self, job: Job) -> None:
        with open_site(**self._where) as site:
            job.site = site
            _arrive(self._run.state.of_task(job.order.key, site))
            run_here(job)

    def _run_on_a_worker(self, job: Job, deployment_id: UUID) -> None:
        run_id = self._client.create_flow_run_from_deployment(
            deployment_id,
            parameters={**self._where, "order": job.order.model_dump()},
            name=job.name,
            state=Scheduled(),
            parent_task_run_id=new_link(job),
        ).id
        try:
            state = self._follow(job, run_id)
        except cancel.Interrupted:
            self._client.set_flow_run_state(run_id, Cancelling())
            raise
        if state and state.name in ("Error", "Unfalsifiable", "Failed"):
            raise DonewhenError(state.message or "its run failed")
        if state and not (state.is_completed() or state.is_failed()):
            self._note_loss(job)

    def _follow(self, job: Job, run_id: UUID) -> State[Any] | None:
        """Wait until a worker's run has ended or is lost, and return its state. Returns None if it ran here instead."""
        task = self._run.state.of_task(job.order.key)
        scheduled_at = seen_at = time.monotonic()
        has_claimed = False
        while True:
            cancel.sleep(_POLL)
            state = self._client.read_flow_run(run_id).state
            assert state
            if state.is_final():
                return state
            claims = task.find("claim-")
            if state.is_scheduled():
                if time.monotonic() - scheduled_at > PATIENCE and self._run_if_idle(job, run_id):
                    return None
                seen_at = time.monotonic()
            elif any(map(processes.is_live, claims)):
                seen_at = time.monotonic()
                has_claimed = True
            elif (claims and has_claimed) or time.monotonic() - seen_at > LONGEST_START:
                lost: State[Any] = Crashed(message="Its worker was lost.")
                self._client.set_flow_run_state(run_id, lost, force=True)
                return lost

    def _note_loss(self, job: Job) -> None:
        self._losses[job.order.key] += 1
        if self._losses[job.order.key] >= _TRIES:
            raise DonewhenError(f"its run was lost or cancelled {_TRIES} times")
        warn(f"the run of {job.label} was lost, so it goes on from its last beat")
