"""Reads Spec Kit's `tasks.md`, where a task is a phase with its steps `T001`, `T002` and so on."""

import re

from donewhen.goal.lists.markdown import Document, Section
from donewhen.goal.lists.model import Entry, LineError, Reading, Task

_PHASE = re.compile(r"\W*Phase\s+(?P<id>\d+(?:\.\d+)*[a-z]?|[A-Z]+)\b[\s:.*–—-]*(?P<title>.*)", re.IGNORECASE)
_STEP = re.compile(r"[*\[`]*(?P<id>T(?:\d{3,}|XXX)\w*)")
_STORY = re.compile(r"\W*User Story\b", re.IGNORECASE)
_STORY_LABEL = re.compile(r"\[US\d+\w*\]")
_DEPENDS_ON = re.compile(r"\bdepends on\b[^)\n]*", re.IGNORECASE)


def read(document: Document) -> Reading | None:
    """Read a list of Spec Kit's. Returns None for a list of another format."""
    phases = [section for section in document.sections if _phase(section) and _steps(document, section)]
    if not phases:
        return None
    # The document's own title may name a phase too.
    level = next((phase.level for phase in phases if phase.level > 1), 1)
    sections = [section for section in document.sections if section.level == level and _is_task(document, section)]
    _refuse_stray_steps(document, sections)
    marks = {box.mark for box in document.boxes if box.ticked}
    entries = [_entry(document, section, "x" if marks == {"x"} else "X") for section in sections]
    entries = _with_stories_side_by_side(document, sections, entries)
    return Reading("Spec Kit tasks.md", entries, title=document.title, left_out=document.boxes_outside(entries))


def _with_stories_side_by_side(document: Document, sections: list[Section], entries: list[Entry]) -> list[Entry]:
    """Let each user story wait only for the phases before the first of them, and for those whose steps it names."""
    foundation: list[str] | None = None
    phase_of_step: dict[str, str] = {}
    found: list[Entry] = []
    for section, entry in zip(sections, entries, strict=True):
        if _is_a_story(document, section, entry.task):
            if foundation is None:
                foundation = [earlier.task.id for earlier in found]
            named = re.findall(r"\bT\d{3,}\w*", " ".join(_DEPENDS_ON.findall(entry.task.details)))
            found.append(entry.waiting_for([*foundation, *(phase_of_step[s] for s in named if s in phase_of_step)]))
        else:
            found.append(entry)
        phase_of_step |= dict.fromkeys(_steps(document, section), entry.task.id)
    return found


def _is_a_story(document: Document, section: Section, task: Task) -> bool:
    steps = [box.text for box in document.boxes_in(section.rows) if _STEP.match(box.text)]
    return bool(_STORY.match(task.title) or (steps and all(map(_STORY_LABEL.search, steps))))


def _phase(section: Section) -> re.Match[str] | None:
    return _PHASE.match(section.heading)


def _steps(document: Document, section: Section) -> list[str]:
    return [match["id"] for box in document.boxes_in(section.rows) if (match := _STEP.match(box.text))]


def _is_task(document: Document, section: Section) -> bool:
    if _phase(section):
        document.refuse_unclear_boxes(section.rows)
        return bool(document.boxes_in(section.rows))
    return bool(_steps(document, section))


def _refuse_stray_steps(document: Document, sections: list[Section]) -> None:
    inside = {box for section in sections for box in document.boxes_in(section.rows)}
    for box in document.boxes:
        step = _STEP.match(box.text)
        if step and step["id"] == "TXXX":
            raise LineError(box.line, "`TXXX` is left from Spec Kit's template. Fill this step in, or remove it")
        if step and box not in inside:
            raise LineError(box.line, f"the step {step['id']} is in no phase. Move it under a `Phase` heading")


def _entry(document: Document, section: Section, mark: str) -> Entry:
    document.refuse_unclear_boxes(section.rows)
    phase = _phase(section)
    task_id = phase["id"] if phase else _steps(document, section)[0]
    title = phase["title"] if phase and phase["title"] else section.heading
    boxes = document.boxes_in(section.rows)
    task = Task(task_id, title, document.details(section.rows))
    return document.entry(task, section.line, boxes, mark)
