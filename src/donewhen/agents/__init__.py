"""The agents. A new preset is one module, and one line in `PRESETS`."""

from donewhen.agents.base import Agent
from donewhen.agents.custom import Custom

PRESETS: dict[str, type[Agent]] = {}

__all__ = ["PRESETS", "Agent", "Custom"]
