"""The flows that work on a goal: they claim it, recover it, admit it, and hand it to the loop."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment

from donewhen.errors import ApprovalError, BusyError, UsageError
from donewhen.flows import baselines, forms, merging, parameters, waiting
from donewhen.flows.drain import drain
from donewhen.flows.lifecycle import FAULTS, failure, final_state, opened
from donewhen.flows.loop import pursue
from donewhen.flows.page import leaving_a_page
from donewhen.flows.run import Run
from donewhen.flows.takeover import closing_if_cut, take_consent, take_over, take_request, unless_carried_out
from donewhen.flows.task_list import work_through
from donewhen.flows.waiting import Answer
from donewhen.report.forms import Form, ending, what_changed
from donewhen.result import Result
from donewhen.state.loop.cursor import STOPS
from donewhen.state.prefect.store import Store
from donewhen.state.request import Request
from donewhen.tasks.notify import notify

_SETTLED = "the question was settled while its form waited, so the answer was not used"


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
            store = stack.enter_context(opened(goal, repo, ref))
            _refuse_misuse(store, request, draining=draining, repo=repo)
            if deployment.id:
                result, form = _work_deployed(store, request, waiting.answer())
            else:
                with _holding(store) as run:
                    result = _work(replace(run, only_audits=request.only_audits), request)
        except FAULTS as error:
            result = failure(error, store.result() if store else Result(goal=Path(goal).stem, outcome="new", reason=""))
        if store:
            notify(store, result)
    if form:
        waiting.suspend(form, result, repo)
    return result


@contextlib.contextmanager
def _holding(store: Store) -> Iterator[Run]:
    with store.held() as workspace, leaving_a_page(store, workspace), closing_if_cut(Run.of(store, workspace)) as run:
        yield run


def _work_deployed(store: Store, request: Request, answer: Answer | None) -> tuple[Result, Form | None]:
    """Return the result, and the form if a person is to be asked. An answer to a settled question changes nothing."""
    if answer:
        store.refuse_from_inside("resume")
    try:
        with _holding(store) as run:
            if not _comes_too_late(store, answer):
                return _take_the_answer(run, request, answer)
            take_over(run)
            form = forms.for_help(run).with_note(_SETTLED) if forms.needs_a_person(store) else None
    except BusyError as error:
        if _comes_too_late(store, answer):
            raise BusyError(f"{_SETTLED}; {error}") from None
        raise
    now = store.status()
    outcome = now.outcome if now.outcome in ("proved", "idle", *STOPS) else "unproved"
    return now.but(outcome=outcome, reason=f"{_SETTLED}; {now.reason}"), form


def _comes_too_late(store: Store, answer: Answer | None) -> bool:
    return bool(answer and answer.is_new and answer.question and not forms.is_open(store, answer.question))


def _take_the_answer(run: Run, request: Request, answer: Answer | None) -> tuple[Result, Form | None]:
    """Do what the answer asks. It holds until it has been carried out, so a retry after an error uses it too."""
    if not answer:
        return _work_until_asking(run, request)
    question = answer.question
    if ended := ending(answer.fields, run.state.result()):
        return (ended, None) if answer.is_new else _work_until_asking(run, request)
    if not question:
        result, form = _work_until_asking(run, request)
        return result, form and form.with_note("The last form was an older version's, so its answer was not used")
    if not forms.is_open(run.state, question):
        return _work_until_asking(run, request)
    if answer.fields.get("skip"):
        take_over(run)
        return run.state.result(), forms.for_help(run, after=question.task_key)
    result, form = _work_until_asking(run, replace(question.answered(answer.fields), jobs=request.jobs))
    if form and form.question.terms and question.terms:
        form = form.with_note(what_changed(question, run.file.goal))
    return result, form


def _work_until_asking(run: Run, request: Request) -> tuple[Result, Form | None]:
    try:
        result = _work(run, request)
    except ApprovalError as error:
        form = forms.for_admission(run, error, unless_carried_out(run.state.cursor, request))
        return failure(error, run.state.result()), form
    return result, forms.for_help(run) if forms.needs_a_person(run.state) else None


def _work(run: Run, request: Request) -> Result:
    store = run.state
    if store.baseline and bool(store.cursor.checklist) != bool(run.file.goal.tasks):
        raise ApprovalError("a goal cannot gain or lose its task list. Undo that, give it another `id`, or reset it")
    take_over(run)
    if run.file.goal.tasks:
        work_through(run, request)
        return store.result()
    if request.has_more_to_read:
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
    if request.amend or request.resume:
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
