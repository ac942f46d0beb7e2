"""A goal's durable state. Fields are only ever added, with defaults; anything else needs a new `FORMAT`."""

from typing import Self

from donewhen.agents.base import Usage
from donewhen.goal.model import Limits
from donewhen.inbox.position import Position
from donewhen.result import Outcome, RequirementResult, Result
from donewhen.value import Value

FORMAT = 1
STOPS = ("exhausted", "stalled", "escalated")


class Action(Value):
    """What one agent did in one beat."""

    run_id: str
    agent: str
    rung: int
    failure: str | None = "it was cut short"
    """None if it ended by itself with exit 0, and shook hands where it had to."""
    remedy: str = "Finish the work, check what the last action left half done, and end normally."
    blocked: str | None = None
    message: str = ""
    usage: Usage = Usage()
    seconds: float = 0
    spends_a_run: bool = True


class Streaks(Value):
    stalled: int = 0
    """Beats in a row that brought no new evidence."""
    failure: str = ""
    rungs: list[int] = []
    """Who acted in the beats in a row that ended in `failure`."""
    rows: dict[str, tuple[str, int]] = {}
    """Each row's result, and how many audits in a row have given it."""


class Cursor(Value):
    format: int = FORMAT
    goal: str
    contract: str
    """The meaning of the goal file that was approved."""
    limits: Limits
    """As the goal file stated them."""
    raised: dict[str, int] = {}
    """Limits that `resume` has set since."""
    home: str = ""
    """The folder on the runner's machine that holds what is too large for Prefect."""

    outcome: Outcome = "running"
    reason: str = ""
    stopped_on: str = ""
    """The tree on which a person was asked for help."""
    lifts: int = 0
    flow_runs: list[str] = []
    """The last flow runs whose orders were carried out, so that a retry does not repeat them."""

    iteration: int = 0
    earlier_beats: int = 0
    """Those of earlier drains."""
    usage: Usage = Usage()
    seconds: float = 0
    rung: int = 0
    pending: Action | None = None
    """An action that has started, and has not been audited."""
    action: Action | None = None
    had_clean_action: bool = False
    blocked: str | None = None
    guidance: list[str] = []
    guided: bool = False
    """There is guidance that no beat has seen."""
    tried: list[str] = []

    seen: list[str] = []
    streaks: Streaks = Streaks()
    failures: dict[str, tuple[str, str]] = {}
    """For each check that has failed: the tree where it last did (blank once it has passed), and how."""
    drift: dict[str, str | None] = {}
    tree: str | None = None
    commit: str | None = None
    requirements: list[RequirementResult] = []
    completed_steps: list[str] = []
    inbox: Position = Position()

    @property
    def budget(self) -> Limits:
        return self.limits.model_copy(update=self.raised)

    @property
    def beat_number(self) -> int:
        """Counts on across drains, so that no beat's logs or commit replace another's."""
        return self.earlier_beats + self.iteration

    def result(self) -> Result:
        usage = self.usage + self.pending.usage if self.pending else self.usage
        return Result(
            goal=self.goal,
            outcome=self.outcome,
            reason=self.reason,
            iteration=self.iteration,
            completed_steps=self.completed_steps,
            tokens=usage.tokens,
            cost_usd=usage.cost_usd,
            tree=self.tree,
            requirements=self.requirements,
        )

    def lifted(self) -> Self:
        """With no stop, and the stall count cleared."""
        streaks = Streaks(rows=self.streaks.rows)
        return self.but(outcome="running", reason="", blocked=None, streaks=streaks, lifts=self.lifts + 1)

    def resumed(self, guidance: str | None, runs: int | None, tokens: int | None) -> Self:
        raised = {name: total for name, total in (("runs", runs), ("tokens", tokens)) if total}
        cursor = self.lifted().but(raised=self.raised | raised, inbox=self.inbox.forgiven())
        return cursor.but(guidance=[*self.guidance[-4:], guidance], guided=True) if guidance else cursor

    def for_next_drain(self) -> "Cursor":
        """Each drain has a budget and a history of its own."""
        kept = ("goal", "contract", "limits", "raised", "home", "lifts", "flow_runs", "guidance", "guided", "drift")
        return Cursor(
            **{name: getattr(self, name) for name in (*kept, "commit", "inbox")},
            earlier_beats=self.beat_number,
            failures=dict.fromkeys(self.failures, ("", "")),
        )
