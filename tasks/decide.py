"""The decision that follows each audit: retry, escalate or succeed."""

from dataclasses import replace

from donewhen.goal.model import EXAMINATION
from donewhen.proof.rows import Audit
from donewhen.state.loop import budget
from donewhen.state.loop.cursor import STOPS, Cursor, Decision, Next
from donewhen.system import text
from donewhen.tasks.context import Context
from donewhen.tasks.record import fault_in_red_tests
from donewhen.tasks.step import Ending, state_name, step

_MENDABLE = ("mend", "tool", "examiner", "red")
"""The causes of a stop that ends by itself, once its cause is gone."""


def _ending(decision: Decision) -> Ending:
    return Ending("Retry" if decision.next_step is Next.RETRY else state_name(decision.outcome), decision.reason)


@step(title=lambda context, stage, cursor, audit, must_stop: f"{stage} · decide", ending=_ending)
def decide(context: Context, stage: str, cursor: Cursor, audit: Audit, must_stop: bool) -> Decision:
    """Decide what follows an audit that `cursor` has recorded. `must_stop` says that a person has asked for an end."""
    last = cursor.effort.action
    is_red = bool(last and last.tests_first and not last.failure and not fault_in_red_tests(context, audit))
    decision = first_rule_that_fits(cursor, audit, is_red=is_red)
    if decision.next_step is Next.SUCCEED and context.in_list.when_all_holds:
        return context.in_list.when_all_holds(audit)
    if decision.next_step is Next.RETRY and must_stop:
        return Decision("interrupted", "a person asked it to stop")
    return decision


def first_rule_that_fits(cursor: Cursor, audit: Audit, *, is_red: bool = False) -> Decision:
    """Apply the decision table. `is_red` says that the work is failing tests, for the next task to make pass."""
    limit = budget.exhausted(cursor)
    if cursor.requests.guided and not limit:
        return Decision("running", "there is new guidance")
    if not audit.open:
        idle = "" if cursor.effort.iteration else ". The goal was already met, and nothing was done"
        return Decision("proved", audit.verdict + idle)
    if waiting := _is_all_done_but(cursor, audit, is_red=is_red):
        return waiting
    if cursor.decision.outcome in STOPS and cursor.decision.cause not in (*_MENDABLE, "unsigned"):
        return cursor.decision
    if limit:
        return replace(limit, reason=limit.reason + _what_else_waits(cursor, audit))
    return _needs_a_person(cursor, audit) or _goes_nowhere(cursor, audit) or Decision("running", audit.verdict)


def _is_all_done_but(cursor: Cursor, audit: Audit, *, is_red: bool) -> Decision | None:
    """Return the stop for work that is finished, and lacks only what no further beat could bring."""
    tree = audit.tree.id
    action = cursor.effort.action
    if is_red and action:
        return Decision("escalated", f"its failing tests wait for the next task: {action.tests_first}", "red", tree)
    if audit.is_unsigned:
        why = f" ({action.no_test})" if action and action.no_test else ""
        return Decision(
            "escalated", f"no test shows the work{why}, so a person must read it and sign", "unsigned", tree
        )
    if cursor.effort.iteration and all(finding.is_signoff for row in audit.open for finding in row.unproved):
        names = text.listing([row.id for row in audit.open])
        return Decision("escalated", f"only sign-offs are open: {names}", "signoff", tree)
    return None


def _needs_a_person(cursor: Cursor, audit: Audit) -> Decision | None:
    tree = audit.tree.id
    if disputed := cursor.examination.disputed:
        reason = f"the agent disputes {text.listing([each.test for each in disputed])}, which the examiner has kept"
        return Decision("escalated", text.safe(reason), "dispute", tree)
    if all(row.awaits_only_a_person for row in audit.open):
        stuck = [row for row in audit.open if not all(finding.is_signoff for finding in row.unproved)]
        if [row.id for row in stuck] == [EXAMINATION]:
            return Decision("escalated", stuck[0].evidence, "examiner", tree)
        if stuck:
            names = text.listing([row.id for row in audit.open])
            return Decision("escalated", f"a trial could not be run for {names}", "mend", tree)
    lacking = [finding.evidence for row in audit.open for finding in row.unproved if finding.verdict.lacks_a_tool]
    if lacking and not (cursor.beat_number or cursor.requests.lifts):
        return Decision("escalated", f"{lacking[0]}, so no agent has been started", "tool", tree)
    if cursor.streak.blocked:
        return Decision("escalated", cursor.streak.blocked, stopped_on=tree)
    if cursor.streak.insists:
        paths = text.listing(list(cursor.streak.to_accept))
        reason = f"all that is open is the agent's change to {paths}, which needs a person"
        return Decision("escalated", reason, stopped_on=tree)
    return None


def _goes_nowhere(cursor: Cursor, audit: Audit) -> Decision | None:
    tree = audit.tree.id
    streak = cursor.streak
    stall = cursor.budget.stall
    patience = cursor.budget.patience
    has_changed_files = any(beat.files for beat in cursor.beats[-stall:])
    action = cursor.effort.action
    if len(streak.rungs) >= stall and len(set(streak.rungs)) > 1:
        reason = f"{stall} beats in a row ended in the same failure, under more than one agent"
        decision = Decision("escalated", reason, stopped_on=tree)
    elif streak.stalled >= stall:
        reason = f"{text.counted(stall, 'beat')} brought no new evidence"
        if has_changed_files:
            reason += ", though files changed. If the work is advancing, give the goal a `metric` that shows it"
        decision = Decision("stalled", reason, stopped_on=tree)
    elif patience and streak.fruitless >= patience:
        reason = f"in {text.counted(patience, 'beat')}, no test passed and no metric was reached for the first time"
        return Decision("stalled", reason, stopped_on=tree)
    else:
        return None
    if action and action.failure and not has_changed_files:  # as when its login has lapsed
        reason = f"{decision.reason}. {action.agent} fails and changes nothing: {action.failure}"
        return replace(decision, reason=reason, cause="agent")
    return decision


def _what_else_waits(cursor: Cursor, audit: Audit) -> str:
    action = cursor.effort.action
    notes = []
    if unsigned := [row.id for row in audit.open if any(f.is_signoff for f in row.unproved)]:
        notes.append(f"; a sign-off is open for {text.listing(unsigned)}")
    if action and action.blocked:
        notes.append(f"; {action.agent} is blocked: {action.blocked}")
    return "".join(notes)
