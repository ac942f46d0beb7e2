"""The prompt that the planner gets."""

from donewhen.system import templates, text

ATTEMPTS = 3


def prompt(objective: str, suite: str | None, *, held_out: bool, attempt: int = 1, objection: str = "") -> str:
    facts = {"objective": objective, "suite": suite, "held_out": held_out, "attempt": attempt, "attempts": ATTEMPTS}
    return templates.render(__package__, "prompt.md.j2", **facts, objection=text.head(text.safe(objection), 4000))
