"""What every flow begins and ends with."""

import contextlib
import logging
from collections.abc import Iterator
from importlib import resources
from typing import Any

import httpx
from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from donewhen.errors import DonewhenError, UsageError
from donewhen.goal.load import GoalFile
from donewhen.report.observer import observer
from donewhen.result import NotProved, Result
from donewhen.sites import open_site
from donewhen.state.prefect.embedded import describe_failure
from donewhen.state.prefect.store import Store, store_of
from donewhen.system import text
from donewhen.tasks.publish import announce

FAULTS = (DonewhenError, OSError, httpx.HTTPError)
"""What can go wrong through no fault of donewhen's own."""

_GOING_ON = {
    "runs": "run it again with a higher total of `runs`",
    "tokens": "run it again with a higher total of `tokens`",
    **dict.fromkeys(("time", "cost"), "raise the limit in the goal file, and run it again with `amend`"),
}


@contextlib.contextmanager
def opened(goal: str, repo: str = "", ref: str = "") -> Iterator[Store]:
    """Open the goal's site and its state, and name the flow run for it."""
    observer().began(flow_run.id)
    with open_site(goal, repo, ref) as site, store_of(site) as store:
        if _is_made_up(flow_run.name):
            store.api.client.set_flow_run_name(flow_run.id, _run_name(site.file, repo))
        yield store


def _is_made_up(name: str) -> bool:
    """Whether it is one of Prefect's own: `brave-otter` from the server, or `Generic-Hare` from the UI's form."""
    lists = [each for each in resources.files("coolname.data").iterdir() if each.name.endswith(".txt")]
    known = {word for each in lists for word in each.read_text("utf-8").split()}
    first, _, animal = name.partition("-")
    return animal.lower() in known and (first in known or (first.isalpha() and name.istitle()))


def _run_name(file: GoalFile, repo: str | None) -> str:
    if repo:
        return f"{file.goal.id} · {text.without_credentials(repo).rstrip('/').rpartition('/')[2]}"
    return f"{file.goal.id} · {text.printable(file.root.name)}" if file.goal.id == file.path.stem else file.goal.id


def cause_of(error: BaseException) -> str:
    return text.safe(describe_failure(error) if isinstance(error, httpx.HTTPError) else str(error))


def failure(error: Exception, so_far: Result) -> Result:
    """The result of a run that could not go on. Bad usage is the caller's to mend, so it is raised."""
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
    """Prefect logs the Failed state of a deployed run a second time, with a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], NotProved))


for _logger in ("prefect.flow_runs", "prefect.engine"):
    logging.getLogger(_logger).addFilter(_is_news)
