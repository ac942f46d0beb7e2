"""Turns Kiro's dependency graph, which puts steps in waves, into dependencies between whole tasks."""

import contextlib
import json
from dataclasses import dataclass

from donewhen.goal.lists.markdown import Document
from donewhen.goal.lists.model import Entry


@dataclass(frozen=True, eq=False)
class _Span:
    """A task, with the first and the last wave that holds a step of it."""

    entry: Entry
    first: int
    last: int


def read(document: Document) -> dict[str, int]:
    """Return the wave of each step, by its number. With no graph in Kiro's form that is empty, and the list serial."""
    for token in document.tokens:
        if token.type == "fence" and '"waves"' in token.content:
            with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
                waves = json.loads(token.content, parse_float=str)["waves"]  # 1.10 is not 1.1
                return {str(step): number for number, wave in enumerate(waves) for step in wave["tasks"]}
    return {}


def with_dependencies(entries: list[Entry], waves: list[list[int]]) -> list[Entry]:
    """Return the entries in running order, given the waves of each.

    A task in no wave, such as a checkpoint, waits for all before it, and those after it wait for it.
    """
    ordered = []
    checkpoint: list[str] = []
    stretch: list[_Span] = []
    for entry, its_waves in zip(entries, waves, strict=True):
        if its_waves:
            stretch.append(_Span(entry, min(its_waves), max(its_waves)))
        else:
            ordered += [*_between_checkpoints(stretch, checkpoint), entry]
            checkpoint = [entry.task.id]
            stretch = []
    return ordered + _between_checkpoints(stretch, checkpoint)


def _between_checkpoints(spans: list[_Span], checkpoint: list[str]) -> list[Entry]:
    """Order the tasks by number, except that each comes after those which end before it begins.

    A step may need any step of an earlier wave, so a task waits for each before it that begins before it ends.
    """
    waiting = list(spans)
    placed: list[_Span] = []
    entries = []
    while waiting:
        earliest_end = min(span.last for span in waiting)
        span = next(span for span in waiting if span.first <= earliest_end)
        needed = [other.entry.task.id for other in placed if other.first < span.last]
        entries.append(span.entry.waiting_for([*checkpoint, *needed]))
        waiting.remove(span)
        placed.append(span)
    return entries
