"""State as Prefect holds it: Variables, of which the one with the highest number points to a value's artifacts."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from donewhen.errors import DonewhenError

FORMAT = 1


@dataclass(frozen=True)
class Record:
    name: str
    value: dict[str, Any]
    age: float = 0
    """Seconds since it was written, by the server's clock alone."""
    id: str = ""

    @property
    def number(self) -> int:
        return int(self.name.rpartition("-")[2])


class Source(Protocol):
    def find(self, part: str) -> list[Record]:
        """Return the Variables whose names hold `part`, in the order of their names."""

    def artifact(self, id: str) -> str | None: ...


def refuse_newer(data: dict[str, Any], known: int) -> None:
    if data.get("format", 0) > known:
        raise DonewhenError(
            f"this goal's state has format {data['format']}, from a newer donewhen; this one reads format {known}. "
            "Upgrade donewhen. Nothing was changed"
        )


def latest(source: Source, prefix: str) -> tuple[Record | None, dict[str, Any]]:
    """Return the current version of a value, and its parts."""
    for _ in range(10):  # a writer may prune what is being read
        if not (versions := source.find(prefix)):
            return None, {}
        refuse_newer(versions[-1].value, FORMAT)
        parts = {part: source.artifact(id) for part, id in versions[-1].value["parts"].items()}
        if all(parts.values()):
            return versions[-1], {part: json.loads(data) for part, data in parts.items() if data}
    raise DonewhenError("this goal's state was deleted from Prefect's artifacts. `donewhen reset` starts anew")
