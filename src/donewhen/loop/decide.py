"""The decision table."""

from dataclasses import dataclass

from donewhen.loop.cursor import STOPS, Cursor
from donewhen.proof.rows import Audit
from donewhen.result import Outcome
from donewhen.system import text


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    """`running` means one more beat."""
    reason: str


def spent(cursor: Cursor) -> str | None:
    """The limit that has been reached, if any."""
    limits, usage = cursor.budget, cursor.usage
    if cursor.iteration >= limits.runs:
        return f"the limit of {text.counted(limits.runs, 'run')} is reached"
    if (usage.tokens or 0) >= limits.tokens:
        return f"the limit of {limits.tokens:,} tokens is reached"
    if limits.time and cursor.seconds >= limits.time:
        return f"the time limit of {text.duration(limits.time)} is reached"
    if limits.cost and (usage.cost_usd or 0) >= limits.cost:
        return f"the cost limit of ${limits.cost:.2f} is reached"
    return None


def decide(cursor: Cursor, audit: Audit) -> Decision:
    """The first rule that fits. `cursor` has absorbed `audit`."""
    limit, stall, streaks = spent(cursor), cursor.budget.stall, cursor.streaks
    if cursor.guided and not limit:
        return Decision("running", "there is new guidance")
    if not audit.open:
        return Decision("proved", audit.verdict)
    if cursor.outcome in STOPS:
        return Decision(cursor.outcome, cursor.reason)
    if limit:
        return Decision("exhausted", limit)
    if cursor.iteration and all(row.awaits_only_a_person for row in audit.open):
        return Decision("escalated", f"only sign-offs are open: {text.listing([row.id for row in audit.open])}")
    if cursor.blocked:
        return Decision("escalated", cursor.blocked)
    if len(streaks.rungs) >= stall and len(set(streaks.rungs)) > 1:
        return Decision("escalated", f"{stall} beats in a row ended in the same failure, under more than one agent")
    if streaks.stalled >= stall:
        return Decision("stalled", f"{text.counted(stall, 'beat')} brought no new evidence")
    return Decision("running", audit.verdict)
