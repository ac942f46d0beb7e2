"""Tells a list's format, hands it to that format's reader, and ticks what the reader found."""

from collections.abc import Mapping
from pathlib import Path

from donewhen.errors import UsageError
from donewhen.goal.lists import checklist, kiro, plan, ralph, spec_kit, task_master
from donewhen.goal.lists.json_text import Json
from donewhen.goal.lists.markdown import Document
from donewhen.goal.lists.model import Entry, LineError, Reading, TaskList
from donewhen.goal.lists.order import OrderError, in_running_order
from donewhen.system.text import one_line

LARGEST = 10_000_000


def read(path: Path) -> TaskList:
    """Read the list in a file. Of a Task Master file's lists, that is the one that Task Master is set to."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        raise UsageError(f"{path}: the task list cannot be read: {error.strerror}") from None
    return parse(str(path), content, task_master.current_tag(path))


def parse(name: str, content: bytes, tag: str = "") -> TaskList:
    """Read a list from its bytes. `tag` picks one list where a Task Master file holds several."""
    return _checked(name, content, tag)[0]


def with_ticks(name: str, content: bytes, ticks: Mapping[str, bool], tag: str = "") -> bytes:
    """Return the content with the tasks of these ids ticked or unticked, each with its steps.

    No other byte changes. A task that is open already keeps the ticks that some of its steps have.
    """
    _, entries = _checked(name, content, tag)
    by_id = {entry.task.id: entry for entry in entries}
    marks = []
    for task_id, ticked in ticks.items():
        if task_id not in by_id:
            raise UsageError(f"{name}: the list has no task `{one_line(task_id)}`")
        if by_id[task_id].task.ticked != ticked:
            marks += [mark for mark in by_id[task_id].marks if mark.ticked != ticked]
    text = content.decode()
    pieces = []
    position = 0
    for mark in sorted(marks):
        pieces += [text[position : mark.start], mark.opposite]
        position = mark.end
    return "".join([*pieces, text[position:]]).encode()


def _checked(name: str, content: bytes, tag: str) -> tuple[TaskList, list[Entry]]:
    try:
        found = _reading(name, _decoded(content), tag)
    except LineError as error:
        raise UsageError(f"{name}:{error.line}: {one_line(str(error), 1000)}") from None
    if not found.entries:
        why = " ".join(found.left_out[:3]) or "In Markdown, a task is a line such as `- [ ] Add refunds`."
        raise UsageError(f"{name}:1: the list has no task. {one_line(why, 1000)}")
    try:
        tasks = in_running_order(entry.task for entry in found.entries)
    except OrderError as error:
        raise UsageError(f"{name}:{found.entries[error.index].line}: {error}") from None
    return TaskList(found.format, tasks, found.commands, found.title, found.tag, found.left_out), found.entries


def _decoded(content: bytes) -> str:
    if len(content) > LARGEST:
        raise LineError(1, "the file is over the limit of 10 MB for a task list")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise LineError(content.count(b"\n", 0, error.start) + 1, "this is not UTF-8. Save the file as UTF-8") from None


def _reading(name: str, text: str, tag: str) -> Reading:
    if name.lower().endswith(".json") or text.lstrip("\ufeff \t\r\n").startswith("{"):
        root = Json.parse(text)
        return ralph.read(root) if "userStories" in root.fields else task_master.read(root, tag)
    document = Document(text)
    return spec_kit.read(document) or plan.read(document) or kiro.read(document) or checklist.read(document)
