"""The flows that work on a goal: they claim it, recover it, admit it, and hand it to the loop."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment

from donewhen.errors import ApprovalError, UsageError
from donewhen.flows import baselines, forms, merging, parameters, waiting
from donewhen.flows.drain import drain
from donewhen.flows.lifecycle import FAULTS, failure, final_state, opened
from donewhen.flows.loop import pursue
from donewhen.flows.page import leaving_a_page
from donewhen.flows.run import Run
from donewhen.flows.takeover import closing_if_cut, take_consent, take_over, take_request
from donewhen.flows.task_list import work_through
from donewhen.result import Result
from donewhen.state.prefect.store import Store
from donewhen.tasks.notify import notify
from donewhen.tasks.request import Request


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
    resume: parameters.Resume = False,
    task: parameters.Task = "",
    jobs: parameters.Jobs = 1,
) -> Any:
    """Run the goal's agents until every requirement is proved, or stop and say why not."""
    request = Request(
        approve=approve,
        amend=amend,
        resume=bool(resume or guidance or runs or tokens or task),
        guidance=guidance,
        runs=runs,
        tokens=tokens,
        task=task,
        jobs=jobs,
    )
    return final_state(_work_or_ask(goal, request, repo, ref), repo)


@flow(name="drain-inbox", persist_result=False)
def drain_inbox(
    goal: parameters.GoalPath = "goal.yaml", approve: parameters.Approve = False, amend: parameters.Amend = False
) -> Any:
    """Run the loop on a snapshot of the goal's inbox, and acknowledge that snapshot only on proof."""
    return final_state(_work_or_ask(goal, Request(approve=approve, amend=amend), draining=True))


@flow(name="goal-loop", persist_result=False)
def finish_signed(goal: str) -> Any:
    """Audit a goal that has been signed since it stopped, and ship it if that proves it. No agent starts."""
    return final_state(_work_or_ask(goal, Request(only_audits=True)))


def _work_or_ask(goal: str, request: Request, repo: str = "", ref: str = "", *, draining: bool = False) -> Result:
    """Work on the goal. A deployed run asks a person when it must, and starts here again with the answer."""
    store = None
    form = None
    with contextlib.ExitStack() as stack:
        try:
            answer = waiting.answer() if deployment.id else None
            store = stack.enter_context(opened(goal, repo, ref))
            if isinstance(answer, Result):
                store.load()  # for `notify`
                result = answer
            else:
                request = replace(answer, jobs=request.jobs) if answer else request
                _refuse_misuse(store, request, draining=draining, repo=repo)
                result, form = _hold_and_work(store, request)
        except FAULTS as error:
            so_far = store.result() if store else Result(goal=Path(goal).stem, outcome="new", reason="")
            result = failure(error, so_far)
            if deployment.id and store and isinstance(error, ApprovalError) and error.key:
                form = forms.for_approval(store.file.goal, error, request, result)
        if store:
            notify(store, result)
    if form:
        waiting.suspend(form, repo)
    return result


def _hold_and_work(store: Store, request: Request) -> tuple[Result, forms.Form | None]:
    """Return the result, and the form if a person is to be asked, which needs the workspace for its diffs."""
    with store.held() as workspace, leaving_a_page(store, workspace), closing_if_cut(Run.of(store, workspace)) as run:
        result = _work(replace(run, only_audits=request.only_audits), request)
        return result, forms.for_help(run, result) if deployment.id and forms.needs_a_person(result) else None


def _work(run: Run, request: Request) -> Result:
    store = run.state
    if store.baseline and bool(store.cursor.checklist) != bool(run.file.goal.tasks):
        raise ApprovalError("a goal cannot gain or lose its task list. Undo that, give it another `id`, or reset it")
    take_over(run)
    if run.file.goal.tasks:
        work_through(run, request)
        return store.result()
    if request.answered and not request.resume:  # the stop stays, and the next form shows more changes
        take_consent(run, request)
        return store.result()
    cursor, is_approving = take_request(run, request)
    if run.file.goal.inbox:
        return drain(run, cursor, approving=is_approving)
    cursor, first = baselines.approve(run, cursor) if is_approving else (cursor, None)
    pursue(run, merging.with_the_users_branch(run, cursor, request), first)
    return store.result()


def _refuse_misuse(store: Store, request: Request, *, draining: bool, repo: str) -> None:
    goal = store.file.goal
    path = store.file.path
    if request.amend or request.resume or request.answered:
        store.refuse_from_inside("--amend" if request.amend else "resume")
    if draining and not goal.inbox:
        raise UsageError(f"{path} has no `inbox` to drain")
    if goal.inbox and repo:
        raise UsageError("a goal with an inbox needs a workspace that lasts, and cannot run from a `repo`")
    if goal.handshake and not goal.agents:
        raise UsageError(f"{path} has a record or an inbox, but no `agents` that could shake hands")
    if not goal.tasks and (request.task or request.jobs > 1):
        raise UsageError(f"{'--task' if request.task else '--jobs'} needs a task list, and {path} has no `tasks`")
    if request.jobs > 1 and store.site.is_users_folder:
        raise UsageError("more than one job needs --branch, since each task then works in a checkout of its own")
