"""Starts a list's tasks, each where it is to work, and waits for them.

One task at a time works in the list's own workspace. Several work side by side on Prefect's task runner, each in a
checkout or a clone of its own.
"""

import contextlib
import time
from collections.abc import Sequence
from concurrent import futures
from dataclasses import replace
from typing import Any, Self

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner

from donewhen.flows import joining, task_runs, workers
from donewhen.flows.run import Run
from donewhen.flows.task import Order
from donewhen.flows.task_runs import Job
from donewhen.proof.rows import Audit
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import TaskRecord
from donewhen.state.moves import OutOfReach
from donewhen.state.sites import task_checkout
from donewhen.state.sites.base import Site
from donewhen.system import cancel
from donewhen.tasks import record


@task(name="job", task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
def _in_a_thread(name: str, job: Job, pool: workers.Pool | None) -> None:
    try:
        if pool:
            pool.run(job)
        else:
            task_runs.run_here(job)
    except Exception as error:  # it must cost the other jobs nothing
        job.error = error


class Jobs(contextlib.ExitStack):
    def __init__(self, run: Run, most: int, proof: Audit | None) -> None:
        """`proof` is an audit of the tree as it stands, whose runs of the suite a task's baseline may reuse."""
        super().__init__()
        self._run = run
        self._most = most
        self._proof = proof
        self._running: dict[futures.Future[Any], Job] = {}
        self._ended: list[Job] = []
        self._counted_at = time.monotonic()

    def __enter__(self) -> Self:
        cancel_all = self.enter_context(cancel.scope())
        self._runner: ThreadPoolTaskRunner[Any] = self.enter_context(ThreadPoolTaskRunner(max_workers=self._most))
        self._pool = workers.Pool(self._run) if self._most > 1 and self._run.site.repo else None
        self.callback(lambda: futures.wait(self._running))
        self.callback(cancel_all)  # if the list ends early, for whatever reason, so does every job
        return self

    def start(self, ready: Sequence[str]) -> None:
        """Start as many of these tasks as there is room for."""
        busy = {job.order.key for job in (*self._running.values(), *self._ended)}
        waiting = [key for key in ready if key not in busy]
        if not waiting:
            return
        if not busy and (self._most == 1 or len(waiting) == 1) and not task_checkout.of(self._run.site, waiting[0]):
            self._ended.append(self._run_in_place(waiting[0]))
            return
        starting = waiting[: self._most - len(busy)]
        left = self._left_for_each(len(starting))
        if starting and all(amount > 0 for amount in left.values()):
            self._vacate()
            for key in starting:
                self._submit(key, left)

    def next_ended(self) -> Job | None:
        """Wait for a job to end, and return it. Returns None if none is running."""
        while self._running and not self._ended:
            cancel.check()
            self._run.claim.check()
            for future in futures.wait(self._running, 0.2, futures.FIRST_COMPLETED).done:
                self._ended.append(self._running.pop(future))
                future.result()
        if not self._ended:
            return None
        self._count_time()
        job = self._ended.pop(0)
        self._run.site.fetch(self._run.state.refs)
        return job

    def audit_on_the_tip(self, key: str) -> Job:
        """Merge a finished task's work with what has joined since it began, and audit that. No agent acts."""
        site = task_checkout.of(self._run.site, key)
        if not site:
            job = self._run_in_place(key, only_audit=True)
            if not self._run.state.of_task(key).cursor.finished:
                self._vacate()
            return job
        job = self._job(key, self._left_for_each(1), site, only_audit=True)
        task_runs.run_here(job)
        return job

    def clear_away(self, job: Job, *, has_joined: bool) -> None:
        """Remove the checkout of a task that has ended. Unless its work has joined the list's, that is kept first."""
        if has_joined:
            self._proof = job.audit
        with contextlib.suppress(OutOfReach):  # then the checkout is the only place that has that work
            joining.close_checkout(self._run, job.order.key, keeps_the_work=not has_joined)

    def _run_in_place(self, key: str, *, only_audit: bool = False) -> Job:
        run = self._run
        if run.state.checklist.occupant != key:
            self._vacate()
            joining.note_as_aside(run, key)
        self._note_start(key, occupant=key)
        job = self._job(key, self._left_for_each(1), None, only_audit=only_audit)
        task_runs.run_here(job)
        if job.error:  # nobody knows how the workspace stands, so no other task can use it
            self._count_time()
            raise job.error
        return job

    def _submit(self, key: str, left: dict[str, float]) -> None:
        run = self._run
        site = task_checkout.of(run.site, key)
        if not site and not run.state.of_task(key).holder():
            joining.note_as_aside(run, key)
        if self._pool:  # the list's own ref may have moved on by the time that a worker fetches
            record.keep(run, {f"tasks/{key}/given": run.state.checklist.tip})
        elif not site:
            site = task_checkout.make(run.site, key, run.workspace, run.state.checklist.tip)
        self._note_start(key, occupant="")
        job = self._job(key, left, site)
        future = self._runner.submit(_in_a_thread, {"name": job.name, "job": job, "pool": self._pool})
        self._running[future.wrapped_future] = job

    def _vacate(self) -> None:
        if self._run.state.checklist.occupant:
            joining.vacate(self._run)
            joining.take_the_tip(self._run, self._run.state.cursor)

    def _note_start(self, key: str, *, occupant: str) -> None:
        store = self._run.state
        progress = store.checklist.with_record(key, store.checklist.records.get(key, TaskRecord()))
        self._run.save(replace(store.cursor, checklist=replace(progress, occupant=occupant)))

    def _job(self, key: str, left: dict[str, float], site: Site | None, *, only_audit: bool = False) -> Job:
        store = self._run.state
        done = tuple(checklist.done(store.checklist, store.tasks))
        order = Order(key=key, tip=store.checklist.tip, done=done, left=left, only_audit=only_audit)
        is_given_red_tests = checklist.red_before(store.checklist, store.tasks, key)
        return Job(self._run, order, site, None if is_given_red_tests else self._proof)

    def _left_for_each(self, count: int) -> dict[str, float]:
        """Return the time that the list has left, and an equal share of the money that no running job may spend."""
        self._count_time()
        left = checklist.left_to_spend(self._run.state.cursor)
        if "cost" in left:
            promised = sum(job.order.left["cost"] for job in (*self._running.values(), *self._ended))
            left["cost"] = (left["cost"] - promised) / max(count, 1)
        return left

    def _count_time(self) -> None:
        store = self._run.state
        now = time.monotonic()
        store.cursor = store.cursor.with_checklist(seconds=store.checklist.seconds + now - self._counted_at)
        self._counted_at = now
