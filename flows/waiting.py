"""Suspends a deployed run on a form, and reads the answer when the run is woken.

A suspended run holds no worker and no claim, and starts from the top when it is woken. So the question is stored beside
the form. Prefect keeps both it and the answer with the run, where a retry finds them too.
"""

import itertools
import uuid
from dataclasses import dataclass
from typing import Any

from prefect import State, get_client
from prefect.client.schemas import SetStateStatus
from prefect.exceptions import Pause
from prefect.input import RunInput, create_flow_run_input, keyset_from_paused_state, read_flow_run_input
from prefect.runtime import flow_run
from prefect.states import Suspended
from pydantic import ConfigDict

from donewhen.flows.events import announce
from donewhen.report.forms import Form, Question
from donewhen.result import Result
from donewhen.system import text
from donewhen.tasks.step import say


@dataclass(frozen=True)
class Answer:
    fields: dict[str, Any]
    question: Question | None
    """None if the form was made by a version that stored its questions in another way."""
    is_new: bool
    """It has woken this start of the run, which is no retry."""


def suspend(form: Form, result: Result, repo: str) -> None:
    """Leave the form for a person, and end this process by raising `Pause`. Returns if the run may not be suspended.

    It sets the state itself, since `suspend_flow_run` cannot give it a message.
    """

    class Fields(RunInput):
        model_config = ConfigDict(json_schema_extra=form.schema)

    key = uuid.uuid4().hex
    waits_for = text.one_line(form.waits_for, 600).rstrip(".")
    message = f"Waiting for {waits_for}. To answer, choose Resume in this run's menu (⋮)."
    state: State[Any] = Suspended(message=message, pause_key=key)
    keys = keyset_from_paused_state(state)
    state.state_details.run_input_keyset = {str(part): name for part, name in keys.items()}
    create_flow_run_input(f"{key}-asked", form.question.dump())
    say(message)
    with get_client(sync_client=True) as client:
        reply = client.set_flow_run_state(flow_run.id, state)
    if reply.status == SetStateStatus.ACCEPT:
        Fields.with_initial_data(form.description).save(keys)  # only now, since the server clears these keys
        announce(result, repo, "waiting")
        raise Pause(state=reply.state)


def answer() -> Answer | None:
    """Return the answer to this run's last form, if it has had one."""
    with get_client(sync_client=True) as client:
        states = sorted(client.read_flow_run_states(flow_run.id), key=lambda state: state.timestamp)
    for following, form in itertools.pairwise(reversed(states)):
        if form.is_paused() and (keys := form.state_details.run_input_keyset):
            if following.name != "Resuming":  # it was cancelled or retried in place of an answer
                return None
            question = read_flow_run_input(f"{form.state_details.pause_key}-asked")
            fields: Any = read_flow_run_input(keys["response"])
            return Answer(
                fields=fields or {},
                question=Question.read(question) if question else None,
                is_new=not any(state.is_final() for state in states if state.timestamp > form.timestamp),
            )
    return None
