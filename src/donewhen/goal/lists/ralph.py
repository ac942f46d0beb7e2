"""Reads Ralph's `prd.json`, where a task is a user story."""

import math
import re

from donewhen.goal.lists.json_text import Json, described, title_of
from donewhen.goal.lists.model import Entry, LineError, Reading, Task, refuse_too_many

_LABELS = {"acceptanceCriteria": "Acceptance criteria", "notes": "Notes"}
_DEPENDENCIES = ("dependsOn", "dependencies")  # Ralph has none, but tools that grew from it do


def read(root: Json) -> Reading:
    listed = root.fields["userStories"]
    refuse_too_many(len(listed.value) if isinstance(listed.value, list) else 0, listed.line)
    stories = sorted(enumerate(root.items("userStories"), 1), key=lambda numbered: _priority(numbered[1]))
    entries = [_entry(position, story) for position, story in stories]
    return Reading("Ralph prd.json", entries, title=root.text("description") or root.text("project"))


def _priority(story: Json) -> float:
    priority = story.text("priority")
    if not priority:
        return math.inf
    if not re.fullmatch(r"-?\d+(\.\d+)?", priority):
        raise LineError(story.fields["priority"].line, f"the priority `{priority}` is no number. 1 is first")
    return float(priority)


def _entry(position: int, story: Json) -> Entry:
    passes = story.fields.get("passes")
    if passes is None or not isinstance(passes.value, bool):
        raise LineError((passes or story).line, 'a story needs `"passes": false` or `"passes": true`')
    after = None
    if any(key in story.fields for key in _DEPENDENCIES):
        after = tuple(item.as_text() for key in _DEPENDENCIES for item in story.items(key))
    details = "\n\n".join(described(story, _LABELS))
    task = Task(story.text("id") or str(position), title_of(story), details, passes.value, after)
    return Entry(task, story.line, [passes.mark(passes.value, opposite=not passes.value)])
