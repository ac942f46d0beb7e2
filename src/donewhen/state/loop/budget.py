"""Tells which of a goal's limits has been reached."""

from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.system import text


def exhausted(cursor: Cursor) -> Decision | None:
    """Return the stop for the first limit that is reached, if one is."""
    runs = cursor.budget.runs
    if cursor.effort.iteration >= runs:
        return Decision("exhausted", f"the limit of {text.counted(runs, 'run')} is reached", "runs")
    return overspent(cursor)


def overspent(cursor: Cursor) -> Decision | None:
    """Do as `exhausted`, for the limits that can be crossed in mid-beat."""
    limits = cursor.budget
    effort = cursor.effort
    if (effort.usage.tokens or 0) >= limits.tokens:
        return Decision("exhausted", f"the limit of {limits.tokens:,} tokens is reached", "tokens")
    if limits.time is not None and effort.seconds >= limits.time:
        return out_of_time(cursor)
    if limits.cost is not None and (effort.usage.cost_usd or 0) >= limits.cost:
        return out_of_money(cursor)
    return None


def out_of_time(cursor: Cursor) -> Decision:
    return Decision(
        "exhausted", f"the time limit of {text.duration(cursor.contract.limits['time'])} is reached", "time"
    )


def out_of_money(cursor: Cursor) -> Decision:
    return Decision("exhausted", f"the cost limit of ${cursor.contract.limits['cost']:.2f} is reached", "cost")
