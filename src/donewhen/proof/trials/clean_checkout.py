"""`clean_checkout`: the commands pass in a copy that holds nothing ignored."""

from donewhen.baseline.known_tests import KnownTests
from donewhen.checks.base import Check, Verdict
from donewhen.proof.copies import Copies, Variant
from donewhen.proof.trials.base import HELD, Answer
from donewhen.system import text

_CLEAN = Variant(clean=True)


def clean_checkout(check: Check, verdict: Verdict, copies: Copies) -> Answer:
    if not (copies.goal.clean_checkout and check.runs_in_copies):
        return HELD
    there = copies.judge(check, _CLEAN)
    failing = [] if there.passed else [there.evidence]
    if there.passed and there.report and verdict.report:
        # A test that skips itself where its ignored helper is absent has not passed there.
        failing = KnownTests.of(verdict.report).absent_from(there.report.having("passed", "flaky", "failed"))
    if not failing:
        return HELD
    action = "Make it pass without the files that git ignores: move what it needs into the tree."
    return Answer("refuted", f"it fails in a clean checkout: {text.listing(failing)}", action, there.detail)
