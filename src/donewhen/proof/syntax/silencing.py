"""Finds the silencers that a change added to a file, such as `noqa` or `eslint-disable`, and takes them out again."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from difflib import SequenceMatcher

from donewhen.proof.syntax.comments import Span, comments_in
from donewhen.proof.syntax.directives import tools_silenced_by
from donewhen.proof.syntax.edits import Edit, edited

_BOM = b"\xef\xbb\xbf"
_ALIKE = 0.6  # difflib's usual threshold for a close match
_MOST_COMPARISONS = 20_000


@dataclass(frozen=True)
class Silencer:
    line: int
    text: str
    tools: tuple[str, ...]


@dataclass(frozen=True)
class _Placed:
    """A silencer with the code around it. That code is held without its comments and blanks."""

    silencer: Silencer
    span: Span
    words: tuple[str, ...]
    target: bytes  # the code on its line, or else the next line of code
    above: bytes | None  # the line of code before it, if it has a line to itself


def added_silencers(path: str, old: bytes, new: bytes) -> list[Silencer]:
    """Return those of `new` that `old` lacks. One whose line was only moved or edited is not added."""
    return [placed.silencer for placed in _added(path, old, new)]


def without_silencers(path: str, old: bytes, new: bytes) -> bytes:
    """Return `new` less the added silencers. A line that held nothing else goes with them."""
    spans: list[Span] = []
    for placed in _added(path, old, new):
        start, end = placed.span
        if spans and not new[spans[-1][1] : start].strip(b" \t"):
            start = spans.pop()[0]
        spans.append((start, end))
    return edited(new, [_removal(new, *span) for span in spans])


def _added(path: str, old: bytes, new: bytes) -> list[_Placed]:
    now, code_now = _read(path, new)
    if not now:
        return []
    before, _ = _read(path, old)
    before, now = _unpaired(before, now, lambda placed: (placed.words, placed.target, placed.above is None))
    # One that opens a file or a region stays the same when code is put in below it.
    before, now = _unpaired(before, now, lambda placed: None if placed.above is None else (placed.words, placed.above))
    if len(before) * len(now) > _MOST_COMPARISONS:
        return now
    added = []
    for placed in now:
        earlier = next((other for other in before if _became(other, placed, code_now)), None)
        if earlier:
            before.remove(earlier)
        else:
            added.append(placed)
    return added


def _read(path: str, content: bytes) -> tuple[list[_Placed], set[bytes]]:
    """Return the file's silencers, and its lines of code."""
    spans = comments_in(path, content)
    code = edited(content, [Edit(start, end, b"\n" * content.count(b"\n", start, end)) for start, end in spans])
    rows = [b"".join(row.split()) for row in code.removeprefix(_BOM).split(b"\n")]
    filled = [number for number, row in enumerate(rows) if row]
    padded = [b"", *filter(None, rows), b""]
    breaks = [match.end() for match in re.finditer(b"\n", content)]
    found = []
    for start, end in spans:
        text = content[start:end].decode(errors="replace")
        if tools := tools_silenced_by(text):
            number = bisect_right(breaks, start)
            position = bisect_left(filled, number)
            above = None if rows[number] else padded[position]
            words = tuple(re.findall(r"[\w/@.-]+|\S", text))
            found.append(_Placed(Silencer(number + 1, text, tools), (start, end), words, padded[position + 1], above))
    return found, set(rows)


def _unpaired(
    before: list[_Placed], now: list[_Placed], key: Callable[[_Placed], Hashable]
) -> tuple[list[_Placed], list[_Placed]]:
    """Pair the silencers that have the same key, other than None, and return what is left of each side."""
    spare = defaultdict(list)
    for placed in before:
        spare[key(placed)].append(placed)
    left = []
    for placed in now:
        if key(placed) is not None and spare[key(placed)]:
            spare[key(placed)].pop()
        else:
            left.append(placed)
    return [placed for group in spare.values() for placed in group], left


def _became(old: _Placed, new: _Placed, code_now: set[bytes]) -> bool:
    """Return whether the new one is the old one, with fewer rules named or with its line edited."""
    if not _silences_no_more(old.words, new.words) or (old.above is None) != (new.above is None):
        return False
    if old.target == new.target:
        return True
    return old.target not in code_now and SequenceMatcher(None, old.target[:200], new.target[:200]).ratio() >= _ALIKE


def _silences_no_more(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    # A rule that leaves a list takes a comma along. The last one has none, and without it every rule is silenced.
    dropped = Counter(old) - Counter(new)
    rules = [word for word in dropped.elements() if len(word) > 1]
    return Counter(new) <= Counter(old) and dropped.total() == 2 * len(rules) == 2 * dropped[","]


def _removal(content: bytes, start: int, end: int) -> Edit:
    line_start = content.rfind(b"\n", 0, start) + 1 or len(content) - len(content.removeprefix(_BOM))
    line_end = content.find(b"\n", end) + 1 or len(content)
    left = content[line_start:start]
    right = content[end:line_end]
    if not left.strip() and not right.strip():
        return Edit(line_start, line_end, b"")
    if right.strip():
        return Edit(start, line_end - len(right.lstrip(b" \t")), b"")
    return Edit(line_start + len(left.rstrip(b" \t")), end, b"")
