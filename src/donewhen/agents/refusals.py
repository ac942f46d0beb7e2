"""Says what a refusal by a model's server means for the loop. Only a CLI's own errors may be passed in."""

import re
import time

from donewhen.agents.base import Trouble
from donewhen.system import text

_UNABLE = {401: "it cannot log in", 402: "it has no credit", 403: "it was refused access", 404: "it has no such model"}
_WAIT = {408: "its server timed out", 429: "it is rate-limited", 499: "its server gave up"}
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhd])[a-z]* ?"
_LEADING_STATUS = re.compile(r"(?:[\w .-]{0,40}error \()?([45]\d\d)\b")
_NO_CREDIT = re.compile(
    r"credit balance is too low|insufficient[_ ](quota|balance|credits)|spend(ing)? cap|credits are depleted", re.I
)
_NO_CONNECTION = re.compile("Connection error|Cannot connect to API|fetch failed|Request timed out|terminated")

BAD_LOGIN = 401
NO_CREDIT = 402
NO_MODEL = 404
RATE_LIMITED = 429
OVERLOADED = 503


def refusal(status: int, message: str, until: float | None = None) -> Trouble | None:
    """Return what an HTTP status means, or None if it blames the request itself, which is an ordinary failure."""
    said = text.one_line(message)
    if status in _UNABLE:
        return Trouble("unable", f"{_UNABLE[status]} ({said})")
    if status in _WAIT or 500 <= status < 600:
        return Trouble("wait", f"{_WAIT.get(status, 'its server is overloaded')} ({said})", until or _reset(message))
    return None


def of_api_error(message: str, status: int = 0, body: str = "") -> Trouble | None:
    """Return what an error means that a CLI for many providers passes on. The status may lead the message."""
    if not status and (leading := _LEADING_STATUS.match(message)):
        status = int(leading[1])
    if status in (400, 403, 429) and _NO_CREDIT.search(f"{message} {body}"):
        status = NO_CREDIT
    if status == 400 and "API key not valid" in message:
        status = BAD_LOGIN
    if not status and _NO_CONNECTION.match(message):
        return unreachable(message)
    return refusal(status, message)


def of_retried_error(message: str) -> Trouble | None:
    """Return the trouble in an error that the CLI thinks worth a retry. With no status, the CLI is believed."""
    if (why := of_api_error(message)) or _LEADING_STATUS.match(message):
        return why
    return Trouble("wait", f"its server turned the request down for now ({text.one_line(message)})", _reset(message))


def unreachable(message: str) -> Trouble:
    return Trouble("wait", f"it cannot reach its server ({text.one_line(message)})")


def _reset(message: str) -> float | None:
    """Return the time meant by "try again in 20s" or "will reset after 2h3m4s"."""
    named = re.search(rf"(?:retry|try again|resets?) (?:in|after) ((?:{_SPAN})+)", message, re.IGNORECASE)
    spans = re.findall(_SPAN, named[1].lower()) if named else []
    return time.time() + sum(float(number) * _UNITS[unit] for number, unit in spans) if spans else None
