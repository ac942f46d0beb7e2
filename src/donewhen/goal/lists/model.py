"""What a task list holds, whichever format it is written in."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from donewhen.errors import UsageError

MOST_TASKS = 1000


@dataclass(frozen=True)
class Task:
    id: str  # the list's own, or else the position from 1
    title: str
    details: str = ""  # holds no tick marks, so ticking leaves it as it is
    ticked: bool = False  # only if nothing in it is open
    after: tuple[str, ...] | None = None  # None stands for all the tasks that run earlier
    headings: tuple[str, ...] = ()  # those that stand above it, the outermost first


@dataclass(frozen=True)
class TaskList:
    format: str
    tasks: tuple[Task, ...]  # in the order in which they run
    commands: tuple[str, ...] = ()
    title: str = ""
    tag: str = ""  # which of a Task Master file's lists this is; `parse` and `with_ticks` need it
    left_out: tuple[str, ...] = ()  # a sentence for each thing that looks like work, but is not to be done


class Mark(NamedTuple):
    """The characters that say whether a task, or a step of it, is done."""

    start: int
    end: int
    ticked: bool
    opposite: str  # what stands there once it is ticked, or unticked


@dataclass(frozen=True)
class Entry:
    """A task with its place in the file."""

    task: Task
    line: int
    marks: list[Mark]

    def waiting_for(self, ids: Iterable[str]) -> "Entry":
        return replace(self, task=replace(self.task, after=tuple(dict.fromkeys(ids))))


@dataclass(frozen=True)
class Reading:
    """What the reader of one format found. Its entries are in running order, but for their dependencies."""

    format: str
    entries: list[Entry]
    title: str = ""
    commands: tuple[str, ...] = ()
    tag: str = ""
    left_out: tuple[str, ...] = ()


class LineError(UsageError):
    """A fault at one line of a list. The file's name is added to the message later."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def refuse_too_many(count: int, line: int) -> None:
    if count > MOST_TASKS:
        raise LineError(line, f"the list has more than {MOST_TASKS:,} tasks. Split it into several")
