"""What a run does before its first audit, and what it leaves behind if it is cut short."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import httpx
from prefect.runtime import flow_run

from donewhen.errors import ApprovalError, BusyError
from donewhen.flows.drain import release
from donewhen.flows.lifecycle import FAULTS, cause_of
from donewhen.proof.baseline.baseline import Baseline
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.system import text
from donewhen.system.observer import observer
from donewhen.tasks import act, admit, consent, judge
from donewhen.tasks.admit import Request
from donewhen.tasks.context import Context

_INTERRUPTED = Decision("interrupted", "it was interrupted")


def take_over(context: Context) -> None:
    """Shut the last runner out, make the site ready, and close what that runner left open."""
    store = context.store
    admit.warn_of_neighbours(context)
    cursor = replace(judge.blame_the_session(context, store.cursor), home=str(store.home))
    # After this save the last runner cannot write. The baseline is written anew, since Prefect Cloud deletes old ones.
    cursor = store.save(cursor if store.baseline else cursor.decided(Decision()), store.baseline)
    approved = cursor.contract.meaning if store.baseline else None
    if commit := context.site.arrive(context.workspace, store.refs, approved):
        cursor = store.save(replace(cursor, commit=commit))
    if store.baseline:
        admit.secure(context, store.baseline)
    if cursor.effort.pending:
        store.save(close_interrupted_run(context, cursor, _INTERRUPTED))
    context.site.take_users_edits()
    store.restamp(context.workspace)
    release(store)


def take_request(context: Context, request: Request) -> tuple[Cursor, bool]:
    """Carry out what a person has asked. Returns the cursor, and whether they have approved a new or changed goal."""
    store, cursor = context.store, context.store.cursor
    baseline = context.baseline if store.baseline else None
    if flow_run.id in cursor.requests.flow_runs and not request.answered:  # a retry starts with its old parameters
        request = Request(approve=request.approve, approved_key=request.approved_key)
    approving = admit.admit(context, baseline, cursor, request)
    cursor, accepted = take_consent(context, cursor, request)
    if (approving and baseline) or request.resume:
        cursor = cursor.lifted(flow_run.id).resumed(text.safe(request.guidance).strip(), request.runs, request.tokens)
    if request.resume:  # the answer must not be lost if the audit that follows is cut short
        store.save(cursor, accepted)
    return cursor, approving


def take_consent(context: Context, cursor: Cursor, request: Request) -> tuple[Cursor, Baseline | None]:
    """Carry out what a person has signed, dismissed and accepted in a form. Return the cursor and baseline to save."""
    for signing in request.to_sign:
        context.store.sign(signing.requirement, signing.statements, request.sign_as, signing.tree)
    still_disputed = [each.test for each in request.to_dismiss if each in cursor.examination.disputed]
    cursor = cursor.dismissing(still_disputed, request.sign_as)
    if request.to_accept and context.store.baseline:
        return cursor, consent.accepting(context, request.to_accept, request.accept_as)
    return cursor, None


@contextlib.contextmanager
def closing_if_cut(context: Context) -> Iterator[Context]:
    """Save how far the run had come, if it ends with an error or a signal."""
    store = context.store
    try:
        yield context
    except (BusyError, ApprovalError):
        raise
    except BaseException as error:
        ending = Decision("error", cause_of(error)) if isinstance(error, Exception) else _INTERRUPTED
        with contextlib.suppress(*FAULTS):
            store.cursor = close_interrupted_run(context, store.cursor, ending)
            if not isinstance(error, httpx.HTTPError):
                store.save(store.cursor)
        raise
    finally:
        observer().result = store.result()


def close_interrupted_run(context: Context, cursor: Cursor, ending: Decision) -> Cursor:
    """Record the unfinished action, and mark the run as ended."""
    pending = cursor.effort.pending
    if pending:
        ended_on = pending.ended_on or context.workspace.survey().whole
        cursor = cursor.finished(
            replace(act.recover(context, pending), ended_on=ended_on if context.site.lasts else "")
        )
    if cursor.standing.outcome != "running":
        return cursor
    if pending and context.store.baseline:
        cursor = replace(cursor, drift=judge.hash_protected_changes(context))
    return cursor.decided(ending)
