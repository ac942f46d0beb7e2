"""The exit code of each outcome, and the words for an error."""

import traceback
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.system import text

EXIT_CODES = {
    "proved": 0,
    "idle": 0,
    "unproved": 1,
    "exhausted": 3,
    "stalled": 4,
    "escalated": 5,
    "unfalsifiable": 6,
    "needs-approval": 7,
    "busy": 8,
    "error": 70,
    "interrupted": 130,
}


def explain(error: BaseException) -> str:
    if isinstance(error, DonewhenError | OSError):
        return text.safe(str(error))
    where = traceback.extract_tb(error.__traceback__)[-1]
    return text.safe(f"unexpected {type(error).__name__}: {error} (in {Path(where.filename).name}, {where.name})")
