"""Reads the JSON lines that agent CLIs print and keep. Their formats change, so nothing here raises."""

import json
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    """A JSON value. A field that is absent, or of another type than the one asked for, reads as empty."""

    value: object = None

    def __getitem__(self, key: str) -> "Event":
        return Event(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Event"]:
        members = list(self.value.values()) if isinstance(self.value, dict) else self.value
        return map(Event, members if isinstance(members, list) else [])

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def number(self) -> float:
        return self.value if isinstance(self.value, int | float) and 0 <= self.value < 1e15 else 0

    def total(self, *keys: str) -> int:
        return sum(int(self[key].number) for key in keys)

    def joined(self, key: str) -> str:
        """Return the text that the members of this list have under `key`, each on lines of its own."""
        return "\n".join(member[key].text for member in self if member[key].text)


def parse(lines: bytes) -> Iterator[Event]:
    for line in lines.splitlines():
        try:
            value = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            continue
        yield Event(value)
