"""`donewhen list`."""

import contextlib
from collections.abc import Iterator
from json import dumps
from pathlib import Path

from rich.filesize import decimal
from rich.table import Table

from donewhen.cli.arguments import Json
from donewhen.cli.connection import connected
from donewhen.report.console import console
from donewhen.state.database import Database
from donewhen.state.inventory import goals_in
from donewhen.state.records import Source
from donewhen.system import text


@contextlib.contextmanager
def _source() -> Iterator[Source]:
    if database := Database.found():
        yield database
        return
    with connected():
        from donewhen.state.prefect.api import open_api

        with open_api() as api:
            yield api


def list_goals(*, json: Json = False) -> None:
    """Show this repository's goals, with their state and the disk space that they take."""
    with _source() as source:
        goals = goals_in(Path.cwd().resolve(), source)
    if json:
        print(dumps({"goals": [goal.model_dump() for goal in goals]}))
        return
    table = Table("goal", "state", "beats", "disk", "where", box=None, pad_edge=False)
    for goal in goals:
        table.add_row(goal.goal, goal.state, str(goal.beats), decimal(goal.disk_bytes), text.printable(goal.where))
    console(stderr=False).print(table if goals else "No goal has been run here.")
