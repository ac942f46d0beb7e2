"""`clean_checkout`: the commands must pass in a copy that holds nothing ignored."""

from donewhen.goal.checks.base import Check, Verdict
from donewhen.proof.baseline.known_tests import KnownTests
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab, Variant
from donewhen.proof.trials.base import HELD, TrialResult
from donewhen.system import text


def clean_checkout(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    if not (evidence.goal.clean_checkout and check.runs_in_copies):
        return HELD
    there = lab.run(check, Variant(clean=True))
    failing = shortfall(evidence.verdicts[check.key], there)
    if not failing:
        return HELD
    action = "Make it pass without the files that git ignores: move what it needs into the tree."
    return TrialResult("refuted", f"it fails in a clean checkout: {failing}", action, there.detail)


def shortfall(here: Verdict, there: Verdict) -> str:
    """Say how a run in a copy falls short of the passing run in the workspace. It is empty if it does not."""
    if not there.passed:
        return there.evidence
    if not (here.report and there.report):
        return ""
    # A test that skips itself where its ignored helper is absent has not passed there.
    absent = KnownTests.of(here.report).absent_from(there.report.having("passed", "flaky", "failed"))
    return f"these tests do not run: {text.listing(absent)}" if absent else ""
