"""Suspends a deployed run on a form, and reads the answer when the run is woken.

A suspended run holds no worker and no claim, and starts from the top when it is woken. So the question is stored beside
the form, and the answer can be understood before anything runs.
"""

import functools
import uuid
from typing import Any
from unittest import mock

from prefect import flow_runs, get_client
from prefect.exceptions import Pause
from prefect.input import RunInput, create_flow_run_input, read_flow_run_input
from prefect.runtime import flow_run
from prefect.states import Suspended
from pydantic import ConfigDict

from donewhen.flows.events import announce
from donewhen.flows.forms import Form, Question
from donewhen.result import Result
from donewhen.system import text
from donewhen.tasks.request import Request
from donewhen.tasks.step import say


def suspend(form: Form, repo: str) -> None:
    """End this process by raising Prefect's `Pause`, and leave the form for a person."""

    class Answer(RunInput):
        model_config = ConfigDict(json_schema_extra=form.schema)

    key = uuid.uuid4().hex
    create_flow_run_input(f"{key}-question", form.question.dump())
    waits_for = text.one_line(form.waits_for, 600).rstrip(".")
    message = f"Waiting for {waits_for}. To answer, choose Resume in this run's menu (⋮)."
    try:
        # Prefect takes no message here, and setting the state again could undo a quick answer.
        with mock.patch.object(flow_runs, "Suspended", functools.partial(Suspended, message=message)):
            flow_runs.suspend_flow_run(wait_for_input=Answer.with_initial_data(form.description), key=key)
    except Pause:
        say(message)
        announce(form.question.result, repo, "waiting")
        raise


def answer() -> Request | Result | None:
    """Return what the answer that woke this run asks for, or the result that it ends the run with.

    An answer counts for one start only, so a run that is retried has none.
    """
    with get_client(sync_client=True) as client:
        states = sorted(client.read_flow_run_states(flow_run.id), key=lambda state: state.timestamp)
    earlier = [state for state in states if not (state.is_scheduled() or state.is_pending())][:-1]
    if not earlier or not (keys := earlier[-1].state_details.run_input_keyset):
        return None
    question = read_flow_run_input(f"{earlier[-1].state_details.pause_key}-question")
    response: Any = read_flow_run_input(keys["response"])
    return Question.read(question).answered(response or {}) if question else None
