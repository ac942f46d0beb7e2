"""A goal with the places that it stands for."""

from dataclasses import dataclass
from pathlib import Path

from donewhen.goal.model import Goal
from donewhen.system import files

STATE_KEY = "state-key"
"""A file among the reports that names the goal's state, so that a copy of the workspace can be told from a new one."""


@dataclass(frozen=True)
class GoalFile:
    goal: Goal
    path: Path
    root: Path
    """The workspace."""
    users_folder: Path | None = None
    """The top of the user's own repository, if the work happens in a checkout elsewhere."""
    users_path: Path | None = None
    """The user's own goal file, in that case."""
    task_name: str = ""
    """For a task of a list, the name of its folder among the list's reports."""
    lists_root: Path | None = None
    """For a task that has a checkout of its own, the workspace of its list."""

    @property
    def name(self) -> str:
        """Its path from the workspace, or in full if it lies outside."""
        return files.relative(self.path, self.root) or str(self.path)

    @property
    def reports(self) -> Path:
        """The folder that holds the goal's reports and logs."""
        folder = (self.lists_root or self.root) / ".donewhen" / self.goal.id
        return folder / "tasks" / self.task_name if self.task_name else folder

    @property
    def outside(self) -> list[str]:
        """Globs for what lies in the workspace but is no part of its tree."""
        paths = [check.output for check in self.goal.all_checks]
        if inbox := self.goal.inbox:
            paths += [inbox.path, inbox.archive_folder, inbox.set_aside]
        return [inside for path in paths if path and (inside := files.relative(Path(path), self.root))]


def load(path: Path, folder: Path | None = None) -> GoalFile:
    """Read a goal file. `folder` is what `workspace` is relative to, if not the file's own."""
    goal = Goal.load(path, folder)
    return GoalFile(goal, path.parent.resolve() / path.name, ((folder or path.parent) / goal.workspace).resolve())
