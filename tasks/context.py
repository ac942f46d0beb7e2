"""What the steps are told, which stays the same from one beat to the next. It can read state, and not write it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from donewhen.goal import task_goals
from donewhen.goal.lists import Task
from donewhen.goal.load import GoalFile
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.examination import Examination
from donewhen.proof.rows import Audit
from donewhen.result import TaskResult
from donewhen.state.inbox.base import Snapshot
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.state.prefect.claim import Claim
from donewhen.state.prefect.mailbox import Mailbox
from donewhen.state.reader import Reader
from donewhen.state.sites.base import Site
from donewhen.workspace.workspace import Workspace


@dataclass(frozen=True)
class InList:
    """What a task, or the last tree, is told of its list."""

    runner: str = ""
    """The name of the list's claim, which `stop` addresses. A task on another worker has to look it up."""
    examinations: Mapping[str, Examination] = field(default_factory=dict)
    """Those of the finished tasks, by their ids."""
    task: Task | None = None
    neighbours: Sequence[TaskResult] = ()
    notes: Sequence[tuple[str, str]] = ()
    """The titles of finished tasks, with what their agents said at the end."""
    may_end_red: bool = False
    when_all_holds: Callable[[Audit], Decision] | None = None
    """For the last tree, gives the list's decision in place of a plain proof."""


@dataclass(frozen=True)
class Context:
    file: GoalFile
    """The goal that is being run. For a task or a last tree, it is derived from the state's."""
    state: Reader
    workspace: Workspace
    claim: Claim
    mailbox: Mailbox
    snapshot: Snapshot | None = None
    in_list: InList = field(default_factory=InList)
    only_audits: bool = False
    """No agent is to start, as if a person had asked for a stop."""

    @property
    def site(self) -> Site:
        return self.state.site

    @property
    def task(self) -> Task | None:
        return self.in_list.task

    @property
    def baseline(self) -> Baseline:
        """The stored baseline, with a commit that git holds whatever an agent has done. The goal must be approved."""
        return self.state.baseline_in(self.workspace)

    def environment(self, cursor: Cursor) -> dict[str, str]:
        last = cursor.last_action
        env = self.state.environment(cursor.effort.iteration, last.run_id if last and last.run_id else "baseline")
        if self.snapshot:
            env |= {"DONEWHEN_SNAPSHOT": str(self.snapshot.path), "DONEWHEN_SNAPSHOT_ID": self.snapshot.id}
        if self.task:
            env["DONEWHEN_TASK"] = self.task.id
        return env

    def no_test(self, cursor: Cursor) -> str:
        """Return the agent's reason why no test can show its work, where the goal would demand a test or a change."""
        last = cursor.last_action
        return (last.no_test or "") if last and (self.task or task_goals.demands_a_test(self.file.goal)) else ""

    def read_mail(self) -> tuple[dict[str, str], bool]:
        """Return the guidance that `tell` has sent, by name, and whether a person has asked for a stop."""
        runner = self.in_list.runner or self.claim.name
        if self.task and not self.in_list.runner and (claim := self.state.top.live_claim()):
            runner = claim.name
        guidance, must_stop = self.mailbox.read(runner, self.state.cursor.requests.heard, self.state.task_key)
        return guidance, must_stop or self.only_audits
