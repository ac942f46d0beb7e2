"""Reads the JSON lines that agent CLIs print and keep. Their formats change, so nothing here raises."""

import contextlib
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from donewhen.system.output import Lines

LONGEST_LINE = 16_000_000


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


def parse(lines: bytes) -> Iterator[Event]:
    for line in lines.splitlines():
        try:
            value = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            continue
        yield Event(value)


class Transcripts:
    """Follows the files in which a CLI records a conversation, and hands each new line to `take`."""

    def __init__(self, find: Callable[[], Iterable[Path]], take: Callable[[Event], None]) -> None:
        self._find, self._take = find, take
        self._followed: dict[Path, tuple[int, Lines]] = {}
        self._next_search = 0.0

    def catch_up(self, *, last: bool = False) -> None:
        if last or time.monotonic() >= self._next_search:  # a search lists folders that may be large
            self._next_search = time.monotonic() + 1
            with contextlib.suppress(OSError, ValueError):
                for path in self._find():
                    self._followed.setdefault(path, (0, Lines(self._read, LONGEST_LINE)))
        for path, (offset, lines) in self._followed.items():
            with contextlib.suppress(OSError), path.open("rb") as file:
                file.seek(offset)
                while chunk := file.read(1 << 20):
                    lines.write(chunk)
                self._followed[path] = file.tell(), lines

    def _read(self, lines: bytes) -> None:
        for event in parse(lines):
            self._take(event)
