"""Reads a ralphex plan, where a task is a section headed `### Task N: title`."""

import re

from donewhen.goal.lists.markdown import Document, Section
from donewhen.goal.lists.model import Entry, LineError, Reading, Task

_HEADING = re.compile(r"(?:Task|Iteration)\s+(?P<id>\d[\w.]*)\s*:\s*(?P<title>.*)")
_COMMAND = re.compile(r"(`+)(?P<command>.+?)\1")


def read(document: Document) -> Reading | None:
    """Returns None for a list of another format."""
    sections = _task_sections(document)
    if not any(document.boxes_in(rows) for _, _, rows in sections):
        return None
    entries = [_entry(document, *section) for section in sections]
    left_out = document.boxes_outside(entries)
    return Reading("ralphex plan", entries, title=document.title, commands=_commands(document), left_out=left_out)


def _task_sections(document: Document) -> list[tuple[Section, re.Match[str], range]]:
    """Only the next task or a higher heading ends a task. Another `###` does not."""
    found = []
    end = len(document.rows)
    for section in reversed(document.sections):
        heading = _HEADING.fullmatch(section.heading) if section.level == 3 else None
        if heading:
            found.append((section, heading, range(section.rows.start, end)))
        if heading or section.level < 3:
            end = section.line - 1
    return found[::-1]


def _entry(document: Document, section: Section, heading: re.Match[str], rows: range) -> Entry:
    document.refuse_unclear_boxes(rows)
    boxes = document.boxes_in(rows)
    if not boxes:
        raise LineError(section.line, "this task has no box to tick. Add a line such as `- [ ] Do it`")
    title = heading["title"] or section.heading
    task = Task(heading["id"], title, document.details(rows))
    return document.entry(task, section.line, boxes)


def _commands(document: Document) -> tuple[str, ...]:
    """Returns the first code span of each item under `Validation Commands`, and the lines of its code blocks."""
    commands = []
    for token in document.tokens:
        section = document.section_at(token.map[0]) if token.map else None
        if section is None or section.heading.lower() != "validation commands":
            continue
        if token.type == "fence":
            rows = [row.strip().removeprefix("$ ") for row in token.content.replace("\\\n", "").split("\n")]
            commands += [row for row in rows if row and not row.startswith("#")]
        elif token.type == "inline" and token.level > 1 and (span := _COMMAND.search(token.content)):
            commands.append(span["command"].strip())
    return tuple(commands)
