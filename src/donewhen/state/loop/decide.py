"""The decision table."""

from dataclasses import replace

from donewhen.goal.model import EXAMINATION
from donewhen.proof.rows import Audit
from donewhen.state.loop.cursor import STOPS, Cursor, Decision
from donewhen.system import text


def exhausted(cursor: Cursor) -> Decision | None:
    limits, effort = cursor.budget, cursor.effort
    if effort.iteration >= limits.runs:
        return Decision("exhausted", f"the limit of {text.counted(limits.runs, 'run')} is reached", "runs")
    return overspent(cursor)


def overspent(cursor: Cursor) -> Decision | None:
    """The limits that can be crossed in mid-beat."""
    limits, effort = cursor.budget, cursor.effort
    if (effort.usage.tokens or 0) >= limits.tokens:
        return Decision("exhausted", f"the limit of {limits.tokens:,} tokens is reached", "tokens")
    if limits.time and effort.seconds >= limits.time:
        return Decision("exhausted", f"the time limit of {text.duration(limits.time)} is reached", "time")
    if limits.cost and (effort.usage.cost_usd or 0) >= limits.cost:
        return Decision("exhausted", f"the cost limit of ${limits.cost:.2f} is reached", "cost")
    return None


def _what_else_waits(cursor: Cursor, audit: Audit) -> str:
    action, notes = cursor.effort.action, []
    if unsigned := [row.id for row in audit.open if any(f.is_signoff for f in row.unproved)]:
        notes.append(f"; a sign-off is open for {text.listing(unsigned)}")
    if action and action.blocked:
        notes.append(f"; {action.agent} is blocked: {action.blocked}")
    return "".join(notes)


def decide(cursor: Cursor, audit: Audit, *, must_stop: bool = False) -> Decision:
    """Decide what follows an audit that `cursor` has absorbed. `must_stop` says that a person has asked for an end."""
    decision = _first_rule_that_fits(cursor, audit)
    if must_stop and decision.outcome == "running":
        return Decision("interrupted", "a person asked it to stop")
    return decision


def _first_rule_that_fits(cursor: Cursor, audit: Audit) -> Decision:
    limit, stall, streak, tree = exhausted(cursor), cursor.budget.stall, cursor.streak, audit.tree.id
    if cursor.requests.guided and not limit:
        return Decision("running", "there is new guidance")
    if not audit.open:
        idle = "" if cursor.effort.iteration else ". The goal was already met, and nothing was done"
        return Decision("proved", audit.verdict + idle)
    if cursor.decision.outcome in STOPS and cursor.decision.cause not in (
        "mend",
        "tool",
        "examiner",
    ):  # these end once mended
        return cursor.decision
    if limit:
        return replace(limit, reason=limit.reason + _what_else_waits(cursor, audit))
    if disputed := cursor.examination.disputed:
        reason = f"the agent disputes {text.listing([each.test for each in disputed])}, which the examiner has kept"
        return Decision("escalated", text.safe(reason), "dispute", tree)
    if all(row.awaits_only_a_person for row in audit.open):
        stuck = [row for row in audit.open if not all(finding.is_signoff for finding in row.unproved)]
        names = text.listing([row.id for row in audit.open])
        if [row.id for row in stuck] == [EXAMINATION]:
            return Decision("escalated", stuck[0].evidence, "examiner", tree)
        if stuck:
            return Decision("escalated", f"a trial could not be run for {names}", "mend", tree)
        if cursor.effort.iteration:
            return Decision("escalated", f"only sign-offs are open: {names}", "signoff", tree)
    lacking = [finding.evidence for row in audit.open for finding in row.unproved if finding.verdict.lacks_a_tool]
    if lacking and not (cursor.beat_number or cursor.requests.lifts):
        return Decision("escalated", f"{lacking[0]}, so no agent has been started", "tool", tree)
    if streak.blocked:
        return Decision("escalated", streak.blocked, stopped_on=tree)
    if streak.insists:
        reason = (
            f"all that is open is the agent's change to {text.listing(list(streak.to_accept))}, which needs a person"
        )
        return Decision("escalated", reason, stopped_on=tree)
    if len(streak.rungs) >= stall and len(set(streak.rungs)) > 1:
        reason = f"{stall} beats in a row ended in the same failure, under more than one agent"
        return Decision("escalated", reason, stopped_on=tree)
    if streak.stalled >= stall:
        reason = f"{text.counted(stall, 'beat')} brought no new evidence"
        if any(beat.files for beat in cursor.beats[-stall:]):
            reason += ", though files changed. If the work is advancing, give the goal a `metric` that shows it"
        return Decision("stalled", reason, stopped_on=tree)
    patience = cursor.budget.patience
    if patience and streak.fruitless >= patience:
        reason = f"in {text.counted(patience, 'beat')}, no test passed and no metric was reached for the first time"
        return Decision("stalled", reason, stopped_on=tree)
    return Decision("running", audit.verdict)
