"""donewhen ends an agent's loop only on proof. The flows are in `donewhen.flows`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from donewhen.goal.model import Goal
    from donewhen.result import NotProved, Result

__all__ = ["Goal", "NotProved", "Result"]


def __getattr__(name: str) -> object:
    """Import a public name late, so that the command can catch Ctrl-C from its first moment."""
    if name not in __all__:
        raise AttributeError(f"module 'donewhen' has no attribute {name!r}")
    return getattr(importlib.import_module("donewhen.goal.model" if name == "Goal" else "donewhen.result"), name)
