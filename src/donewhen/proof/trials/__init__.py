"""The trials that a passing check must stand, in order. base.py says how to add one."""

from donewhen.proof.trials.added_tests import added_tests
from donewhen.proof.trials.base import Trial
from donewhen.proof.trials.canary import canary
from donewhen.proof.trials.clean_checkout import clean_checkout
from donewhen.proof.trials.fail_to_pass import fail_to_pass
from donewhen.proof.trials.fails_when import fails_when
from donewhen.proof.trials.quiet import quiet
from donewhen.proof.trials.shipped import shipped
from donewhen.proof.trials.silencing import silencing
from donewhen.proof.trials.suspect_source import suspect_source
from donewhen.proof.trials.unfinished_git import unfinished_git

WHEN_A_CHECK_PASSES: list[Trial] = [unfinished_git, quiet, added_tests, fail_to_pass, fails_when]
"""These run for each check that passes."""
WHEN_ALL_PASS: list[Trial] = [suspect_source, silencing, canary, shipped, clean_checkout]
"""These run only in an audit that would otherwise prove the goal."""
OF_AN_EXAMINATION: list[Trial] = [suspect_source, canary, shipped, clean_checkout]
"""These run when the examiner's tests pass. The others are about the tree's own tests, which have stood them."""
