"""Searches with a user's regex, which may backtrack for ever."""

import time
from collections.abc import Iterable

from donewhen.errors import DonewhenError


class SlowPattern(DonewhenError):
    def __init__(self, pattern: str) -> None:
        super().__init__(f"the regex `{pattern}` timed out. Write it without nested repeats")


def search(pattern: str, texts: Iterable[str], seconds: float = 2) -> bool:
    """Tell whether the pattern is found in any of the texts."""
    import regex  # unlike `re`, it can be stopped

    compiled = regex.compile(pattern)
    deadline = time.monotonic() + seconds
    try:
        return any(compiled.search(text, timeout=max(deadline - time.monotonic(), 0.01)) for text in texts)
    except TimeoutError:
        raise SlowPattern(pattern) from None
