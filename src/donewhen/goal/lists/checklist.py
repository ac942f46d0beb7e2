"""Reads a plain Markdown checklist, where a task is a box that is not nested in another."""

from donewhen.goal.lists.markdown import Box, Document
from donewhen.goal.lists.model import Entry, Reading, Task


def read(document: Document) -> Reading:
    document.refuse_unclear_boxes()
    entries = [_entry(document, str(position), box) for position, box in enumerate(document.outermost_boxes(), 1)]
    return Reading("Markdown checklist", entries, title=document.title)


def _entry(document: Document, task_id: str, box: Box) -> Entry:
    details = document.details(range(box.text_end, box.rows.stop))
    return document.entry(Task(task_id, box.text, details), box.line, document.boxes_in(box.rows))
