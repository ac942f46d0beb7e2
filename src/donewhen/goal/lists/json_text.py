"""JSON values that know where they stand in the text, so that one can be replaced and the layout kept."""

import json
import re
from functools import cached_property
from typing import Any

from donewhen.goal.lists.model import LineError, Mark
from donewhen.system.text import printable

_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[\ufeff\s,:]*")


class Json:
    def __init__(self, source: str, position: int) -> None:
        """Read the first value from `position` on, in a text that is known to be valid."""
        self._source = source
        self._start = _skipped(source, position)
        self.value: Any
        self.value, self._end = _DECODER.raw_decode(source, self._start)

    @classmethod
    def parse(cls, source: str) -> "Json":
        try:
            json.loads(source.removeprefix("\ufeff"))
            return cls(source, 0)
        except json.JSONDecodeError as error:
            raise LineError(error.lineno, f"this is not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise LineError(1, "this JSON is nested too deeply, or holds too long a number") from None

    @property
    def line(self) -> int:
        return self._source.count("\n", 0, self._start) + 1

    @cached_property
    def fields(self) -> dict[str, "Json"]:
        if not isinstance(self.value, dict):
            raise LineError(self.line, "expected an object, in `{` and `}`")
        fields = {}
        children = self._children()
        for key, value in zip(children[::2], children[1::2], strict=True):
            if key.value in fields:
                raise LineError(key.line, f"`{key.value}` is given twice. Remove one")
            fields[key.value] = value
        return fields

    def items(self, key: str) -> list["Json"]:
        """Return the items of the list in this field, which may be missing or null."""
        field = self.fields.get(key)
        if field is None or field.value is None:
            return []
        if not isinstance(field.value, list):
            raise LineError(field.line, f"expected a list for `{key}`, in `[` and `]`")
        return field._children()

    def text(self, key: str) -> str:
        """Return a field as text for a person. A list has a bullet for each item, and a missing field is empty."""
        field = self.fields.get(key)
        if field and isinstance(field.value, list):
            return "\n".join(f"- {item.as_text()}" for item in field._children())
        return field.as_text() if field else ""

    def as_text(self) -> str:
        if self.value is None:
            return ""
        text = self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)
        return printable(text).strip()

    def mark(self, ticked: bool, opposite: object) -> Mark:
        return Mark(self._start, self._end, ticked, json.dumps(opposite))

    def _children(self) -> list["Json"]:
        children = []
        position = self._start + 1
        while _skipped(self._source, position) < self._end - 1:
            children.append(Json(self._source, position))
            position = children[-1]._end
        return children


def title_of(task: Json) -> str:
    """Return a task's title on one line. Its description stands in for a missing one."""
    title = " ".join((task.text("title") or task.text("description")).split())
    if not title:
        raise LineError(task.line, "this task has no `title`. Add one")
    return title


def described(task: Json, labels: dict[str, str]) -> list[str]:
    """Return a paragraph for the task's description, and one for each of the labelled fields that it has."""
    paragraphs = [task.text("description")]
    paragraphs += [f"{label}:\n{task.text(key)}" for key, label in labels.items() if task.text(key)]
    return [paragraph for paragraph in paragraphs if paragraph]


def _skipped(source: str, position: int) -> int:
    between = _BETWEEN_VALUES.match(source, position)
    return between.end() if between else position
