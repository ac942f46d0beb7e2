"""The prompt that an agent gets for a beat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from donewhen.goal.lists import Task
from donewhen.goal.model import EXAMINATION, TASK, Goal
from donewhen.proof.rows import Audit, Finding, Row, conceal, hidden_paths
from donewhen.result import TaskResult
from donewhen.state.inbox.base import Snapshot
from donewhen.state.loop.cursor import Cursor
from donewhen.system import noise, templates, text

LARGEST = 31_000
_STUCK_AFTER = 3  # audits in a row with the same failure
_PASSAGE = 4  # the fewest lines of output that count as a repetition


@dataclass(frozen=True)
class Brief:
    """What the envelope says that is not in the goal, the cursor or the audit."""

    protected: list[str]
    record: str | None = None
    snapshot: Snapshot | None = None
    largest: int = LARGEST
    task: Task | None = None
    other_tasks: Sequence[TaskResult] = ()
    may_end_with_red_tests: bool = False
    """Whether `TESTS FIRST` is open to this task."""
    earlier_notes: Sequence[tuple[str, str]] = ()
    """For each earlier task, the oldest first: its title, and what its agent said at the end."""
    merge_note: str = ""
    """Tells of a conflict or a red merge that the agent is to settle."""


@dataclass(frozen=True)
class _Room:
    """How much the envelope may show. All but `rows` count bytes."""

    output: int = 400
    line: int = 300
    rows: int = 1000
    words: int = 24_000


_EVER_LESS_ROOM = (
    # First for what checks printed, then for the list of requirements, and last for what people wrote.
    _Room(output=6000, line=1500),
    _Room(output=3000, line=1000),
    _Room(output=1200, line=600),
    _Room(),
    _Room(rows=100),
    _Room(rows=30),
    _Room(rows=10),
    _Room(rows=10, words=12_000),
    _Room(rows=5, words=3000),
    _Room(rows=1, words=1000),
)


def envelope(goal: Goal, cursor: Cursor, audit: Audit, brief: Brief) -> str:
    """Return the prompt for the beat that `cursor` already counts.

    Secrets are masked in all but the objective, so a copy that is kept or shown must be masked again.
    """
    audit = audit.public(goal)
    hidden = hidden_paths(goal)
    unproved = [finding for row in audit.open for finding in row.unproved]
    facts = {
        "goal": goal,
        "cursor": cursor,
        "brief": brief,
        "requirements": [row for row in audit.rows if row.is_users],
        "task_row": TASK if brief.task else None,
        "failures": _alike(audit.open),
        "stuck": [row.id for row in audit.open if _is_stuck(row)],
        "has_failing_command": any(map(_is_a_failing_command, unproved)),
        "has_output": any(finding.verdict.detail for finding in unproved),
        "is_for_a_person": _is_for_a_person,
        "broke": _broken_by_last_beat(cursor),
        "tried": _earlier_beats(cursor),
        "protected": [conceal(line, hidden) for line in brief.protected],
        "demands_a_test": any(check.suite and check.suite.fail_to_pass for check in goal.required_checks),
        "budget": _budget_left(cursor),
    }
    for room in _EVER_LESS_ROOM:
        rest = templates.render(__package__, "envelope.md.j2", **facts, room=room, shown=_Outputs(room.output).shown)
        content = "\n\n".join([*_opening(goal, cursor, brief, room), rest])
        # An agent that echoes its envelope must not shake hands by that, whatever the checks printed.
        content = "\n".join(f"> {line}" if line == brief.record else line for line in content.split("\n"))
        if len(content.encode()) <= brief.largest:
            break
    return text.head(content, brief.largest)


def _opening(goal: Goal, cursor: Cursor, brief: Brief, room: _Room) -> Iterator[str]:
    """Yield the first paragraphs. They stand outside the template, which masks all that it is given."""
    yield f"# Goal {goal.id}, beat {cursor.effort.iteration}"
    if brief.merge_note:
        note = conceal(text.safe(brief.merge_note), hidden_paths(goal))
        yield f"**Settle this first:** {_excerpt(note.strip(), room.words // 4)}"
    yield _excerpt(text.printable(goal.objective).strip(), room.words)


def _excerpt(content: str, size: int) -> str:
    """Return the text, without its middle if it is too long. Failing tests come first, and a task or a summary last."""
    if len(content.encode(errors="replace")) <= size:
        return content
    return f"{text.head(content, size // 2)}\n[left out, for lack of room]\n{text.tail(content, size // 2)}"


class _Outputs:
    """Shows what the checks printed, leaving out each passage that an earlier check printed too."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._seen: set[tuple[str, ...]] = set()

    def shown(self, output: str) -> str:
        lines = _excerpt(output, self._size).split("\n")
        plain = [noise.less_noise(line) for line in lines]
        passages = [tuple(plain[start : start + _PASSAGE]) for start in range(len(lines) - _PASSAGE + 1)]
        repeated = {start + n for start, each in enumerate(passages) if each in self._seen for n in range(_PASSAGE)}
        self._seen.update(passages)
        kept = []
        for number, line in enumerate(lines):
            if number not in repeated:
                kept.append(line)
            elif number - 1 not in repeated:
                kept.append("[the same lines as shown above]")
        return "\n".join(kept)


def _alike(rows: list[Row]) -> list[list[Row]]:
    """Group the rows that fail in just the same way."""
    groups: dict[object, list[Row]] = {}
    for row in rows:
        findings = [(each.evidence, noise.fingerprint(each.verdict.detail)) for each in row.unproved]
        commands = [each.check and each.check.script for each in row.unproved]
        groups.setdefault((row.status, row.next_action, *commands, *findings), []).append(row)
    return list(groups.values())


def _is_stuck(row: Row) -> bool:
    return row.is_users and row.repeats >= _STUCK_AFTER and not row.awaits_only_a_person


def _is_a_failing_command(finding: Finding) -> bool:
    return finding.verdict.status == "contradicted" and finding.verdict.exit_code is not None


def _is_for_a_person(row: Row, finding: Finding) -> bool:
    """Tell whether the check passes but could not be tried further. Why not is kept from the agent."""
    return finding.needs_a_person and not (finding.is_signoff or finding.is_review or row.id == EXAMINATION)


def _broken_by_last_beat(cursor: Cursor) -> str:
    """Return what the last beat broke, unless a restore has undone it or it belongs to an earlier drain."""
    if not cursor.beats or cursor.beats[-1].number <= cursor.earlier_beats:
        return ""
    last = cursor.beats[-1]
    is_undone = any(remark.kind == "restore" and remark.after_beat >= last.number for remark in cursor.remarks)
    return "" if is_undone else last.broke


def _earlier_beats(cursor: Cursor) -> list[str]:
    """Return a line for each of the last beats, and for each restore that has undone some of them."""
    beats = [beat for beat in cursor.beats if beat.number > cursor.earlier_beats]
    lines = []
    for beat in beats[-8:]:
        lines.append(beat.summary)
        lines += [each.words for each in cursor.remarks if each.kind == "restore" and each.after_beat == beat.number]
    return lines


def _budget_left(cursor: Cursor) -> str:
    limits = cursor.budget
    usage = cursor.effort.usage
    parts = [f"{text.counted(limits.runs - cursor.effort.iteration, 'run')} after this one"]
    parts.append(f"{max(limits.tokens - (usage.tokens or 0), 0):,} tokens")
    if limits.time:
        parts.append(text.duration(max(cursor.time_left, 0)))
    if limits.cost:
        parts.append(f"${max(limits.cost - (usage.cost_usd or 0), 0):.2f}")
    return ", ".join(parts)
