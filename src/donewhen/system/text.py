"""Makes text from users, agents and checks safe to show: no secrets, no terminal codes, no floods."""

import functools
import os
import re
import time

MASK = "***"

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|AUTH_STRING", re.IGNORECASE)
# Over HTTP a user name alone may be a token. Elsewhere it is no secret, and SSH needs it.
_URL_CREDENTIALS = re.compile(r"(?<=://)(?:(?<=http://)|(?<=https://)|(?=[^/\s@]{0,256}:))[^/\s]{1,4096}@")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@functools.lru_cache(maxsize=1)
def _secret_names(names: tuple[bytes, ...]) -> list[str]:
    return list(filter(_SECRET_NAME.search, map(os.fsdecode, names)))


def secrets() -> list[str]:
    """Return the values to mask, longest first. Each line of a multi-line value counts by itself too."""
    values = [os.environ[name] for name in _secret_names(tuple(os.environb))]
    parts = {part for value in values for part in (value, *value.splitlines()) if len(part) >= 8}
    return sorted(parts, key=len, reverse=True)


def without_credentials(url: str) -> str:
    return _URL_CREDENTIALS.sub("", url)


def printable(text: str) -> str:
    text = _CONTROLS.sub("", _ESCAPES.sub("", text.replace("\r\n", "\n").replace("\r", "\n")))
    return text.encode(errors="replace").decode()


def safe(text: str | bytes) -> str:
    text = printable(text.decode(errors="replace") if isinstance(text, bytes) else text)
    for secret in secrets():
        text = text.replace(secret, MASK)
    return _URL_CREDENTIALS.sub(f"{MASK}@", text)


def head(text: str, size: int) -> str:
    """Return at most `size` bytes from the start."""
    data = text.encode(errors="replace")
    return text if len(data) <= size else data[: max(size - 3, 0)].decode(errors="ignore") + "…"


def tail(text: str, size: int) -> str:
    """Return at most `size` bytes from the end."""
    data = text.encode(errors="replace")
    return text if len(data) <= size else "…" + data[len(data) - max(size - 3, 0) :].decode(errors="ignore")


def one_line(text: str | bytes, size: int = 300) -> str:
    return head(" ".join(safe(text).split()), size)


def last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].strip()


def fenced(text: str, language: str = "text") -> str:
    """Return a Markdown code block that no text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}"


def listing(items: list[str], most: int = 5) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())


def spent(tokens: int | None, cost_usd: float | None = None) -> str:
    said = "tokens not reported" if tokens is None else counted(tokens, "token")
    return said if cost_usd is None else f"{said}, ${cost_usd:.2f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1 if seconds < 10 else None):g}s"
    hours, rest = divmod(round(seconds), 3600)
    parts = ((hours, "h"), (rest // 60, "m"), (0 if hours else rest % 60, "s"))
    return " ".join(f"{number}{unit}" for number, unit in parts if number)
