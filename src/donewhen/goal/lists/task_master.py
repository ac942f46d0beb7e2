"""Reads Task Master's `tasks.json`, where a task is a top-level task with its subtasks."""

import textwrap
from pathlib import Path

from donewhen.errors import UsageError
from donewhen.goal.lists.json_text import Json, described, title_of
from donewhen.goal.lists.model import Entry, LineError, Mark, Reading, Task, refuse_too_many

_LABELS = {"details": "Details", "acceptanceCriteria": "Acceptance criteria", "testStrategy": "Test strategy"}
_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_DONE = ("done", "completed")
_CANCELLED = ("cancelled", "canceled")
_ON_HOLD = {"deferred": "deferred", "blocked": "blocked", "review": "in review"}
_NOT_WANTED = (*_CANCELLED, *_ON_HOLD)


def current_tag(path: Path) -> str:
    """Return the tag that Task Master would work on, for a list that lies in its folder."""
    folder = path.absolute().parent.parent
    if folder.name != ".taskmaster" or path.suffix != ".json":
        return ""
    state = folder / "state.json"
    try:
        return Json.parse(state.read_text("utf-8")).text("currentTag") or "master"
    except FileNotFoundError:
        return "master"
    except (OSError, UnicodeDecodeError, LineError) as error:
        raise UsageError(f"{state}: it names the list to work on, but cannot be read: {error}") from None


def read(root: Json, tag: str) -> Reading:
    tag, listing = _chosen(root, tag)
    refuse_too_many(len(listing.value["tasks"]), listing.line)
    items = {item: item.text("id") or str(position) for position, item in enumerate(listing.items("tasks"), 1)}
    after = _dependencies(items)
    left_out = _left_out(items, after)
    names_dependencies = any("dependencies" in item.fields for item in items)
    entries = []
    for item in sorted(items, key=_urgency):
        if item not in left_out:
            entries.append(_entry(item, items[item]))
    if names_dependencies:
        gone = {items[item] for item in left_out} - {entry.task.id for entry in entries}
        entries = [entry.waiting_for(one for one in after[entry.task.id] if one not in gone) for entry in entries]
    metadata = listing.fields.get("metadata")
    title = metadata.text("description") if metadata and metadata.value else ""
    return Reading("Task Master tasks.json", entries, title=title, tag=tag, left_out=tuple(left_out.values()))


def _chosen(root: Json, tag: str) -> tuple[str, Json]:
    """Return the tag to read, and its list. An old file has one list and no tag."""
    if _has_tasks(root):
        return "", root
    lists = {name: listing for name, listing in root.fields.items() if _has_tasks(listing)}
    if not lists:
        raise LineError(1, "this JSON has neither Ralph's `userStories` nor Task Master's `tasks`")
    if tag in lists:
        return tag, lists[tag]
    if len(lists) == 1 and tag in ("", "master"):
        return lists.popitem()
    problem = f"there is no tag `{tag}`" if tag else "there are several tags"
    raise LineError(1, f"{problem}. Choose one of {', '.join(lists)} as `currentTag` in .taskmaster/state.json")


def _has_tasks(listing: Json) -> bool:
    return isinstance(listing.value, dict) and isinstance(listing.value.get("tasks"), list)


def _status(item: Json) -> str:
    return item.text("status").lower()


def _urgency(item: Json) -> tuple[bool, int, int, int, str]:
    """Sort as Task Master chooses. What is done comes first, so that it holds back nothing that depends on it."""
    priority = _PRIORITIES.get(item.text("priority").lower(), _PRIORITIES["medium"])
    number = item.text("id")
    return _status(item) not in _DONE, priority, len(item.items("dependencies")), len(number), number


def _dependencies(items: dict[Json, str]) -> dict[str, list[str]]:
    """Return the ids that each task waits for. To wait for the subtask `3.1` is to wait for task 3."""
    ids = set(items.values())
    after = {}
    for item, task_id in items.items():
        named = [other.as_text() for other in item.items("dependencies")]
        after[task_id] = [other if other in ids else other.partition(".")[0] for other in named]
    for item, task_id in items.items():
        for subtask in _subtasks(item):
            for named_by_subtask in subtask.items("dependencies"):
                other, dot, _ = named_by_subtask.as_text().partition(".")
                # The subtasks of two tasks may take turns. Whole tasks cannot, so the first need that was read holds.
                if dot and other in ids and task_id not in _reached(after, other):
                    after[task_id].append(other)
    return after


def _reached(graph: dict[str, list[str]], start: str) -> set[str]:
    found = {start}
    waiting = [start]
    while waiting:
        new = set(graph.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _left_out(items: dict[Json, str], after: dict[str, list[str]]) -> dict[Json, str]:
    """Return the tasks that are not to be done, each with the reason."""
    on_hold = {task_id: _ON_HOLD[_status(item)] for item, task_id in items.items() if _status(item) in _ON_HOLD}
    reasons = {
        item: f"Task {task_id} is {on_hold.get(task_id, 'cancelled')}."
        for item, task_id in items.items()
        if _status(item) in _NOT_WANTED
    }
    still_open = {item: task_id for item, task_id in items.items() if _status(item) not in (*_DONE, *_NOT_WANTED)}
    waits = {task_id: after[task_id] for task_id in still_open.values()}
    for item, task_id in still_open.items() if on_hold else ():
        if cause := min(_reached(waits, task_id) & on_hold.keys(), default=None):
            reasons[item] = f"Task {task_id} waits for task {cause}, which is {on_hold[cause]}."
    return reasons


def _subtasks(item: Json) -> list[Json]:
    return [subtask for subtask in item.items("subtasks") if _status(subtask) not in _NOT_WANTED]


def _entry(item: Json, task_id: str) -> Entry:
    if "status" not in item.fields:
        raise LineError(item.line, 'this task has no `status` to tick. Add `"status": "pending"`')
    subtasks = _subtasks(item)
    paragraphs = described(item, _LABELS)
    for subtask in subtasks:
        about = textwrap.indent("\n".join(described(subtask, _LABELS)), "  ")
        paragraphs.append(f"Subtask: {title_of(subtask)}\n{about}".rstrip())
    marks = [_mark(one) for one in (item, *subtasks) if "status" in one.fields]
    task = Task(task_id, title_of(item), "\n\n".join(paragraphs), ticked=all(mark.ticked for mark in marks))
    return Entry(task, item.line, marks)


def _mark(item: Json) -> Mark:
    done = _status(item) in _DONE
    return item.fields["status"].mark(done, opposite="pending" if done else "done")
