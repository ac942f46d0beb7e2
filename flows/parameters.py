"""The flows' parameters, as the UI's form shows them."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

GoalPath = Annotated[
    str | Path,
    Field(title="Goal file", description="Its path on the worker. With a repository, a relative path is inside it."),
]
Approve = Annotated[
    bool, Field(title="Approve", description="Approve a new goal now. Otherwise the run shows its contract and waits.")
]
Amend = Annotated[
    bool, Field(title="Amend", description="Approve the goal file and the protected paths as they now stand.")
]
Guidance = Annotated[
    str | None, Field(title="Guidance", description="Advice for the agent. It lifts a stop, and buys one more beat.")
]
Runs = Annotated[int | None, Field(title="Runs", description="A new total of runs. It lifts a stop.", gt=0)]
Tokens = Annotated[int | None, Field(title="Tokens", description="A new total of tokens. It lifts a stop.", gt=0)]
Repo = Annotated[
    str | None,
    Field(title="Repository", description="A git URL to clone. The worker's DONEWHEN_ALLOWED_REPOS must match it."),
]
Ref = Annotated[
    str | None, Field(title="Ref", description="The repository's branch, tag or commit, if not its default branch.")
]
Base = Annotated[
    str | None,
    Field(title="Base", description="A revision, such as main. The merge base with it is the baseline."),
]
