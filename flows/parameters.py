"""The flows' parameters, as the UI's form shows them."""

import os
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from donewhen.options import MOST_JOBS


def _shown(title: str, help: str) -> Any:
    return Field(description=help, json_schema_extra={"title": title})  # Prefect overwrites a plain `title`


def _path(given: object) -> str:
    """Return the path as text, without the spaces that pasting may have brought along."""
    return str(given) if os.path.isfile(str(given)) else str(given).strip()


# None is accepted, but kept out of the types: the form would show each as a choice between `str` and `None`.
_Text = Annotated[str, BeforeValidator(lambda value: value or "")]
_Total = Annotated[int, Field(ge=0), BeforeValidator(lambda value: value or 0)]

GoalPath = Annotated[
    str,
    BeforeValidator(_path),
    _shown("Goal file", "Its path on the worker. With a repository, a relative path is inside it."),
]
Approve = Annotated[bool, _shown("Approve", "Approve a new goal now. Otherwise the run shows its contract and waits.")]
Amend = Annotated[bool, _shown("Amend", "Approve the goal file and the protected paths as they now stand.")]
Guidance = Annotated[_Text, _shown("Guidance", "Advice for the agent. It lifts a stop, within the limits.")]
Runs = Annotated[_Total, _shown("Runs", "A new total of runs, which lifts a stop. 0 keeps the limit.")]
Tokens = Annotated[_Total, _shown("Tokens", "A new total of tokens, which lifts a stop. 0 keeps the limit.")]
Repo = Annotated[
    _Text, _shown("Repository", "A git URL to clone, which DONEWHEN_ALLOWED_REPOS on the worker must match.")
]
Ref = Annotated[_Text, _shown("Ref", "The repository's branch, tag or commit, if not its default branch.")]
Base = Annotated[_Text, _shown("Base", "A revision, such as main. The merge base with it is the baseline.")]
Resume = Annotated[bool, _shown("Resume", "Lift a stop, even with no guidance and no new budget.")]
Task = Annotated[_Text, _shown("Task", "In a list, the id of the one task whose stop is to be lifted.")]
Jobs = Annotated[
    int,
    Field(ge=1, le=MOST_JOBS),
    _shown("Jobs", "How many tasks of a list may run at once. More than one needs a repository."),
]
