"""What stays the same from one beat to the next."""

from dataclasses import dataclass

from donewhen.goal import task_goals
from donewhen.goal.lists import Task
from donewhen.goal.load import GoalFile
from donewhen.proof.baseline.baseline import Baseline
from donewhen.state.inbox.base import Snapshot
from donewhen.state.loop.cursor import Cursor
from donewhen.state.prefect.store import Store
from donewhen.state.sites.base import Site
from donewhen.workspace.workspace import Workspace


@dataclass(frozen=True)
class Context:
    file: GoalFile
    """The goal that is being run. For a task of a list it is derived from the store's."""
    store: Store
    workspace: Workspace
    snapshot: Snapshot | None = None
    task: Task | None = None

    @property
    def site(self) -> Site:
        return self.store.site

    def environment(self, cursor: Cursor) -> dict[str, str]:
        last = cursor.effort.pending or cursor.effort.action
        env = self.store.environment(cursor.effort.iteration, last.run_id if last and last.run_id else "baseline")
        if self.snapshot:
            env |= {"DONEWHEN_SNAPSHOT": str(self.snapshot.path), "DONEWHEN_SNAPSHOT_ID": self.snapshot.id}
        if self.task:
            env["DONEWHEN_TASK"] = self.task.id
        return env

    def no_test(self, cursor: Cursor) -> str:
        """Return the agent's reason why no test can show the task at hand, where its goal demands one."""
        last = cursor.effort.pending or cursor.effort.action
        if last and last.no_test and self.task and task_goals.demands_a_test(self.file.goal):
            return last.no_test
        return ""

    @property
    def baseline(self) -> Baseline:
        """The stored baseline, with a commit that git holds whatever an agent has done. The goal must be approved."""
        return self.store.baseline_in(self.workspace)
