"""A new test file can patch the code under test, so the baseline's tests must pass without it."""

from donewhen.goal.checks.base import Check
from donewhen.proof.changes.changed_tests import changed_tests
from donewhen.proof.changes.reverting import paths_to_revert
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab
from donewhen.proof.trials.base import HELD, TrialResult
from donewhen.system import text


def added_tests(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    added = evidence.added_tests
    if not added or paths_to_revert(check, evidence).isdisjoint(added):
        return HELD
    needed = changed_tests(check, evidence, lab).needed
    guilty = [path for path in added if path in needed and not evidence.accepted_by(path)]
    if not guilty:
        return HELD
    reason = f"it passes only with the added {text.listing(guilty)}; without: {text.listing(needed[guilty[0]])}"
    action = "Fix the code itself: the baseline's tests must pass without any test file that you added."
    return TrialResult("refuted", reason, action, acceptable=True)
