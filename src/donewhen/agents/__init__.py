"""The agents. A new preset is one module, and one line in `PRESETS`."""

from donewhen.agents.base import Agent
from donewhen.agents.claude import Claude
from donewhen.agents.codex import Codex
from donewhen.agents.custom import Custom
from donewhen.agents.gemini import Gemini

PRESETS: dict[str, type[Agent]] = {"codex": Codex, "claude": Claude, "gemini": Gemini}

__all__ = ["PRESETS", "Agent", "Custom"]
