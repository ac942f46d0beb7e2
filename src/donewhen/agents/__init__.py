"""The agents that a goal can name: a preset, or any command."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import SerializeAsAny

from donewhen.agents.base import Agent
from donewhen.agents.custom import Custom
from donewhen.agents.presets import PRESETS
from donewhen.options import one_of, suggestion


def _agent(data: Any) -> Agent:
    if isinstance(data, Agent):
        return data
    data = {"use": data} if isinstance(data, str) else data
    if not isinstance(data, dict) or "use" not in data:
        return Custom.model_validate(data)
    if (use := str(data["use"])) not in PRESETS:
        raise ValueError(f"`{use}` is not a preset. {suggestion(use, PRESETS)} For a command, write `{{run: ...}}`")
    return PRESETS[use].model_validate(data)


if TYPE_CHECKING:
    AnyAgent = Agent
else:
    AnyAgent = Annotated[Agent, one_of(_agent, [*PRESETS.values(), Custom]), SerializeAsAny()]

__all__ = ["PRESETS", "Agent", "AnyAgent", "Custom"]
