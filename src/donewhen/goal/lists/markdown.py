"""The boxes and headings of a Markdown file, with their places. The readers of the Markdown formats build on it."""

import re
import textwrap
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING

from donewhen.goal.lists.model import MOST_TASKS, Entry, LineError, Mark, Task
from donewhen.system.text import counted

if TYPE_CHECKING:
    from markdown_it.token import Token

_MOST_BOXES = 20 * MOST_TASKS
_BULLETS = r"(?:[ \t>]|[-*+](?=\s)|\d{1,9}[.)](?=\s))*+"
_BULLET = re.compile(r"\s*[-*+]\s+\S")
_BOX = re.compile(_BULLETS + r"(?P<box>\[(?P<mark>[ xX~/-])\](?![(\[])(?P<star>\\?\*(?=\s))?\s*)")
# Also what a person may have meant as a box: `-[ ]`, `- []`, `- [ x]`, `- [?]`, `• [ ]`, or one with no bullet.
_LIKE_A_BOX = re.compile(r"[\s>*+•–—\\\d.)-]*+\[\s*+(?:[xXvV]|[^\w\s\]]{1,2})?\s*\\?\](?![(\[:])")
_TICK_IN_A_HEADING = re.compile(r"(?<!\S)\[[ xX~/-]\](?!\S)|[✅✓✔☑☐⬜]\ufe0f?")
_CITES_REQUIREMENTS = re.compile(r"_Requirements?:|\*\*Validates:")  # as Kiro does
_FRONT_MATTER = re.compile(r"---\s*\n(?=[\w#])(?:(?![ \t]*[-*+] \[.\]).*\n)*?---[ \t]*\n")


@dataclass(frozen=True)
class Box:
    """A list item that opens with a box. Its rows count from 0, and include what is nested in it."""

    rows: range
    text: str  # its first paragraph, on one line
    text_end: int  # the row after that paragraph
    position: int  # of the mark, in the whole text
    mark: str
    starred: bool  # `[ ]*`

    @property
    def ticked(self) -> bool:
        return self.mark in "xX"

    @property
    def line(self) -> int:
        return self.rows.start + 1


@dataclass(frozen=True)
class Section:
    """A heading, with the rows up to the next heading of its level or a higher one."""

    level: int
    heading: str
    line: int
    rows: range

    @property
    def plain_heading(self) -> str:
        """The heading without the tick that people put in it once its work is done."""
        return " ".join(_TICK_IN_A_HEADING.sub("", self.heading).split())


