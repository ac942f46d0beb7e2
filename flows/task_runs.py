"""Gives each run of a task a flow run of its own, below its list's.

Prefect would match a woken flow's subflows to its earlier ones by the order of the calls, and so overwrite the runs of
other tasks. Each flow run is therefore created here first, under a key that is never used again.
"""

import contextlib
import uuid
from typing import Any
from uuid import UUID

from prefect import State, Task, flow
from prefect.flow_engine import run_flow
from prefect.runtime import flow_run
from prefect.states import Pending

from donewhen.flows.lifecycle import FAULTS, cause_of, named_state
from donewhen.flows.run import Run
from donewhen.flows.task import Order, run_of, work_on
from donewhen.proof.rows import Audit
from donewhen.result import Result
from donewhen.state.sites.base import Site
from donewhen.system import text
from donewhen.system.observer import watching_a_task
from donewhen.tasks.step import say


class Job:
    """One run of one task. It is no dataclass, so that Prefect does not walk it as a parameter."""

    def __init__(self, of_the_list: Run, order: Order, site: Site | None, proof_before: Audit | None) -> None:
        """With no `site`, the task works in the list's own workspace."""
        task = of_the_list.state.tasks[order.key]
        self.of_the_list = of_the_list
        self.order = order
        self.site = site
        self.proof_before = proof_before
        self.label = f"task {text.one_line(task.id, 30)}"
        self.name = text.one_line(f"{self.label} · {task.title}", 100)
        self.audit: Audit | None = None
        """The last one, once the job has ended on this machine."""
        self.error: Exception | None = None


@flow(name="task", persist_result=False, validate_parameters=False)
def _task(job: Job) -> State[Any]:
    store = job.of_the_list.state.of_task(job.order.key, job.site)
    say(f"{job.name}, merged with newer work" if job.order.only_audit else job.name)
    try:
        with watching_a_task(job.label), contextlib.ExitStack() as stack:
            workspace = stack.enter_context(store.workspace()) if job.site else job.of_the_list.workspace
            run = run_of(store, workspace, job.order.done, job.of_the_list.claim.name)
            job.audit = work_on(run, job.order, job.proof_before)
    except FAULTS as error:
        job.error = error
        return named_state(store.result().but(outcome="error", reason=cause_of(error), cause=""))
    return state_of(store.result())


def run_here(job: Job) -> None:
    """Run the task in this thread, as a subflow of its list's run."""
    client = job.of_the_list.state.api.client
    created = client.create_flow_run(
        _task,
        name=job.name,
        parameters={"task": job.label},
        tags=[job.of_the_list.state.tag_of_tasks],
        parent_task_run_id=new_link(job),
        state=Pending(),
    )
    state = run_flow(_task, flow_run=created, parameters={"job": job}, return_type="state")
    assert isinstance(state, State)
    if not (job.audit or job.error):
        state.result()  # it raises the subflow's own error


def new_link(job: Job) -> UUID:
    """Create the task run by which Prefect hangs a subflow below the list's run."""
    link: Task[Any, Any] = Task(lambda: None, name="task")
    client = job.of_the_list.state.api.client
    return client.create_task_run(link, UUID(flow_run.id), uuid.uuid4().hex, name=job.name, state=Pending()).id


def state_of(result: Result) -> State[Any]:
    """Return the state of a task's flow run. One that waits, for a signature or for its code, says so."""
    if result.outcome == "running":
        return named_state(result.but(outcome="unproved"), "Retry")
    return named_state(result, {"unsigned": "Unsigned", "red": "TestsFirst"}.get(result.cause))
