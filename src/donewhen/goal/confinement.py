"""Builds the sandboxes in which a goal's checks and agents run."""

from collections.abc import Mapping

from donewhen.agents import Agent
from donewhen.goal.load import GoalFile
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox
from donewhen.workspace.workspace import Workspace


def for_checks(file: GoalFile, workspace: Workspace, env: Mapping[str, str]) -> Place:
    """Return the workspace as the place for the goal's checks and its `setup`."""
    return Place(workspace.root, env, Sandbox())


def for_agent(file: GoalFile, place: Place, agent: Agent) -> Place:
    """Turn a place for checks, in the workspace or in a copy, into one for this agent."""
    return place
