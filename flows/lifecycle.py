"""What every flow begins and ends with."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
from prefect import State
from prefect.context import FlowRunContext
from prefect.runtime import deployment, flow_run
from prefect.states import Completed, Failed

from donewhen.errors import DonewhenError, UsageError
from donewhen.flows.events import announce
from donewhen.result import NotProved, Result
from donewhen.state.prefect.api import open_api
from donewhen.state.prefect.embedded import describe_failure
from donewhen.state.prefect.store import Store, store_of
from donewhen.state.sites import open_site
from donewhen.system import text
from donewhen.system.observer import observer
from donewhen.tasks.publish import title_of
from donewhen.tasks.step import NAMES, state_name

FAULTS = (DonewhenError, OSError, httpx.HTTPError)
"""The errors that come from the user, the machine or the server, and not from a bug in donewhen."""

_GOING_ON = {
    "runs": "run it again with a higher total of `runs`",
    "tokens": "run it again with a higher total of `tokens`",
    **dict.fromkeys(("time", "cost"), "raise the limit in the goal file, and run it again with `amend`"),
}


@contextlib.contextmanager
def opened(goal: str, repo: str = "", ref: str = "") -> Iterator[Store]:
    """Open the goal's site and its state, and mark the flow run as that goal's."""
    observer().began(flow_run.id)
    _log_each_ending_once()
    with contextlib.ExitStack() as stack:
        name = text.printable(Path(goal).stem) or "goal"  # for a goal that cannot be opened
        try:
            store = stack.enter_context(store_of(stack.enter_context(open_site(goal, repo, ref))))
            name = title_of(store)
        finally:
            _mark_the_run(name)
        yield store


def _mark_the_run(title: str) -> None:
    """Name the flow run for its goal. One that a person may have named keeps its name, and gets a tag.

    Prefect does not record whether the name of a run from the UI or the API was given or made up.
    """
    context = FlowRunContext.get()
    assert context and context.flow and context.flow_run
    run = context.flow_run
    with open_api() as api:
        if not (context.flow.flow_run_name or (run.deployment_id and not run.auto_scheduled)):
            api.client.set_flow_run_name(run.id, title)
        elif title not in run.tags:
            api.client.update_flow_run(run.id, tags=[*run.tags, title])


def cause_of(error: BaseException) -> str:
    return text.safe(describe_failure(error) if isinstance(error, httpx.HTTPError) else str(error))


def failure(error: Exception, so_far: Result) -> Result:
    """Return the result of a run that could not go on. Bad usage is raised, where there is a caller to mend it."""
    if isinstance(error, UsageError) and not deployment.id:
        announce(so_far.but(outcome="error", reason=cause_of(error)), None)
        raise error
    known = error if isinstance(error, DonewhenError) else DonewhenError("")
    rows = known.requirements or so_far.requirements
    return so_far.but(outcome=known.outcome, reason=cause_of(error), cause=known.cause, requirements=rows)


def final_state(result: Result, repo: str | None = None) -> State[Any]:
    announce(result, repo)
    return named_state(result)


def named_state(result: Result, name: str | None = None) -> State[Any]:
    name = name or state_name(result.outcome)
    message = result.reason
    if result.pending is not None:
        message += f" ({result.acknowledged} acknowledged, {result.pending} pending)"
    elif result.outcome in ("exhausted", "stalled"):
        message = f"{message.rstrip('.')}. To go on, {_GOING_ON.get(result.cause, 'run it again with `guidance`')}."
    if result.outcome in ("proved", "idle"):
        return Completed(name=name, message=message, data=result)
    return Failed(name=name, message=message, data=NotProved(result))


def _log_each_ending_once() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Filter out the second time that Prefect logs one of our Failed states, as if it were an exception."""
    if record.exc_info and isinstance(record.exc_info[1], NotProved):
        return False
    return getattr(record, "task_name", "") not in NAMES or "failed with state" not in str(record.msg)
