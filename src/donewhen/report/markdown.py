"""The audit and the state table as Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence

from donewhen.goal import confinement
from donewhen.goal.model import Goal
from donewhen.proof.rows import Audit, Finding, Row, conceal, hidden_paths
from donewhen.report import basis
from donewhen.report.markup import code, escaped, folded, sentence
from donewhen.result import RequirementResult, Result
from donewhen.state.loop.cursor import Beat
from donewhen.system import text

_HOW = {"A": "added", "D": "deleted"}
_ASIDE = re.compile(r"; no canary was tried[^;]*")
_LONG_WORD = re.compile(r"\S{21,}")
_PIECE = re.compile(r"(?:\\.|&\w+;|.){1,12}")
"""A few characters of a cell, which end neither in an escape nor in an entity."""


def without_asides(evidence: str) -> str:
    """Return the evidence less the remarks on donewhen's own workings, which only a detailed report has room for."""
    return _ASIDE.sub("", evidence)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([escaped(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def with_narrow_tables(report: str) -> str:
    """Let the long words in a report's tables break, at spaces of no width. Prefect's UI never breaks a word."""

    def breakable(word: re.Match[str]) -> str:
        return "\u200b".join(_PIECE.findall(word[0]))

    return re.sub(r"(?m)^\| .* \|$", lambda row: _LONG_WORD.sub(breakable, row[0]), report)


def _name(row: RequirementResult) -> str:
    return row.id if row.required else f"{row.id} (optional)"


def spending(result: Result) -> str:
    return f"{text.counted(result.iteration, 'beat')}, {text.spent(result.tokens, result.cost_usd)}"


def status_table(result: Result) -> str:
    """Return the table of requirements. An open row adds the next action, and any owner but the agent."""
    rows = result.requirements
    columns = {
        "requirement": [_name(row) for row in rows],
        "status": [str(row.status) for row in rows],
        "evidence": [without_asides(row.evidence) for row in rows],
    }
    if any(row.status != "proved" for row in rows):
        if any(owners := ["" if row.owner == "agent" else row.owner for row in rows]):
            columns["owner"] = owners
        columns["next action"] = [row.next_action for row in rows]
    return _table(list(columns), zip(*columns.values(), strict=True))


def state(result: Result) -> str:
    cells = ([_name(r), without_asides(r.evidence), r.status, r.owner, r.next_action] for r in result.requirements)
    table = _table(["requirement", "evidence", "status", "owner", "next action"], cells)
    return f"# {escaped(result.goal)}: {result.outcome}\n\n{table}\n"


def changes(result: Result) -> list[str]:
    if not result.changes:
        return []
    first = sorted(result.changes, key=lambda change: not change.needs_person)
    cells = (
        [c.path, c.kind, text.listing(c.tests, 10), "yes" if c.needs_person else "no", c.note] for c in first[:200]
    )
    parts = ["## Changes to the tests", _table(["path", "kind", "tests", "needs a person", "note"], cells)]
    parts += [f"And {len(first) - 200} more."] if len(first) > 200 else []
    return [*parts, text.fenced(result.patch, "diff")] if result.patch else parts


def files_changed(diff: Mapping[str, str], hidden: list[str]) -> list[str]:
    lines = [f"- {_HOW.get(how, 'modified')} {code(conceal(path, hidden))}" for path, how in list(diff.items())[:100]]
    lines += [f"- and {len(diff) - 100:,} more"] if len(diff) > 100 else []
    return [f"## {text.counted(len(diff), 'file')} changed", "\n".join(lines)] if diff else []


def _beats(beats: Sequence[Beat], hidden: list[str]) -> list[str]:
    def cells(beat: Beat) -> list[str]:
        if beat.changed is None and not beat.agent:  # the cursor's first format kept only a summary
            return [str(beat.number), "", "", "", "", beat.summary]
        more = (beat.changed or len(beat.files)) - 5
        changed = conceal(", ".join(beat.files[:5]), hidden) + (f" and {more:,} more" if more > 0 else "")
        tokens = "" if beat.usage.tokens is None else f"{beat.usage.tokens:,}"
        still_open = text.listing(list(beat.open)) or "nothing"
        return [str(beat.number), beat.agent, text.duration(beat.seconds), tokens, changed or "nothing", still_open]

    table = _table(["beat", "agent", "time", "tokens", "changed", "open afterwards"], map(cells, beats[-30:]))
    return ["## Beats" if len(beats) <= 30 else "## The last 30 beats", table] if beats else []


def audit_report(goal: Goal, result: Result, audit: Audit, beats: Sequence[Beat] = ()) -> str:
    """Return the report of one audit, which also serves as the text of a pull request."""
    baseline = f"baseline `{audit.baseline}`" if audit.baseline else "no baseline, so nothing is protected"
    facts = [f"Tree `{audit.tree.id}`", baseline]
    facts += [spending(result)] if result.iteration else []
    facts.append(f"sandbox: {confinement.kind(goal) or 'none'}")
    verdict = "proved" if result.outcome == "proved" else f"not proved ({result.outcome})".replace(" (unproved)", "")
    parts = [
        f"# {escaped(result.goal)}: {verdict}",
        f"**Verdict:** {sentence(result.reason)}",
        f"**Objective:** {escaped(text.head(goal.objective, 2000))}",
        status_table(result),
        " · ".join([*facts, text.now()]),
    ]
    hidden = hidden_paths(goal)
    parts += [*files_changed(audit.diff, hidden), *changes(result), *_beats(beats, hidden), "## Evidence"]
    parts += [part for row in audit.rows for part in evidence(row)]
    return "\n\n".join(parts) + "\n"


def tasks_table(result: Result, *, is_brief: bool = False) -> str:
    """Return the table of tasks, in which a proved one stands under its basis. A brief one fits a form."""
    width = 3 if is_brief else 5
    cells = ([task.id, task.title, basis.standing(task), str(task.beats or ""), task.reason] for task in result.tasks)
    return _table(["task", "title", "basis or status", "beats", "note"][:width], (row[:width] for row in cells))


def list_report(goal: Goal, result: Result, beats: Sequence[Beat]) -> str:
    tally = "\n".join(f"- **{count} {name}**: {meaning}" for name, count, meaning in basis.tally(result.tasks))
    is_done = result.outcome == "proved"
    verdict = "every task is done on the basis below, and the last tree passes" if is_done else result.reason
    parts = [f"# {escaped(goal.id)}: {result.outcome}", f"**Verdict:** {sentence(verdict)}", tally, tasks_table(result)]
    for task in result.tasks:
        if its_beats := [beat for beat in beats if beat.task == task.id]:
            parts += [f"## Task {escaped(task.id)}: {escaped(task.title)}", _beats(its_beats, hidden_paths(goal))[1]]
    return "\n\n".join(parts) + "\n"


def evidence(row: Row) -> list[str]:
    parts = [f"### {escaped(row.id)}: {row.status}"]
    parts += [escaped(row.requirement.description)] if row.requirement.description else []
    return parts + [part for finding in row.findings for part in _finding(finding)]


def _finding(finding: Finding) -> list[str]:
    verdict = finding.verdict
    check = finding.check
    exited = f", exit code {verdict.exit_code}" if check and check.script else ""
    what = f"{code(check.describe())}{exited}: " if check else ""
    line = f"- {what}**{verdict.status}**. {escaped(finding.evidence)}"
    if not verdict.detail:
        return [line]
    if verdict.status == "proved":
        return [line, folded("Output", text.fenced(verdict.detail))]
    return [line, text.fenced(verdict.detail)]
