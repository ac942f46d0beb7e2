"""What the flows ask of a site. The defaults suit work that stays where it is done."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.goal.load import GoalFile
from donewhen.proof.baseline.baseline import Acceptance
from donewhen.result import Result
from donewhen.system import process
from donewhen.workspace.workspace import Workspace


@dataclass(frozen=True)
class Work:
    """What an audit found in the workspace, ready to be committed."""

    tree: str
    message: str
    ignored_files: tuple[str, ...] = ()
    """The ignored files that an agent created and a check names. The proof rests on them, so they ship."""
    follows_on: bool = False
    """It is one task of a list, and its commit follows those of the earlier tasks."""


@dataclass(frozen=True)
class Subject:
    """What a report-only audit judges."""

    file: GoalFile
    workspace: Workspace
    env: Mapping[str, str]
    name: str = ""
    """What to call it, where there was a choice."""
    base: str | None = None
    """The commit that stands in for the goal's own baseline."""
    accepted: Mapping[str, Acceptance] = field(default_factory=dict)


class Site:
    lasts = True
    """Whether the workspace outlasts the run."""
    is_users_folder = False
    made_at = ""
    """For a task's own site, the commit that it began with."""
    repo = ""
    """The URL that the goal's state belongs to. Without one it belongs to the workspace."""

    def __init__(self, file: GoalFile) -> None:
        self.file = file
        """The goal, with the paths that it has at this site."""

    def environment(self) -> dict[str, str]:
        return process.inherited_environment()

    def set_rules(self, workspace: Workspace) -> None:
        """Tell a workspace that has just been opened which files are the work's, and which must never ship."""

    def arrive(self, workspace: Workspace, refs: str, approved: str | None) -> str | None:
        """Make ready for a run, once the goal is claimed. `approved` is the meaning of the goal that has state.

        A site that starts afresh for each run returns the commit from which it goes on.
        """
        return None

    def take_users_edits(self) -> None:
        """Bring the user's edits of the goal file and the list here. Only the runner that holds the goal may."""

    def fetch(self, refs: str) -> None:
        """Get the commits that an earlier run has kept under `refs`."""

    def set_up(self, workspace: Workspace) -> None:
        """Build the project's environment, if the site has none of its own."""

    def keep(self, refs: Mapping[str, str], tip: str | None = None) -> None:
        """Make these refs outlast the run. `tip` is the commit that the work has come to."""

    def ship(self, workspace: Workspace, work: Work, tip: str | None) -> str | None:
        """Hand proved work over. Returns the commit that the work has come to."""
        return tip

    def shelve(self, workspace: Workspace, work: Work) -> None:
        """Leave unproved work where the user can look at it."""

    def keep_on_a_branch(self, workspace: Workspace, commit: str, name: str) -> None:
        """Give a commit of the workspace's a branch in the user's repository."""
        workspace.set_refs({f"refs/heads/{name}": commit})

    def as_the_list_has(self, workspace: Workspace, before: str, tree: str) -> str:
        """Return a task's tree as it would be, had the task worked in its list's own workspace."""
        return tree

    def tree_of_the_work(self, workspace: Workspace) -> str:
        """Return the tree that a person would now get from the goal."""
        return workspace.survey().whole

    def status(self, workspace: Workspace, stored: Result) -> Result:
        """Return the stored result, unless it says proved of a tree that is no longer there."""
        if stored.outcome == "proved" and workspace.survey().id != stored.tree:
            return no_longer(stored, "the tree has changed since it was proved")
        return stored

    @contextlib.contextmanager
    def subject(self, workspace: Workspace, outcome: str) -> Iterator[Subject]:
        """Choose what `audit` judges, given the outcome that is stored."""
        yield Subject(self.file, workspace, self.environment())

    def last_lines(self, result: Result, land: str, report: Path) -> list[str]:
        """Say where the work is. `land` is the command that lands it."""
        return []


def no_longer(proved: Result, why: str) -> Result:
    """Take a proof back. The rows go too, since they speak of another tree."""
    return proved.but(outcome="unproved", reason=why, cause="audit", requirements=[], completed_steps=[], changes=[])
