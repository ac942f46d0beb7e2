"""What every flow begins and ends with."""

import contextlib
import logging
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import httpx
from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from donewhen.errors import DonewhenError, UsageError
from donewhen.result import NotProved, Result
from donewhen.state.prefect.api import open_api
from donewhen.state.prefect.embedded import describe_failure
from donewhen.state.prefect.store import Store, store_of
from donewhen.state.sites import open_site
from donewhen.system import text
from donewhen.system.observer import observer
from donewhen.tasks.publish import announce, title_of

FAULTS = (DonewhenError, OSError, httpx.HTTPError)
"""The errors that come from the user, the machine or the server, and not from a bug in donewhen."""

_UI_ADJECTIVES = (
    "Awesome Ergonomic Fantastic Generic Gorgeous Handcrafted Handmade Incredible Intelligent Licensed Practical "
    "Refined Rustic Sleek Small Tasty Unbranded"
)
_GOING_ON = {
    "runs": "run it again with a higher total of `runs`",
    "tokens": "run it again with a higher total of `tokens`",
    **dict.fromkeys(("time", "cost"), "raise the limit in the goal file, and run it again with `amend`"),
}


@contextlib.contextmanager
def opened(goal: str, repo: str = "", ref: str = "") -> Iterator[Store]:
    """Open the goal's site and its state, and name the flow run for it."""
    observer().began(flow_run.id)
    with contextlib.ExitStack() as stack:
        name = text.printable(Path(goal).stem) or "goal"  # for a goal that cannot be opened
        try:
            store = stack.enter_context(store_of(stack.enter_context(open_site(goal, repo, ref))))
            name = title_of(store)
        finally:
            if is_made_up(flow_run.name):
                with open_api() as api:
                    api.client.set_flow_run_name(flow_run.id, name)
        yield store


def is_made_up(name: str) -> bool:
    """Return whether Prefect made the name up: `brave-otter` on the server, or `Generic-Hare` in the UI's form."""
    first, _, animal = name.partition("-")
    if first in _UI_ADJECTIVES.split():
        return animal.isalpha() and animal.istitle() and len(animal) <= 6
    lists = [each for each in resources.files("coolname.data").iterdir() if each.name.endswith(".txt")]
    return {first, animal} <= {word for each in lists for word in each.read_text("utf-8").split()}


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


def named_state(result: Result) -> State[Any]:
    name = result.outcome.title().replace("-", "")
    message = result.reason
    if result.pending is not None:
        message += f" ({result.acknowledged} acknowledged, {result.pending} pending)"
    elif result.outcome in ("exhausted", "stalled"):
        message = f"{message.rstrip('.')}. To go on, {_GOING_ON.get(result.cause, 'run it again with `guidance`')}."
    if result.outcome in ("proved", "idle"):
        return Completed(name=name, message=message, data=result)
    return Failed(name=name, message=message, data=NotProved(result))


def _is_news(record: logging.LogRecord) -> bool:
    """Filter out the traceback with which Prefect logs the Failed state of a deployed run a second time."""
    return not (record.exc_info and isinstance(record.exc_info[1], NotProved))


for _logger in ("prefect.flow_runs", "prefect.engine"):
    logging.getLogger(_logger).addFilter(_is_news)
