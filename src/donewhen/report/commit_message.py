"""The message of the commit that holds a goal's work."""

import re
import textwrap

from donewhen.goal.lists import Task
from donewhen.goal.model import Goal
from donewhen.result import Basis
from donewhen.state.loop.cursor import Cursor
from donewhen.system import text

WIDTH = 72
_BASES: dict[Basis, str] = {
    "examined": "a test that a second agent wrote blind fails before this change, and passes after it",
    "checked": "a check that a person approved fails before this change, and passes after it",
    "reviewed": "no test shows this change, and a second agent read it and found the objective met",
    "signed": "no test can show this change, and a person read it and signed",
    "tested": "only tests that came with this change show it",
    "unbroken": "the checks that passed before still pass",
}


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


def of(goal: Goal, task: Task | None, cursor: Cursor) -> str:
    """Return the message for the work as it stands: what was asked, the agent's own account, and the basis."""
    asked = text.safe(task.title if task else goal.objective).strip()
    if cursor.checklist and not cursor.effort.iteration:
        return "Tick the tasks that were signed" if cursor.checklist.keys_at("proved") else subject(asked)
    if cursor.checklist:
        asked = "Make the checks of all the tasks pass together"
    title = subject(asked)
    rest = re.sub(r"(?m)^#+ *", "", asked)
    action = cursor.effort.action
    account = re.sub(r"(?m)^#+ *", "", action.account) if action else ""
    if cursor.decision.outcome != "proved" and cursor.decision.cause != "unsigned":
        title = f"Unproved: {title}"
    parts = [title, rest.removeprefix(subject(asked)) if not title.endswith("…") else rest, account, _basis(cursor)]
    return "\n\n".join(_wrapped(part.strip()) if number else part for number, part in enumerate(parts) if part.strip())


def _basis(cursor: Cursor) -> str:
    if basis := cursor.last_audit.basis:
        return f"Basis: {basis} ({_BASES[basis]})."
    if cursor.decision.cause == "unsigned":
        return "Basis: none yet. No test can show this change, and it waits for a person to read it."
    return f"It stopped as {cursor.decision.outcome}: {text.one_line(cursor.decision.reason)}."


def _wrapped(paragraphs: str) -> str:
    """Break long lines of prose, and leave indented ones, which may be code."""
    lines = (
        line
        if line.startswith(("    ", "\t"))
        else textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False)
        for line in paragraphs.split("\n")
    )
    return "\n".join(lines)
