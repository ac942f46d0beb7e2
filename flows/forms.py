"""Gathers what a form shows from the goal's state as it stands, and tells whether a question is still open."""

from dataclasses import replace

from donewhen.errors import ApprovalError
from donewhen.flows import drain
from donewhen.flows.run import Run
from donewhen.flows.task_views import view_of
from donewhen.goal.model import NO_TEST_STATEMENT, TASK
from donewhen.proof.examination import source_of
from donewhen.report import forms
from donewhen.report.forms import Changes, Form, Question, Stop, Work
from donewhen.result import Change, Result
from donewhen.state.history import History
from donewhen.state.loop import budget, checklist
from donewhen.state.loop.cursor import STOPS
from donewhen.state.reader import Reader
from donewhen.state.request import Request, Signing
from donewhen.system import files, text
from donewhen.tasks import admit, consent
from donewhen.workspace.git import GitError
from donewhen.workspace.history import patch_to_read
from donewhen.workspace.workspace import Workspace


def needs_a_person(state: Reader) -> bool:
    """Tell whether the goal has stopped in a way about which a form can do something."""
    result = state.result()
    cursor = state.cursor
    if result.outcome not in STOPS or (state.file.goal.inbox and not drain.has_stopped_items(state)):
        return False
    has_waiting_task = any(task.status in ("stopped", "unsigned") for task in result.tasks)
    can_rule = bool(result.to_accept or consent.open_disputes(cursor.examination))
    return result.outcome == "escalated" or has_waiting_task or can_rule or cursor.requests.guided


def is_open(state: Reader, question: Question) -> bool:
    """Tell whether the goal, or the task, still stands at the stop that the question was asked about."""
    return question.stop == _stop_of(state, question.task_key)


def _stop_of(state: Reader, key: str) -> str:
    """Return a digest that stays the same for as long as nothing settles a stop, however often it is audited."""
    if not state.baseline:
        return "unapproved"
    if key and key not in state.tasks:
        return "gone"
    cursor = state.of_task(key).cursor if key else state.cursor
    decision = cursor.decision
    signed_beat = cursor.beat_number if decision.cause in ("signoff", "unsigned") else None
    task_id = state.tasks[key].id if key else ""
    items = cursor.inbox.failed_items
    return files.digest([task_id, cursor.requests.lifts, decision.outcome, decision.cause, signed_beat, items])


def _question(state: Reader, key: str, request: Request) -> Question:
    return Question(stop=_stop_of(state, key), task_key=key, request=request)


def for_admission(run: Run, asked: ApprovalError, request: Request) -> Form | None:
    """Return the form that asks for what a request lacks, if there is one. Its answer goes on with the request."""
    state = run.state
    key = next((key for key, task in state.tasks.items() if task.id == request.task), "")
    request = request.without_consent()  # which has been saved by now
    if asked.key:
        return forms.for_approval(_question(state, key, request), state.file.goal, asked)
    if asked.cause != "accept":
        return None
    occupant = state.checklist.occupant
    task = state.of_task(occupant) if occupant else None
    at_hand = occupant if task and task.baseline and not task.cursor.aside else ""
    with view_of(run, at_hand) as view:
        known = {change.path: change for change in view.state.cursor.last_audit.changes}
        paths = map(text.safe, admit.agents_work(view, view.baseline, view.state.cursor))
        changes = _changes(view, [known.get(path) or Change(path=path, kind="protected") for path in paths])
    question = _question(state, key, replace(request, consent_for=at_hand))
    return forms.for_acceptance(question, state.file.goal.id, changes)


