"""Keeps an agent's last message for people: whole, shortened, and as one sentence."""

import re

from donewhen.system import text
from donewhen.system.output import Log

LONGEST = 200_000
"""In bytes. A longer message loses its middle."""
LONGEST_OPENING = 2000
"""In characters."""

_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_TITLE = re.compile(r"#{1,6}\s.*|\*\*[^*.!?]+\*\*:?")
_BOLD = re.compile(r"(?<!\S)\*\*([^*\s][^*]*)\*\*(?![\w/*])")
_LINE_MARK = re.compile(r"^(?:#{1,6}|[-*+>•]|\d{1,3}[.)])\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)\s+(?![a-z])|(?<=[。！？])")


def whole(log: Log) -> str:
    """Return the message that `log` took, with secrets masked and terminal codes removed."""
    said = log.excerpt(LONGEST).replace("\ufeff", "")
    if len(said.encode()) <= LONGEST:
        return said
    return f"{text.head(said, LONGEST // 2)}\n\n[The middle is left out.]\n\n{text.tail(said, LONGEST // 2)}"


def opening(message: str) -> str:
    """Return the message, or its start if it is long."""
    return message if len(message) <= LONGEST_OPENING else message[: LONGEST_OPENING - 1].rstrip() + "…"


def headline(message: str) -> str:
    """Return the first sentence of the message. A title or a line of code is taken only if there is no prose."""
    prose: list[str] = []
    others: list[str] = []
    fence = ""
    for line in (line.strip()[:1000] for line in message.split("\n")):
        if found := _FENCE.match(line):
            if not fence:
                fence = found[0]
            elif line.startswith(fence):
                fence = ""
        elif any(map(str.isalnum, line)):
            (others if fence or _TITLE.fullmatch(line) else prose).append(line)
    first = _BOLD.sub(r"\1", _LINE_MARK.sub("", next(iter(prose + others), "")))
    return text.one_line(_SENTENCE_END.split(first, maxsplit=1)[0], 160)
