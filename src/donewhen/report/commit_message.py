"""The message of the commit that holds a goal's work."""

import re
import textwrap

from donewhen.goal.lists import Task
from donewhen.goal.model import Goal
from donewhen.report.basis import MEANINGS
from donewhen.state.loop.cursor import Cursor
from donewhen.system import text

WIDTH = 72
_MARKUP = re.compile(r"^(?:[#>]+|[-*+] |[-=`]{3,}\w*|(?:fixup|squash|amend)! |\s)+|\s+#+\s*$")
"""With what git would drop the line, or `rebase --autosquash` would fold the commit into another."""
_BULLET = re.compile(r" *(?:[-*+]|\d+[.)]) +")


def of(goal: Goal, task: Task | None, cursor: Cursor) -> str:
    """Return the message for the work as it stands: what was asked, the agent's own account, and the basis."""
    is_finished = cursor.decision.outcome == "proved" or cursor.decision.cause == "unsigned"
    asked = task.title if task else goal.objective
    if cursor.checklist and cursor.effort.iteration:
        asked = "Make the checks of all the tasks pass together"
    elif cursor.checklist and is_finished and any(each.basis == "signed" for each in cursor.checklist.records.values()):
        return f"Tick the tasks that were signed\n\nBasis: signed ({MEANINGS['signed']})."
    first, rest = _first_line(asked)
    title = subject(first if is_finished else f"Unproved: {first}")
    if title.endswith("…"):
        rest = f"{first}\n{rest}"
    action = cursor.effort.action
    account = action.account if action and not action.failure else ""
    return "\n\n".join(filter(None, [title, _body(rest), _body(account), _basis(cursor)]))


def subject(objective: str) -> str:
    """Return the objective's first line as plain words, cut to fit."""
    line = _first_line(objective)[0]
    if len(line) <= WIDTH:
        return line
    whole_words = line[:WIDTH].rpartition(" ")[0].rstrip(" ,;:.")
    return f"{whole_words or line[: WIDTH - 1]}…"


def _first_line(asked: str) -> tuple[str, str]:
    """Return the first line that has words, less its markup, and all that follows it."""
    lines = text.safe(asked).split("\n")
    for number, line in enumerate(lines, 1):
        if words := " ".join(_MARKUP.sub("", line.replace("**", "")).split()):
            return words, "\n".join(lines[number:])
    return "Work on a goal", ""


def _basis(cursor: Cursor) -> str:
    if cursor.decision.cause == "unsigned" and not cursor.checklist:
        return "Basis: no test shows the change; it is for a person to read and sign."
    if cursor.decision.outcome != "proved" and cursor.decision.cause != "unsigned":
        return _body(f"It stopped as {cursor.decision.outcome}: {text.one_line(cursor.decision.reason).rstrip('.')}.")
    basis = cursor.last_audit.basis or "unbroken"
    return f"Basis: {basis} ({MEANINGS[basis]})."


def _body(words: str) -> str:
    """Return the words with their prose wrapped and their code indented, in lines that git will keep."""
    lines = []
    is_code = False
    for line in text.safe(words).split("\n"):
        if line.lstrip().startswith("```"):
            is_code = not is_code
        elif is_code or line.startswith(("    ", "\t")):
            lines.append(f"{'    ' * is_code}{line}".rstrip())
        elif not re.fullmatch(r"\s*[-=]{3,}\s*", line):
            lines += _wrapped(re.sub(r"^#+ +", "", line))
    # Git takes a line that starts with `#` for a comment, and `git am` ends the message at the others.
    kept = re.sub(r"(?m)^(?=#|---|diff -|Index: )", " ", "\n".join(lines))
    return re.sub(r"\n{3,}", "\n\n", kept).strip("\n")


def _wrapped(line: str) -> list[str]:
    indent = " " * len(bullet[0]) if (bullet := _BULLET.match(line)) else ""
    return textwrap.wrap(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False) or [""]
