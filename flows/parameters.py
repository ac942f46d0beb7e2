"""The flows' parameters, as the UI's form shows them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _shown(title: str, help: str) -> Any:
    return Field(description=help, json_schema_extra={"title": title})  # Prefect overwrites a plain `title`


GoalPath = Annotated[
    str,
    BeforeValidator(str),  # Python callers may pass a Path
    _shown("Goal file", "Its path on the worker. With a repository, a relative path is inside it."),
]
Approve = Annotated[bool, _shown("Approve", "Approve a new goal now. Otherwise the run shows its contract and waits.")]
Amend = Annotated[bool, _shown("Amend", "Approve the goal file and the protected paths as they now stand.")]
Guidance = Annotated[str | None, _shown("Guidance", "Advice for the agent. It lifts a stop, and buys one more beat.")]
Runs = Annotated[int | None, Field(gt=0), _shown("Runs", "A new total of runs. It lifts a stop.")]
Tokens = Annotated[int | None, Field(gt=0), _shown("Tokens", "A new total of tokens. It lifts a stop.")]
Repo = Annotated[
    str | None, _shown("Repository", "A git URL to clone, which DONEWHEN_ALLOWED_REPOS on the worker must match.")
]
Ref = Annotated[str | None, _shown("Ref", "The repository's branch, tag or commit, if not its default branch.")]
Base = Annotated[str | None, _shown("Base", "A revision, such as main. The merge base with it is the baseline.")]
