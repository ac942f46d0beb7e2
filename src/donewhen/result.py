"""What a flow returns and `--json` prints."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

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


class RequirementResult(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    status: Status
    required: bool
    owner: str
    evidence: str
    next_action: str


class Result(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = 1
    goal: str
    outcome: Outcome
    reason: str
    iteration: int = 0
    completed_steps: list[str] = []
    tokens: int | None = None
    cost_usd: float | None = None
    tree: str | None = None
    requirements: list[RequirementResult] = []
    acknowledged: int | None = Field(None, exclude_if=lambda value: value is None)
    pending: int | None = Field(None, exclude_if=lambda value: value is None)


class NotProved(Exception):
    """Raised by a flow that ends in any outcome but `proved` or `idle`."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.outcome}: {self.result.reason}"