def for_help(run: Run, after: str = "") -> Form:
    """Return the form for a goal that has stopped. A list's is about its first stopped task, or that `after` one."""
    state = run.state
    key = _next_stopped(state, after) or state.checklist.shown
    with view_of(run, key) as view:
        result = _result_of(view.state)
        cursor = view.state.cursor
        disputed = consent.open_disputes(cursor.examination)
        own = _open_sign_offs(view, result)
        unsigned = _tasks_at(state, "unsigned")
        signed_for = [*([view.state] if own else []), *map(state.of_task, unsigned)]
        other = _next_stopped(state, key)
        stop = Stop(
            result=result,
            budget=cursor.budget,
            limit=budget.exhausted(cursor),
            has_agents=bool(view.file.goal.agents),
            changes=_changes(view, [change for change in result.changes if change.needs_person]),
            disputes=[(each, "\n".join(source_of(cursor.examination, [each.test]))) for each in disputed],
            signings=[*own, *(_task_to_sign(run, each) for each in unsigned)],
            works=[_work(each, run.workspace, consent.MOST_CHARACTERS // len(signed_for)) for each in signed_for],
            next_task=state.tasks[other].id if other else "",
        )
    request = Request(task=state.tasks[key].id if key else "", consent_for=key)
    return forms.for_help(_question(state, key, request), stop)


def _tasks_at(state: Reader, status: str) -> list[str]:
    return [key for key, found in checklist.statuses(state.checklist, state.tasks).items() if found == status]


def _next_stopped(state: Reader, key: str) -> str:
    """Return the stopped task that follows this one, going round the list, or "" if there is no other."""
    stopped = _tasks_at(state, "stopped")
    if key not in stopped or len(stopped) == 1:
        return ""
    return stopped[(stopped.index(key) + 1) % len(stopped)]


def _result_of(state: Reader) -> Result:
    """Return the goal's result, or a task's own with the table of its list."""
    whole = state.top.result()
    if not state.task_key:
        return whole
    reason = f"task {state.tasks[state.task_key].id}: {state.checklist.record(state.task_key).decision.reason}"
    if whole.cause in ("time", "cost"):
        reason = f"{whole.reason}; {reason}"
    return state.cursor.result().but(reason=reason, tasks=whole.tasks)


def _changes(view: Run, changes: list[Change]) -> Changes:
    diffs, left_out = consent.changes_to_show(view, changes)
    command = ["donewhen", "accept", str(view.state.file.path), *(["--task", view.task.id] if view.task else [])]
    return Changes(diffs, [change.path for change in left_out], command if view.site.lasts else ())


def _open_sign_offs(view: Run, result: Result) -> list[Signing]:
    """List the open requirements that a person can sign: those with a `signoff` check, and one that lacks a test."""
    state = view.state
    still_open = {row.id for row in result.requirements if row.status != "proved"}
    has_no_test = result.cause == "unsigned" or view.no_test(state.cursor)
    of_task = f" of task {view.task.id}" if view.task else ""
    found = []
    for each in view.file.goal.requirements:
        lacks_a_test = each.id in result.to_sign and (has_no_test or not each.statements)
        statements = (*each.statements, *([NO_TEST_STATEMENT] if lacks_a_test else []))
        if statements and each.id in still_open:
            signing = Signing(
                requirement=each.id,
                statements=statements,
                tree=_tree_shown(view, result),
                is_required=each.required,
                title=f"Sign {each.id}{of_task}",
                description=" · ".join(statements),
            )
            found.append(signing)
    return found


def _tree_shown(view: Run, result: Result) -> str:
    """Return the tree whose change the form shows. Work that is in the workspace may have changed since its audit."""
    state = view.state
    is_in_the_workspace = state.task_key in ("", state.checklist.occupant) and not state.cursor.aside
    return view.workspace.survey().id if is_in_the_workspace else result.tree or ""


def _task_to_sign(run: Run, key: str) -> Signing:
    state = run.state
    task = state.tasks[key]
    return Signing(
        requirement=TASK,
        statements=(state.task_statement(key),),
        tree=run.workspace.git.resolve(f"{state.checklist.record(key).commit}^{{tree}}") or "",
        is_required=True,
        title=f"Sign task {task.id}",
        description=task.title,
        is_a_finished_task=True,
    )


def _work(state: Reader, workspace: Workspace, room: int) -> Work:
    """Return the change that the goal or the task has made, cut to `room` bytes."""
    task = state.tasks.get(state.task_key)
    try:
        patch = text.safe(patch_to_read(workspace, *History(state, workspace).work()))
    except GitError as error:
        patch = f"The change cannot be shown: {error}"
    if (start := text.head(patch, room)) != patch:
        patch = f"This is only the start of the change. `donewhen diff` shows all of it.\n\n{start}"
    action = state.cursor.effort.action
    return Work(
        name=f"task {task.id} · {task.title}" if task else "the work so far",
        patch=patch,
        no_test=state.checklist.record(state.task_key).no_test or (action and action.no_test) or "",
    )
