"""The message of the commit that holds a goal's work."""

import re
import textwrap

from donewhen.proof.rows import Audit
from donewhen.report.markdown import spending
from donewhen.result import Result
from donewhen.system import text

WIDTH = 72


def subject(objective: str) -> str:
    """Return the objective's first line as plain words. Git would drop a line that starts with `#`."""
    lines = (
        re.sub(r"^(?:[#>]+|[-*+] |[-=`]{3,}\w*|\s)+|[\s#]+$", "", line) for line in text.safe(objective).split("\n")
    )
    line = " ".join(next(filter(None, lines), "Work on a goal").replace("**", "").split())
    if len(line) <= WIDTH:
        return line
    whole_words = line[:WIDTH].rpartition(" ")[0].rstrip(" ,;:.")
    return f"{whole_words or line[: WIDTH - 1]}…"


def of(objective: str, result: Result, audit: Audit) -> str:
    title, body = subject(objective), re.sub(r"(?m)^#+ *", "", text.safe(objective).strip())
    paragraphs = [title] if body == title else [title, body.removeprefix(f"{title}\n").strip()]
    verdict = f"Verdict: {result.outcome}, since {text.one_line(result.reason)} ({spending(result)})."
    rows = (f"- {row.id} is {row.status}: {text.one_line(row.evidence, 600)}" for row in audit.rows)
    wrapped = (
        textwrap.fill(row, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        for row in rows
    )
    return "\n\n".join([*paragraphs, textwrap.fill(verdict, WIDTH), "\n".join(wrapped)])
