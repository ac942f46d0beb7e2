"""The flows that work on a goal: claim it, recover it, admit it, and run the loop."""

import contextlib
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment

from donewhen.errors import ApprovalError, UsageError
from donewhen.flows import forms, parameters, waiting
from donewhen.flows.beats import approve, beats
from donewhen.flows.checklist import work_through
from donewhen.flows.drain import drain
from donewhen.flows.lifecycle import FAULTS, failure, final_state, opened
from donewhen.flows.takeover import closing_if_cut, take_consent, take_over, take_request
from donewhen.result import Result
from donewhen.state.prefect.store import Store
from donewhen.system.observer import observer
from donewhen.tasks.admit import Request
from donewhen.tasks.context import Context
from donewhen.tasks.notify import notify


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
    resume = bool(guidance or runs or tokens or observer().resuming)
    return final_state(_attend(goal, Request(approve, amend, resume, guidance, runs, tokens), repo, ref), repo)


@flow(name="drain-inbox", persist_result=False)
def drain_inbox(
    goal: parameters.GoalPath = "goal.yaml", approve: parameters.Approve = False, amend: parameters.Amend = False
) -> Any:
    """Run the loop on a snapshot of the goal's inbox, and acknowledge that snapshot only on proof."""
    return final_state(_attend(goal, Request(approve, amend), draining=True))


def _attend(goal: str, request: Request, repo: str = "", ref: str = "", *, draining: bool = False) -> Result:
    """Work on the goal. A deployed run asks a person when it must, and starts here again with the answer."""
    store, form = None, None
    with contextlib.ExitStack() as stack:
        try:
            answer = waiting.answer() if deployment.id else None
            store = stack.enter_context(opened(goal, repo, ref))
            if isinstance(answer, Result):
                store.load()  # for `notify`
                result = answer
            else:
                request = answer or request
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
    with store.held() as workspace, closing_if_cut(Context(store.file, store, workspace)) as context:
        result = _work(context, request)
        return result, forms.for_help(context, result) if deployment.id and forms.needs_a_person(result) else None


def _work(context: Context, request: Request) -> Result:
    store = context.store
    if store.baseline and bool(store.cursor.checklist) != bool(store.file.goal.tasks):
        raise ApprovalError("a goal cannot gain or lose its task list. Undo that, give it another `id`, or reset it")
    take_over(context)
    if request.answered and not request.resume:  # the stop stays, and the next form shows more changes
        store.save(*take_consent(context, store.cursor, request))
        return store.result()
    if context.file.goal.tasks:
        work_through(context, request)
        return context.store.result()
    cursor, approving = take_request(context, request)
    if context.file.goal.inbox:
        return drain(context, cursor, approving=approving)
    cursor, first = approve(context, cursor) if approving else (cursor, None)
    beats(context, cursor, first)
    return context.store.result()


def _refuse_misuse(store: Store, request: Request, *, draining: bool, repo: str) -> None:
    goal, path = store.file.goal, store.file.path
    if request.amend or request.resume or request.answered:
        store.refuse_from_inside("--amend" if request.amend else "resume")
    if draining and not goal.inbox:
        raise UsageError(f"{path} has no `inbox` to drain")
    if goal.inbox and repo:
        raise UsageError("a goal with an inbox needs a workspace that lasts, and cannot run from a `repo`")
    if goal.handshake and not goal.agents:
        raise UsageError(f"{path} has a record or an inbox, but no `agents` that could shake hands")
