"""Replaces spans of a file."""

from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    new: bytes


def edited(content: bytes, edits: Iterable[Edit]) -> bytes:
    """Make these edits, whose spans must not overlap. Insertions at one place keep their order."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [content[position : edit.start], edit.new]
        position = edit.end
    return b"".join([*pieces, content[position:]])
