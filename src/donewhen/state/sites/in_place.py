"""The goal works in the user's own folder. So does a `--branch` goal, once it has landed."""

import contextlib
from collections.abc import Iterator

from donewhen.result import Result
from donewhen.state.sites import checkout
from donewhen.state.sites.base import Site, Subject, no_longer
from donewhen.workspace.workspace import Workspace


class InPlace(Site):
    is_users_folder = True

    def status(self, workspace: Workspace, stored: Result) -> Result:
        landed = checkout.landed(self.file)
        if stored.outcome != "new" or not landed:
            return super().status(workspace, stored)
        said = f"it has landed as {landed.commit[:10]}"
        if holds_only(workspace, landed.commit, self.file.name):
            return stored.but(outcome="proved", reason=said, tree=workspace.survey().id)
        return no_longer(stored, f"{said}, and this folder differs from that commit").but(cause="landed")

    @contextlib.contextmanager
    def subject(self, workspace: Workspace, outcome: str) -> Iterator[Subject]:
        landed = checkout.landed(self.file) if outcome == "new" else None
        if landed:
            name = "your folder, where the goal has landed"
            yield Subject(self.file, workspace, self.environment(), name, landed.before, landed.accepted)
        else:
            yield Subject(self.file, workspace, self.environment())


def holds_only(workspace: Workspace, commit: str, goal_file: str) -> bool:
    """Tell whether the workspace is just what the commit holds, but for the goal file."""
    return workspace.has(commit) and workspace.diff(commit, workspace.survey().whole).keys() <= {goal_file}
