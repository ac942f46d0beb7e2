"""What every flow begins and ends with."""

import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
from prefect import State
from prefect.runtime import flow_run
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
    """Open the goal's site and its state, and name the flow run for it."""
    observer().began(flow_run.id)
    _log_each_ending_once()
    with contextlib.ExitStack() as stack:
        name = text.printable(Path(goal).stem) or "goal"  # for a goal that cannot be opened
        try:
            store = stack.enter_context(store_of(stack.enter_context(open_site(goal, repo, ref))))
            name = title_of(store)
        finally:
            if not _is_named_by_a_person():
                with open_api() as api:
                    api.client.set_flow_run_name(flow_run.id, name)
        yield store


def _is_named_by_a_person() -> bool:
    """Tell whether the flow run was given a name. Those that Prefect makes up are two words with a dash between."""
    return not re.fullmatch(r"[^\W\d_]+-[^\W\d_]+", flow_run.name or "a-b")


def cause_of(error: BaseException) -> str:
    return text.safe(describe_failure(error) if isinstance(error, httpx.HTTPError) else str(error))


def failure(error: Exception, so_far: Result) -> Result:
    """Return the result of a run that could not go on. Bad usage is the caller's to mend, so it is raised."""
    if isinstance(error, UsageError):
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
