"""Reads a plain Markdown checklist, where a task is a box that is not nested in another."""

import re

from donewhen.goal.lists.markdown import Box, Document
from donewhen.goal.lists.model import Entry, LineError, Reading, Task

_PIECE_OF_WORK = re.compile(r"\W*(?:(?:Step|Phase|Stage|Milestone|(?:User )?Story) \d|\d+[.)] )", re.IGNORECASE)
_CLOSING = re.compile(r"\b(?:criteria|definition of done|verification|final checklist)\b", re.IGNORECASE)


def read(document: Document) -> Reading:
    document.refuse_unclear_boxes()
    _refuse_a_closing_checklist(document)
    entries = [_entry(document, str(position), box) for position, box in enumerate(document.outermost_boxes(), 1)]
    return Reading("Markdown checklist", entries, title=document.title)


def _refuse_a_closing_checklist(document: Document) -> None:
    """Refuse a plan whose work stands under numbered headings with no boxes, while its criteria have boxes."""
    work = [section for section in document.sections if _PIECE_OF_WORK.match(section.heading)]
    if len(work) < 2 or not document.boxes or any(document.boxes_in(section.rows) for section in work):
        return
    places = [document.section_at(box.rows.start) for box in document.boxes]
    if all(place and _CLOSING.search(place.heading) for place in places):
        problem = "this looks like a task, but only the plan's criteria have boxes"
        raise LineError(work[0].line, f"{problem}. Add a line such as `- [ ] Do it` under each task's heading")


def _entry(document: Document, task_id: str, box: Box) -> Entry:
    details = document.details(range(box.text_end, box.rows.stop))
    return document.entry(Task(task_id, box.text, details), box.line, document.boxes_in(box.rows))