class Document:
    def __init__(self, text: str) -> None:
        unmarked = text.removeprefix("\ufeff")
        raw_rows = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", unmarked)
        self._starts = list(accumulate(map(len, raw_rows), initial=len(text) - len(unmarked)))
        self.rows = [row.rstrip("\r\n").replace("\xa0", " ") for row in raw_rows]  # as copied from a web page
        like_boxes = [number for number, row in enumerate(self.rows) if _LIKE_A_BOX.match(row)]
        _refuse_unfit(self.rows, like_boxes)
        self.tokens = _tokens(self.rows)
        self.sections = self._sections()
        self._nesting = _nesting(self.sections)
        self.cites_requirements = any(map(_CITES_REQUIREMENTS.search, self.rows))
        self.title = next((section.heading for section in self.sections if section.level == 1), "")
        self._comments = {row for token in self.tokens if _is_comment(token) for row in _rows(token)}
        examples = self._examples(like_boxes)
        self.boxes = [box for box in self._boxes() if box.rows.start not in examples]
        self._by_row = {box.rows.start: box for box in self.boxes}
        self._unclear = [row for row in like_boxes if row not in self._by_row and row not in examples]

    def boxes_in(self, rows: range) -> list[Box]:
        first, last = (bisect_left(self.boxes, row, key=lambda box: box.rows.start) for row in (rows.start, rows.stop))
        return self.boxes[first:last]

    def outermost_boxes(self) -> list[Box]:
        found: list[Box] = []
        for box in self.boxes:
            if not found or box.rows.start not in found[-1].rows:
                found.append(box)
        return found

    def section_at(self, row: int) -> Section | None:
        """Return the section of the last heading above this row."""
        index = bisect_left(self.sections, row + 1, key=lambda section: section.line)
        return self.sections[index - 1] if index else None

    def sections_around(self, row: int) -> list[Section]:
        """Return the sections that hold this row, the outermost first. None holds its own heading."""
        last = self.section_at(row)
        return [section for section in self._nesting[last] if row in section.rows] if last else []

    def refuse_unclear_boxes(self, rows: range | None = None) -> None:
        """Refuse a line that looks like a box but is none, because to pass it over could lose a task."""
        for row in self._unclear:
            if rows is None or row in rows:
                advice = "Write it as `- [ ] text` or `- [x] text`, with a blank line before the list"
                raise LineError(row + 1, f"`{self.rows[row].strip()[:60]}` is not read as a box. {advice}")

    def details(self, rows: Iterable[int]) -> str:
        """Return these rows as text, without their boxes and without comments."""
        kept = []
        for number in rows:
            row = self.rows[number]
            if number in self._by_row and (match := _BOX.match(row)):
                bullet = re.sub("[*+]", "-", row[: match.start("box")])
                row = bullet + ("(optional) " if match["star"] else "") + row[match.end() :]
            if number not in self._comments:
                kept.append(row.expandtabs(4).rstrip())
        text = textwrap.dedent("\n".join(kept)).strip("\n")
        return text.removesuffix("\n---").rstrip()

    def entry(self, task: Task, line: int, boxes: list[Box], tick: str = "x") -> Entry:
        """Return the entry of the task that opens at this line, and is ticked when all these boxes are."""
        if not task.title:
            raise LineError(line, "this task has no text. Say what is to be done, or remove it")
        marks = [Mark(box.position, box.position + 1, box.ticked, " " if box.ticked else tick) for box in boxes]
        headings = tuple(section.plain_heading for section in self.sections_around(line - 1) if section.plain_heading)
        return Entry(replace(task, ticked=all(box.ticked for box in boxes), headings=headings), line, marks)

    def boxes_outside(self, entries: list[Entry]) -> tuple[str, ...]:
        """Return a sentence for each section that has open boxes which belong to no task."""
        taken = {mark.start for entry in entries for mark in entry.marks}
        spare = [box for box in self.boxes if not box.ticked and box.position not in taken]
        sections = [self.section_at(box.rows.start) for box in spare]
        places = Counter(f"under `{section.heading}`" if section else "at the top" for section in sections)
        return tuple(f"No task holds the {counted(count, 'open item')} {place}." for place, count in places.items())

    def _sections(self) -> list[Section]:
        sections = []
        ends = dict.fromkeys(range(1, 7), len(self.rows))  # where a section of each level would end
        for index, token in reversed(list(enumerate(self.tokens))):
            if token.type == "heading_open" and token.level == 0:
                level = int(token.tag[1])
                rows = _rows(token)
                heading = " ".join(self.tokens[index + 1].content.split())
                sections.append(Section(level, heading, rows.start + 1, range(rows.stop, ends[level])))
                ends |= dict.fromkeys(range(level, 7), rows.start)
        return sections[::-1]

    def _boxes(self) -> Iterable[Box]:
        for item, inline in zip(self.tokens, self.tokens[2:], strict=False):
            if item.type != "list_item_open" or inline.type != "inline":
                continue
            first = _rows(inline).start
            match = _BOX.match(self.rows[first])
            if match and inline.content.startswith(match["box"].rstrip()):
                text = " ".join(inline.content.removeprefix(match["box"].rstrip()).split())
                rows = range(first, self._end_of(_rows(item)))
                position = self._starts[first] + match.start("mark")
                yield Box(rows, text, _rows(inline).stop, position, match["mark"], bool(match["star"]))

    def _end_of(self, item: range) -> int:
        """Return the row at which a list item ends.

        People nest under `1.` with two spaces, where Markdown wants three.
        """
        depth = _indent(self.rows[item.start]) + 2
        end = item.stop
        while end < len(self.rows) and (not self.rows[end].strip() or _indent(self.rows[end]) >= depth):
            end += 1
        return end

    def _examples(self, like_boxes: list[int]) -> set[int]:
        """Return the rows of code blocks and comments, where a box is no task."""
        closed: set[int] = set()
        indented: set[int] = set()
        for index, token in enumerate(self.tokens):
            rows = _rows(token)
            if token.type == "fence" or _is_comment(token):
                if not _is_closed(token, self.rows[rows[-1]]) and any(row in rows for row in like_boxes):
                    raise LineError(rows.start + 1, "this block is never closed, and hides the boxes below. Close it")
                closed.update(rows)
            elif token.type.endswith("list_open") and token.level == 0 and _indent(self.rows[rows.start]) >= 4:
                follows_prose = index > 0 and self.tokens[index - 1].type == "paragraph_close"
                if follows_prose and not self.rows[rows.start - 1].strip():
                    indented.update(row for row in rows if _indent(self.rows[row]) >= 4)
        # Indented boxes are an example only beside others. Alone, they are the list.
        return closed | indented if set(like_boxes) - closed - indented else closed


