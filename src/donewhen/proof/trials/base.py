"""What every trial is: a check that has passed goes in, and held, refuted or inconclusive comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from donewhen.checks.base import Check, Verdict
from donewhen.copies.copy import CopyError
from donewhen.proof.copies import Copies
from donewhen.proof.rows import Finding
from donewhen.result import Change
from donewhen.system.patterns import SlowPattern


@dataclass(frozen=True)
class Answer:
    outcome: Literal["held", "refuted", "inconclusive"]
    evidence: str = ""
    next_action: str = ""
    detail: str = ""
    unfalsifiable: bool = False
    acceptable: bool = False
    """A person can accept what it objects to."""
    changes: tuple[Change, ...] = ()


OR_ASK = "If the objective itself demands this change, keep it, and end with `BLOCKED:` and the reason."
HELD = Answer("held")
Trial = Callable[[Check, Verdict, Copies], Answer]


def inconclusive(why: object) -> Answer:
    action = "A person must mend that."
    return Answer("inconclusive", f"it passes, but a trial could not be run: {why}", action)


def tried(finding: Finding, trials: Sequence[Trial], copies: Copies) -> Finding:
    """The finding after each trial in turn. It stays proved only if all of them held."""
    for trial in trials:
        verdict = finding.verdict
        if not finding.check or verdict.status != "proved":
            break
        try:
            answer = trial(finding.check, verdict, copies)
        except (CopyError, SlowPattern) as error:
            answer = inconclusive(error)
        changes = (*finding.changes, *answer.changes)
        if answer.outcome != "held":
            weak = Verdict("weak", answer.evidence, answer.next_action, answer.detail)
            weak = replace(weak, exit_code=verdict.exit_code, report=verdict.report, unfalsifiable=answer.unfalsifiable)
            is_stuck = answer.outcome == "inconclusive"
            finding = Finding(finding.check, weak, needs_a_person=is_stuck, acceptable=answer.acceptable)
        elif answer.evidence:
            finding = replace(finding, verdict=replace(verdict, evidence=f"{verdict.evidence}; {answer.evidence}"))
        finding = replace(finding, changes=changes)
    return finding
