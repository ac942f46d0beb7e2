"""The arguments that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, Token
from pydantic import TypeAdapter

from donewhen import options


def _count(_: type, tokens: Sequence[Token]) -> int:
    try:
        return int(TypeAdapter(options.Count).validate_python(tokens[0].value))
    except ValueError:
        raise ValueError("Write a count above 0, such as 40 or 500k.") from None


GOAL = Path("goal.yaml")
GoalPath = Annotated[Path, Parameter(help="The goal file; goal.yaml by default.")]
Json = Annotated[bool, Parameter(help="Print the result as one JSON object on stdout.")]
Yes = Annotated[bool, Parameter(help="Say yes without being asked.", alias="-y")]
Amend = Annotated[bool, Parameter(help="Approve the goal file and the protected paths as they now stand.")]
Verbose = Annotated[bool, Parameter(help="Show Prefect's own log too.")]
Count = Annotated[int | None, Parameter(converter=_count)]
Task = Annotated[str, Parameter(help="In a list, the id of the one task that is meant.")]
Jobs = Annotated[int, Parameter(help="With --branch, how many tasks of a list may run at once.")]
