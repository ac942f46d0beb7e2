"""What a run does before its first audit, and what it leaves behind if it is cut short."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import httpx
from prefect.runtime import flow_run

from donewhen.errors import ApprovalError, BusyError
from donewhen.flows.drain import release
from donewhen.flows.lifecycle import FAULTS, cause_of
from donewhen.flows.run import Run
from donewhen.state import list_guard
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.state.request import Request
from donewhen.system import text
from donewhen.system.observer import observer
from donewhen.tasks import act, admit, consent, record

_INTERRUPTED = Decision("interrupted", "it was interrupted")


def take_over(run: Run) -> None:
    """Shut the last runner out, make the site ready, and close what that runner left open."""
    store = run.state
    admit.warn_of_neighbours(run)
    cursor = replace(with_a_sessions_changes(run, store.cursor), home=str(store.home))
    store.renew(cursor if store.baseline else cursor.with_decision(Decision()))  # now the last runner cannot write
    approved = cursor.contract.meaning if store.baseline else None
    if commit := run.site.arrive(run.workspace, store.refs, approved):
        run.save(replace(store.cursor, commit=commit))
    if not store.checklist.occupant:  # whose baseline is then the one to keep safe
        run.secure_baseline()
    recover(run)
    store.restamp(run.workspace)
    release(store)


def recover(run: Run) -> None:
    """End the action that the last runner left running, and finish the change of files that it had begun."""
    if run.state.cursor.effort.pending:
        run.save(close_interrupted_run(run, run.state.cursor, _INTERRUPTED))
    run.finish_move()


def with_a_sessions_changes(run: Run, cursor: Cursor) -> Cursor:
    """Count all that changed while a session held the goal as its agent's work, whether or not a beat has seen it."""
    return record.with_protected_changes(run, cursor) if run.state.baseline and run.state.is_held else cursor


def take_request(run: Run, request: Request) -> tuple[Cursor, bool]:
    """Carry out what a person has asked. Returns the cursor, and whether they have approved a new or changed goal."""
    run.site.take_users_edits()
    request = unless_carried_out(run.state.cursor, request)
    cursor = take_consent(run, request)
    is_approving = admit.admit(run, request)
    if (is_approving and run.state.baseline) or request.resume:
        cursor = lift_stop(cursor, request)
    if request.resume:  # the answer must not be lost if the audit that follows is cut short
        run.save(cursor)
    return cursor, is_approving


def unless_carried_out(cursor: Cursor, request: Request) -> Request:
    """Return what is left of a request when a flow run is retried, which starts it with its old parameters."""
    if flow_run.id in cursor.requests.flow_runs and not request.answered:
        return Request(approve=request.approve, approved_key=request.approved_key, jobs=request.jobs)
    return request


def lift_stop(cursor: Cursor, request: Request) -> Cursor:
    return cursor.lift_stop(flow_run.id).resume(text.safe(request.guidance).strip(), request.runs, request.tokens)


def take_consent(run: Run, request: Request) -> Cursor:
    """Save what a person has signed, dismissed and accepted in a form. Returns the cursor."""
    cursor = run.state.cursor
    for signing in request.to_sign:
        signed_in = run.state.top if signing.is_a_finished_task else run.state
        signed_in.sign(signing.requirement, signing.statements, request.sign_as, signing.tree)
    still_disputed = [each.test for each in request.to_dismiss if each in consent.open_disputes(cursor.examination)]
    if not run.state.baseline or not (still_disputed or request.to_accept):
        return cursor
    accepted = consent.accepting(run, request.to_accept, request.accept_as) if request.to_accept else None
    return run.state.save(cursor.dismiss_tests(still_disputed, request.sign_as).unblock(), accepted)


@contextlib.contextmanager
def closing_if_cut(run: Run) -> Iterator[Run]:
    """Save how far the run had come, if it ends with an error or a signal."""
    store = run.state
    try:
        yield run
    except (BusyError, ApprovalError):
        raise
    except BaseException as error:
        ending = Decision("error", cause_of(error)) if isinstance(error, Exception) else _INTERRUPTED
        with contextlib.suppress(*FAULTS):
            store.cursor = close_interrupted_run(run, store.cursor, ending)
            if not isinstance(error, httpx.HTTPError):
                store.save(store.cursor)
        raise
    finally:
        observer().result = store.result()


def close_interrupted_run(run: Run, cursor: Cursor, ending: Decision) -> Cursor:
    """Record the unfinished action, and mark the run as ended."""
    pending = cursor.effort.pending
    if pending and not cursor.aside:
        action = act.recover(run, pending)
        list_guard.put_back(run.state, run.workspace)
        ended_on = pending.ended_on or run.workspace.survey().whole
        cursor = cursor.finish_action(replace(action, ended_on=ended_on if run.site.lasts else ""))
    if cursor.decision.outcome != "running":
        return cursor
    if pending and run.state.baseline and not cursor.aside:
        cursor = record.with_protected_changes(run, cursor)
    return cursor.with_decision(ending)
