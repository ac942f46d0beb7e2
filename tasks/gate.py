"""The gates: each requirement is judged in a task run of its own, and together they make an audit."""

import functools
from collections.abc import Callable
from dataclasses import replace

from donewhen.agents.base import Usage
from donewhen.goal import task_goals
from donewhen.proof.audit import audit
from donewhen.proof.examination import Examination
from donewhen.proof.options import AuditOptions
from donewhen.proof.rows import Audit, Row
from donewhen.report import folder
from donewhen.state import list_guard
from donewhen.state.loop.cursor import Cursor
from donewhen.state.prefect.claim import Claim
from donewhen.system.observer import observer
from donewhen.tasks.context import Context
from donewhen.tasks.step import Ending, step


def _ending(row: Row) -> Ending:
    return Ending(row.status.title(), row.evidence, row.status == "proved")


@step(title=lambda claim, stage, name, judge: f"{stage} · gate · {name}", ending=_ending)
def gate(claim: Claim, stage: str, name: str, judge: Callable[[], Row]) -> Row:
    """Mark one requirement proved, weak, missing or contradicted."""
    _announce(claim, stage, f"checking {name}")
    return judge()


def run_gates(context: Context, cursor: Cursor, on_examined: Callable[[Cursor], object]) -> Audit:
    """Audit the workspace. `on_examined` gets the cursor whenever the examiner has been paid for something."""

    def examined(examination: Examination, spent: Usage) -> None:
        on_examined(cursor.with_examination(examination, spent))

    list_guard.put_back(context.state, context.workspace)
    options = replace(options_for(context, cursor, stage_of(cursor)), on_examined=examined)
    file = task_goals.without_its_change(context.file) if context.task and options.no_test else context.file
    return audit(file, context.workspace, context.baseline, options)


def options_for(context: Context, cursor: Cursor, stage: str) -> AuditOptions:
    last = cursor.last_action
    return AuditOptions(
        env=context.environment(cursor),
        signature=context.state.signature,
        gate=functools.partial(gate, context.claim, stage),
        announce=functools.partial(_announce, context.claim, stage),
        failed_on=cursor.effort.failed_on,
        written=(last.wrote if last else ()) if context.snapshot else None,
        logs=folder.made(context.file, "beats", str(cursor.beat_number)) if cursor.in_a_beat else None,
        opinions=cursor.opinions,
        allowance=cursor.allowance,
        examination=cursor.examination.raising(last.disputes if last and cursor.in_a_beat else ()),
        earlier_examinations=context.in_list.examinations,
        has_acted_well=not ((last and last.failure) or (cursor.conflicts and not cursor.in_a_beat)),
        no_test=context.no_test(cursor),
    )


def stage_of(cursor: Cursor) -> str:
    """Return what to call the next audit."""
    return cursor.beat_name if cursor.in_a_beat else "start"


def _announce(claim: Claim, stage: str, activity: str) -> None:
    claim.activity = f"{stage} · {activity}"
    observer().show(claim.activity)
