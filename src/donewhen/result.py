"""What a flow returns and `--json` prints."""

from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from donewhen.value import Value

Status = Literal["proved", "weak", "missing", "contradicted"]
Outcome = Literal[
    "proved",
    "unproved",
    "exhausted",
    "stalled",
    "escalated",
    "unfalsifiable",
    "needs-approval",
    "busy",
    "idle",
    "interrupted",
    "error",
    "new",
    "running",
]
Basis = Literal["examined", "checked", "reviewed", "signed", "tested", "unbroken"]
"""What shows that a proved objective is met."""
Cause = Literal[
    "",
    "runs",
    "tokens",
    "time",
    "cost",
    "signoff",
    "mend",
    "tool",
    "approve",
    "amend",
    "inherited",
    "accept",
    "audit",
    "landed",
    "unsigned",
    "dispute",
    "examiner",
    "red",
    "agent",
    "merge",
]
"""What lies behind an outcome, where that decides how to go on."""


class RequirementResult(Value):
    id: str
    status: Status
    required: bool
    owner: str
    evidence: str
    next_action: str


ChangeKind = Literal[
    "added", "edited", "moved", "expectation", "weakened", "removed", "settings", "suspect", "protected", "discarded"
]


class Change(Value):
    """A difference from the baseline's tests."""

    path: str
    kind: ChangeKind
    tests: list[str] = []
    needs_person: bool = False
    note: str = ""


TaskStatus = Literal["proved", "ticked", "unsigned", "stopped", "open"]


class Disputed(Value):
    """A failing test of the examiner's that the agent calls unfair, and that the examiner has kept."""

    test: str
    failure: str
    agent: str
    examiner: str


class TaskResult(Value):
    id: str
    title: str
    status: TaskStatus
    basis: Basis | None = None
    reason: str = ""
    """Why it has stopped, why no test can show it, or what it waits for."""
    cause: Cause = Field("", exclude=True)
    to_accept: list[str] = Field([], exclude=True)
    disputed: list[Disputed] = Field([], exclude=True)
    to_sign: list[str] = Field([], exclude=True)
    beats: int = 0
    tokens: int | None = None


class Result(Value):
    format: int = 1
    goal: str
    outcome: Outcome
    reason: str
    basis: Basis | None = None
    iteration: int = 0
    completed_steps: list[str] = []
    tokens: int | None = None
    cost_usd: float | None = None
    tree: str | None = None
    requirements: list[RequirementResult] = []
    changes: list[Change] = []
    sandbox: str | None = None
    """The kind that confines the goal's agents and checks on this machine."""
    disputed: list[Disputed] = []
    """Left out of the JSON while it is empty."""
    tasks: list[TaskResult] = []
    """Empty, and left out of the JSON, unless the goal has a task list."""
    acknowledged: int | None = None
    """None unless the goal has an inbox."""
    pending: int | None = None
    cause: Cause = Field("", exclude=True)
    patch: str = Field("", exclude=True)
    """Of the changes that need a person."""
    to_sign: list[str] = Field([], exclude=True)
    """The requirements that wait for a signature."""
    task: str = ""
    """In a list that has stopped, the task that `requirements`, `changes` and `disputed` are about."""

    @property
    def to_accept(self) -> list[str]:
        return [change.path for change in self.changes if change.needs_person]

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    @model_serializer(mode="wrap")
    def _only_what_applies(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        left_out = ["acknowledged", "pending"] if self.acknowledged is None else []
        left_out += [name for name in ("tasks", "disputed", "task") if not getattr(self, name)]
        return {name: value for name, value in dump(self).items() if name not in left_out}


class NotProved(Exception):
    """Raised by a flow that ends in any outcome but `proved` or `idle`."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.outcome}: {self.result.reason}"
