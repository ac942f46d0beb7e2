"""The prompt that an agent gets for a beat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from donewhen.goal.lists import Task
from donewhen.goal.model import Goal
from donewhen.goal.task_goals import demands_a_test
from donewhen.proof.rows import Audit, conceal, hidden_paths
from donewhen.result import TaskResult
from donewhen.state.inbox.base import Snapshot
from donewhen.state.loop.cursor import Cursor
from donewhen.system import templates, text

LARGEST = 31_000


@dataclass(frozen=True)
class Brief:
    """What the envelope says that is not in the goal, the cursor or the audit."""

    protected: list[str]
    record: str | None = None
    snapshot: Snapshot | None = None
    largest: int = LARGEST
    task: Task | None = None
    other_tasks: Sequence[TaskResult] = ()


def budget_left(cursor: Cursor) -> str:
    limits, usage = cursor.budget, cursor.effort.usage
    parts = [f"{text.counted(limits.runs - cursor.effort.iteration, 'run')} after this one"]
    parts.append(f"{max(limits.tokens - (usage.tokens or 0), 0):,} tokens")
    if limits.time:
        parts.append(text.duration(max(cursor.time_left, 0)))
    if limits.cost:
        parts.append(f"${max(limits.cost - (usage.cost_usd or 0), 0):.2f}")
    return ", ".join(parts)


def _excerpt(detail: str, size: int) -> str:
    """The failing tests come first in a detail, and the end of the output last."""
    short = len(detail.encode(errors="replace")) <= size
    return detail if short else f"{text.head(detail, size // 2)}\n{text.tail(detail, size // 2)}"


def _sizes() -> Iterator[dict[str, int]]:
    """Ever less room: first for what checks printed, then for the list of requirements, last for what people wrote."""
    for detail, line in ((6000, 1500), (3000, 1000), (1200, 600), (400, 300)):
        yield {"detail": detail, "line": line, "rows": 1000, "words": 24_000}
    for rows, words in ((100, 24_000), (30, 24_000), (10, 24_000), (10, 12_000), (5, 3000), (1, 1000)):
        yield {"detail": 400, "line": 300, "rows": rows, "words": words}


def _earlier_beats(cursor: Cursor, task: Task | None) -> list[str]:
    """Return a line for each of the last beats, and for each restore that has undone some of them."""
    if task:
        beats = [beat for beat in cursor.beats if beat.task == task.id] if cursor.effort.iteration > 1 else []
    else:
        beats = [beat for beat in cursor.beats if beat.number > cursor.earlier_beats]
    lines = []
    for beat in beats[-8:]:
        lines.append(beat.summary)
        lines += [r.words for r in cursor.remarks if r.kind == "restore" and r.after_beat == beat.number]
    return lines


def envelope(goal: Goal, cursor: Cursor, audit: Audit, brief: Brief) -> str:
    """`cursor` already counts the beat that this is for."""
    protected = [conceal(line, hidden_paths(goal)) for line in brief.protected]
    tried, last = _earlier_beats(cursor, brief.task), cursor.beats[-1] if cursor.beats else None
    restored = any(remark.kind == "restore" and last and remark.after_beat >= last.number for remark in cursor.remarks)
    broke = last.broke if last and tried and not restored else ""
    facts = {"goal": goal, "cursor": cursor, "audit": audit.public(goal), "budget": budget_left(cursor)}
    facts |= {"brief": brief, "tried": tried, "broke": broke, "protected": protected}
    facts |= {"demands_a_test": demands_a_test(goal), "excerpt": _excerpt}
    for room in _sizes():
        content = templates.render(__package__, "envelope.md.j2", **facts, room=room)
        # An agent that echoes its envelope must not shake hands by that, whatever the checks printed.
        content = "\n".join(f"> {line}" if line == brief.record else line for line in content.split("\n"))
        if len(content.encode()) <= brief.largest:
            break
    return text.head(content, brief.largest)
