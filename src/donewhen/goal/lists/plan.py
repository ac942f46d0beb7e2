"""Reads a plan where a task is a section, such as `### Task 2: title` in ralphex, and its boxes are its steps."""

import re
from typing import NamedTuple

from donewhen.goal.lists.markdown import Document, Section
from donewhen.goal.lists.model import Entry, LineError, Reading, Task

_RALPHEX_LEVEL = 3
_ID = r"(?:[A-Z]{1,3}[-+]?)?\d+(?:[.-]\d+)*[a-z]*|[A-Z]"  # 2, 2.5, 2a, T2, N-1 or N
_HEADING = re.compile(rf"(?i:Task|Iteration) #?(?P<id>{_ID})(?:$| ?[:–—]|\.(?!\d)| - | (?=\())(?P<title>.*)")
_RALPHEX_HEADING = re.compile(r"(?:Task|Iteration) (?P<id>[^:]+?) ?:(?P<title>.*)")
_NUMBERED_HEADING = re.compile(r"(?P<id>\d+)\. (?P<title>.*)")
_HOLDS_TASKS = re.compile(r"(?:Implementation )?(?:Tasks|Steps)", re.IGNORECASE)
_COMMAND = re.compile(r"(`+)(?P<command>.+?)\1")


class _Heading(NamedTuple):
    id: str
    title: str


def read(document: Document) -> Reading | None:
    """Read a plan whose tasks are headings. Returns None for a list of another format."""
    headings = _task_headings(document) or _numbered_headings(document)
    rows = _rows_of_tasks(document, headings)
    if not headings or (document.cites_requirements and not any(map(document.boxes_in, rows.values()))):
        return None  # Kiro's lists may have notes under such headings
    entries = [_entry(document, section, heading, rows[section]) for section, heading in headings.items()]
    is_ralphex = all(section.level == _RALPHEX_LEVEL for section in headings)
    return Reading(
        "ralphex plan" if is_ralphex else "Markdown plan",
        entries,
        title="" if any(section.level == 1 for section in headings) else document.title,
        commands=_commands(document),
        left_out=document.boxes_outside(entries),
    )


def _match(pattern: re.Pattern[str], section: Section) -> _Heading | None:
    match = pattern.fullmatch(re.sub(r"^\W+", "", section.plain_heading.replace("**", "")))
    return _Heading(match["id"], match["title"].strip() or section.plain_heading) if match else None


def _task_headings(document: Document) -> dict[Section, _Heading]:
    """Return the sections that are called tasks, but for those that only group others or are steps of one."""
    found = {section: heading for section in document.sections if (heading := _match(_HEADING, section))}
    titles = [section for section in found if section.level == 1]
    if len(titles) == 1:
        del found[titles[0]]
    for section in list(found):
        outer = [each for each in document.sections_around(section.line - 1) if each in found]
        if outer and section.level > _RALPHEX_LEVEL:
            del found[section]
        else:
            for group in outer:
                del found[group]
    # ralphex takes anything for an id, as in `### Task Final:`. One such heading alone is more likely prose.
    with_boxes = [each for each in document.sections if each.level == _RALPHEX_LEVEL and document.boxes_in(each.rows)]
    named = {section: heading for section in with_boxes if (heading := _match(_RALPHEX_HEADING, section))}
    if len(named) > 1 or any(section.level == _RALPHEX_LEVEL for section in found):
        found = named | found
    return {section: found[section] for section in document.sections if section in found}


def _numbered_headings(document: Document) -> dict[Section, _Heading]:
    """Return sections such as `### 2. title` under `## Tasks`, unless their boxes have numbers of their own."""
    found = {}
    for section in document.sections:
        heading = _match(_NUMBERED_HEADING, section)
        above = document.sections_around(section.line - 1) if heading else []
        if heading and above and above[-1].level > 1 and _HOLDS_TASKS.fullmatch(above[-1].plain_heading):
            found[section] = heading
    boxes = [box for section in found for box in document.boxes_in(section.rows)]
    return {} if any(re.match(r"\W*\d+\.\d", box.text) for box in boxes) else found


def _rows_of_tasks(document: Document, headings: dict[Section, _Heading]) -> dict[Section, range]:
    """Return the rows of each task. As in ralphex, a `###` that is no task does not end one that is."""
    rows = {}
    next_task = next_higher = len(document.rows)
    for section in reversed(document.sections):
        if section in headings:
            end = next_higher if section.level == _RALPHEX_LEVEL else section.rows.stop
            rows[section] = range(section.rows.start, min(end, next_task))
            next_task = section.line - 1
        if section.level < _RALPHEX_LEVEL:
            next_higher = section.line - 1
    return rows


def _entry(document: Document, section: Section, heading: _Heading, rows: range) -> Entry:
    document.refuse_unclear_boxes(rows)
    boxes = document.boxes_in(rows)
    if not boxes:
        advice = "Add a line such as `- [ ] Do it` under each task's heading"
        raise LineError(section.line, f"this task has no box to tick. {advice}")
    return document.entry(Task(heading.id, heading.title, document.details(rows)), section.line, boxes)


def _commands(document: Document) -> tuple[str, ...]:
    """Return the first code span of each item under `Validation Commands`, and the lines of its code blocks."""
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