def _nesting(sections: list[Section]) -> dict[Section, list[Section]]:
    """Returns, for each section, those that hold it and then itself."""
    nesting = {}
    path: list[Section] = []
    for section in sections:
        path = [*(outer for outer in path if outer.level < section.level), section]
        nesting[section] = path
    return nesting


def _refuse_unfit(rows: list[str], like_boxes: list[int]) -> None:
    if len(like_boxes) > _MOST_BOXES:  # known before parsing, which would be slow
        limit = f"{_MOST_BOXES:,} boxes, and the limit is {MOST_TASKS:,} tasks"
        raise LineError(like_boxes[_MOST_BOXES] + 1, f"the list has more than {limit}. Split it into several")
    for line, row in enumerate(rows, 1):
        if "\0" in row or "\x1b" in row:
            raise LineError(line, "this line holds a NUL or a terminal code, which could hide a task. Remove it")


def _tokens(rows: list[str]) -> list["Token"]:
    """Parse the blocks as CommonMark does, except that a list item may be indented by any amount."""
    from markdown_it import MarkdownIt, rules_block  # slow to import, and most goals have no list

    items = [number for number, row in enumerate(rows) if _BOX.match(row) or _BULLET.match(row)] + [len(rows)]

    def prose_up_to_next_item(state: rules_block.StateBlock, start: int, end: int, silent: bool) -> bool:
        whole = state.lineMax
        state.lineMax = end = min(whole, items[bisect_left(items, start + 1)])
        found = rules_block.lheading(state, start, end, silent) or rules_block.paragraph(state, start, end, silent)
        state.lineMax = whole
        return found

    source = "\n".join(rows) + "\n"
    if front_matter := _FRONT_MATTER.match(source):
        source = "\n" * front_matter[0].count("\n") + source[front_matter.end() :]
    parser = MarkdownIt("commonmark").disable(["code", "reference", "inline", "lheading"])
    parser.block.ruler.at("paragraph", prose_up_to_next_item)
    return parser.parse(source)


def _rows(token: "Token") -> range:
    return range(*token.map) if token.map else range(0)


def _indent(row: str) -> int:
    expanded = row.expandtabs(4)
    return len(expanded) - len(expanded.lstrip(" "))


def _is_comment(token: "Token") -> bool:
    return token.type == "html_block" and token.content.lstrip().startswith("<!--")


def _is_closed(block: "Token", last_row: str) -> bool:
    if block.type == "fence":
        return len(_rows(block)) > 1 and last_row.strip(" \t>").startswith(block.markup)
    return "-->" in last_row
