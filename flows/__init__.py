"""The Prefect flows, which are also the Python API.

Each returns a `donewhen.Result` if it ends `proved` or `idle`, and otherwise raises `donewhen.NotProved`, which
holds the result.
"""

from donewhen.flows.audit import completion_audit
from donewhen.flows.goal import drain_inbox, goal_loop
from donewhen.flows.workers import list_task

__all__ = ["completion_audit", "drain_inbox", "goal_loop", "list_task"]
