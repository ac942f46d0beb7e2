"""Reads Kiro's and OpenSpec's `tasks.md`, where a task is a numbered box with those that are numbered under it."""

import re
from dataclasses import dataclass

from donewhen.goal.lists import waves
from donewhen.goal.lists.markdown import Box, Document
from donewhen.goal.lists.model import Entry, LineError, Reading, Task

_NUMBERED = re.compile(r"(?:\*\*)?(?P<id>\d{1,9}(?:\.\d{1,9})+|\d{1,9}(?=\*?\.))\.?(?P<star>\*?)\.?(?:\*\*)?(?:\s+|$)")


@dataclass
class _Group:
    """A task's own box, then those that belong to it by number. They are not always indented."""

    id: str
    title: str
    boxes: list[Box]


def read(document: Document) -> Reading | None:
    """Read a list of Kiro's. Returns None for a list of another format."""
    boxes = document.outermost_boxes()
    numbered = [box for box in boxes if _NUMBERED.match(box.text)]
    is_kiro = len(numbered) == len(boxes) or document.cites_requirements
    if not numbered or not is_kiro:
        return None
    document.refuse_unclear_boxes()
    groups = sorted(_groups(boxes), key=lambda group: [int(part) for part in group.id.split(".")])
    wanted = [group for group in groups if not _is_optional(group.boxes[0])]
    entries = [_entry(document, group) for group in wanted]
    graph = waves.read(document)
    if graph:
        entries = waves.with_dependencies(entries, [_waves_of(document, group, graph) for group in wanted])
    left_out = tuple(f"Task {group.id} is optional." for group in groups if _is_optional(group.boxes[0]))
    name = "Kiro tasks.md" if graph or document.cites_requirements else "numbered checklist"
    return Reading(name, entries, title=document.title, left_out=left_out)


def _groups(boxes: list[Box]) -> list[_Group]:
    groups = []
    by_id: dict[str, _Group] = {}
    for box in boxes:
        match = _NUMBERED.match(box.text)
        if not match:
            raise LineError(box.line, "this box has no number, unlike the other tasks. Number it, or indent it")
        parts = match["id"].split(".")
        parents = [".".join(parts[:length]) for length in range(1, len(parts))]
        parent = next((by_id[name] for name in parents if name in by_id), None)
        if parent:
            parent.boxes.append(box)
            continue
        title = box.text[match.end() :]
        if title.count("**") % 2:
            title = title.replace("**", "", 1)  # the other half stood before the number
        groups.append(_Group(match["id"], title, [box]))
        by_id[match["id"]] = groups[-1]
    return groups


def _is_optional(box: Box) -> bool:
    match = _NUMBERED.match(box.text)
    return box.starred or bool(match and match["star"])


def _required_boxes(document: Document, group: _Group) -> list[Box]:
    boxes = [nested for box in group.boxes for nested in document.boxes_in(box.rows)]
    optional_rows = {row for box in boxes if _is_optional(box) for row in box.rows}
    return [box for box in boxes if box.rows.start not in optional_rows]


def _waves_of(document: Document, group: _Group, graph: dict[str, int]) -> list[int]:
    """Return the waves of a task and of its steps. Optional steps count only where it has no others there."""
    numbers = [match["id"] for box in _required_boxes(document, group) if (match := _NUMBERED.match(box.text))]
    required = [graph[number] for number in numbers if number in graph]
    return required or [wave for number, wave in graph.items() if number.startswith(f"{group.id}.")]


def _entry(document: Document, group: _Group) -> Entry:
    first, *rest = group.boxes
    parts = [document.details(range(first.text_end, first.rows.stop)), *(document.details(box.rows) for box in rest)]
    task = Task(group.id, group.title, "\n".join(filter(None, parts)))
    return document.entry(task, first.line, _required_boxes(document, group))
