"""Tests may not go quiet: what ran at the baseline must still run, or have a successor."""

from donewhen.goal.checks.base import Check
from donewhen.proof.changes.changed_tests import changed_tests, tests_gone
from donewhen.proof.changes.listing import removed_without_consent
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab
from donewhen.proof.trials.base import HELD, OR_ASK, TrialResult
from donewhen.system import text


def quiet(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    if not tests_gone(check, evidence):
        return HELD
    removed = removed_without_consent(check, changed_tests(check, evidence, lab), evidence)
    gone = [name for names in removed.values() for name in names]
    if not gone:
        return HELD
    reason = f"{text.counted(len(gone), 'baseline test')} vanished or newly skipped: {text.listing(gone)}"
    return TrialResult("refuted", reason, f"Make each of them run again, and pass. {OR_ASK}", acceptable=True)
