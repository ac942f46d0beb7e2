"""Puts words into Markdown, so that all that users, agents and checks wrote stays text."""

import re

from donewhen.system import text

_URL = r"(?<![A-Za-z])(?i:https?://|www\.)[^\s`|<>]*[^\s`|<>.,:;!?)'\"]"
_SPECIAL = re.compile(rf"({_URL})|[&<>\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)](?!\d)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def escaped(words: str) -> str:
    """Return Markdown that reads as the words do, on one line."""
    return _SPECIAL.sub(_harmless, " ".join(text.safe(words).split()))


def _harmless(found: re.Match[str]) -> str:
    if url := found[1]:  # a bare URL would become a link, in which backslashes show
        return f"`{url}`"
    return _ENTITIES.get(found[0], f"\\{found[0]}")


def folded(summary: str, content: str, *, is_open: bool = False) -> str:
    """Return a section that a click on `summary`, which is HTML, folds and unfolds."""
    return f"<details{' open' if is_open else ''}><summary>{summary}</summary>\n\n{content}\n\n</details>"


def sentence(words: str) -> str:
    """Return the words escaped, with one punctuation mark at their end."""
    words = escaped(words)
    return words if words.endswith((".", "?", "!", "…", "。")) else f"{words}."


def code(words: str) -> str:
    words = " ".join(text.safe(words).split())
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", words))])
    return f"{ticks} {words} {ticks}" if "`" in words else f"`{words}`"
