"""Says what a refusal by a model's server means for the loop. Only a CLI's own errors may be passed in."""

import re
import time

from donewhen.agents.base import Trouble
from donewhen.system import text

_UNABLE = {401: "it cannot log in", 402: "it has no credit", 403: "it was refused access", 404: "it has no such model"}
_WAIT = {408: "its server timed out", 429: "it is rate-limited", 499: "its server gave up"}
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhd])[a-z]* ?"

BAD_LOGIN, NO_CREDIT, NO_MODEL, RATE_LIMITED, OVERLOADED = 401, 402, 404, 429, 503


def refusal(status: int, message: str, until: float | None = None) -> Trouble | None:
    """None if the HTTP status blames the request itself, which makes it an ordinary failure."""
    said = text.one_line(message)
    if status in _UNABLE:
        return Trouble("unable", f"{_UNABLE[status]} ({said})")
    if status in _WAIT or 500 <= status < 600:
        return Trouble("wait", f"{_WAIT.get(status, 'its server is overloaded')} ({said})", until or _reset(message))
    return None


def unreachable(message: str) -> Trouble:
    return Trouble("wait", f"it cannot reach its server ({text.one_line(message)})")


def _reset(message: str) -> float | None:
    """The time meant by "try again in 20s" or "will reset after 2h3m4s"."""
    named = re.search(rf"(?:retry|try again|resets?) (?:in|after) ((?:{_SPAN})+)", message, re.IGNORECASE)
    spans = re.findall(_SPAN, named[1].lower()) if named else []
    return time.time() + sum(float(number) * _UNITS[unit] for number, unit in spans) if spans else None
