"""donewhen ends an agent's loop only on proof. The flows are in `donewhen.flows`."""

from donewhen.goal.model import Goal
from donewhen.result import NotProved, Result

__all__ = ["Goal", "NotProved", "Result"]
