"""A beat, as the terminal and Markdown show it."""

from collections.abc import Sequence

from donewhen.agents.action import Action
from donewhen.proof.rows import Audit
from donewhen.report.markdown import evidence
from donewhen.report.markup import code, escaped, sentence
from donewhen.state.loop.cursor import Beat, Remark
from donewhen.system import text

LONGEST_PATCH = 50_000


def as_json(beat: Beat) -> dict[str, object]:
    spent = {"seconds": round(beat.seconds, 1), "tokens": beat.usage.tokens, "cost_usd": beat.usage.cost_usd}
    told = {"said": beat.said, "broke": beat.broke, "task": beat.task or None}
    return {"beat": beat.number, "agent": beat.agent, "files": beat.files, "open": beat.open, **spent, **told}


def heading(beat: Beat) -> str:
    agent = beat.agent or "no agent"
    tokens = text.spent(beat.usage.tokens)
    return f"beat {beat.number} · {agent} · {text.duration(beat.seconds)} · {tokens}"


def as_lines(beat: Beat) -> str:
    changed = f"changed {text.listing(list(beat.files), 8) or 'nothing'}"
    if beat.changed is None or not (beat.agent or beat.seconds):  # git knows more of it than the cursor does
        lines = [f"beat {beat.number} · {changed}", beat.summary]
    else:
        still_open = text.listing(list(beat.open), 8) or "nothing"
        lines = [heading(beat), beat.said and f"said: {beat.said}", f"{changed}; open: {still_open}", beat.broke]
    return "\n  ".join(text.one_line(line, 1200) for line in lines if line)


def log_entries(beats: Sequence[Beat], remarks: Sequence[Remark]) -> list[str]:
    """Return the beats in order, grouped by task, with what people did between them."""
    entries = [(remark.after_beat, 2, _as_line(remark)) for remark in remarks]
    for before, beat in zip([None, *beats], beats, strict=False):
        if beat.task and beat.task != (before and before.task):
            entries.append((beat.number, 0, f"task {text.one_line(beat.task)}"))
        entries.append((beat.number, 1, as_lines(beat)))
    return [entry for _, _, entry in sorted(entries, key=lambda entry: entry[:2])]


def _as_line(remark: Remark) -> str:
    words = text.one_line(remark.words, 1200)
    return f"guidance: {words}" if remark.kind == "guidance" else words


def as_markdown(beat: Beat, action: Action, audit: Audit, patch: bytes) -> str:
    parts = [f"# {escaped(heading(beat))}", f"**Afterwards:** {sentence(audit.verdict)}"]
    if beat.broke:
        parts.append(f"**It {escaped(beat.broke)}**")
    if said := action.message or action.last_line:
        parts += ["## What the agent said", text.fenced(text.safe(said))]
    if audit.open:
        parts += ["## Why the audit refused it", *(part for row in audit.open[:20] for part in evidence(row))]
    parts += [f"## {text.counted(beat.changed or 0, 'file')} changed"]
    if beat.files:
        # Masked before it is cut, or half a secret could stand at the end.
        shown = text.head(text.safe(patch[: 2 * LONGEST_PATCH]), LONGEST_PATCH)
        parts += [", ".join(map(code, beat.files)), text.fenced(shown, "diff")]
    if len(patch) > LONGEST_PATCH:
        parts.append(f"The patch is cut at {LONGEST_PATCH:,} bytes. `donewhen diff --beat {beat.number}` has it all.")
    return "\n\n".join(parts) + "\n"
