"""The loop. Gates judge the workspace, and a decision follows: retry, escalate or succeed.

A goal, a task of a list and a drain all go round this one loop. An attached session takes it a round at a time.
"""

from donewhen.flows.run import Run
from donewhen.flows.turn import take_a_turn
from donewhen.proof.rows import Audit
from donewhen.state.loop.cursor import Cursor, Next
from donewhen.system import cancel
from donewhen.tasks.decide import decide
from donewhen.tasks.gate import run_gates, stage_of
from donewhen.tasks.publish import publish
from donewhen.tasks.record import record
from donewhen.tasks.ship import shelve, ship_goal


def pursue(run: Run, cursor: Cursor, first: Audit | None = None) -> tuple[Cursor, Audit]:
    """Audit and act in turn, until the gates decide to stop. `first` is the audit of a baseline just taken."""
    while True:
        cursor, audit = judge(run, cursor, first)
        first = None
        match cursor.decision.next_step:
            case Next.RETRY:
                cursor = take_a_turn(run, cursor, audit)  # it saves the cursor before the agent starts
            case Next.ESCALATE:
                shelve(run, cursor, audit)
                return cursor, audit
            case Next.SUCCEED:
                ship_goal(run, cursor, audit)
                return cursor, audit


def judge(run: Run, cursor: Cursor, audit: Audit | None = None) -> tuple[Cursor, Audit]:
    """Run the gates, unless `audit` has, and decide. A decision to stop is saved before anyone is told."""
    cancel.check()
    stage = "baseline" if audit else stage_of(cursor)
    action = cursor.effort.pending if cursor.in_a_beat else None
    audit = audit or run_gates(run, cursor, on_examined=run.save)
    cursor, audit = record(run, cursor, audit)
    guidance, must_stop = run.read_mail()
    cursor = cursor.take_messages(guidance)
    cursor = cursor.with_decision(decide(run, stage, cursor, audit, must_stop))
    if cursor.decision.next_step is not Next.RETRY:
        run.save(cursor)
    publish(run, stage, cursor, audit, action)
    return cursor, audit
