"""Reads the task lists that people already have, and ticks their tasks. docs/task-formats.md describes the formats."""

from donewhen.goal.lists.files import parse, read, with_ticks
from donewhen.goal.lists.model import Task, TaskList
from donewhen.goal.lists.order import in_running_order, most_at_once

__all__ = ["Task", "TaskList", "in_running_order", "most_at_once", "parse", "read", "with_ticks"]
