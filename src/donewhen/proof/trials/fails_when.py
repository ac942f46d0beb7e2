"""`fails_when`: in a copy, the check must pass before the command and fail after it."""

from dataclasses import replace

from donewhen.goal.checks.base import Check
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import TODAY, Lab, LabCopy
from donewhen.proof.trials.base import HELD, TrialResult, inconclusive
from donewhen.system import process


def fails_when(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    command = check.fails_when
    if not command:
        return HELD
    with lab.open(TODAY) as copy:
        result = _break_and_judge(check, command, copy)
    # A command that goes back to the baseline can break the check only once there is work to undo.
    return replace(result, unfalsifiable="DONEWHEN_BASE" not in command)


def _break_and_judge(check: Check, command: str, copy: LabCopy) -> TrialResult:
    place = copy.copy.place
    before = copy.judge(check)
    if not before.passed:
        return inconclusive(f"it does not pass in a copy, even before `{command}`: {before.evidence}")
    if fault := process.run_script(command, place, check.timeout):
        return TrialResult("refuted", f"in a copy, {fault}", f"Make `{command}` work in a copy.")
    after = copy.judge(check)
    if after.passed:
        action = f"Add a test that passes now and fails after `{command}`."
        return TrialResult("refuted", f"it still passes in a copy after `{command}`", action)
    file_is_gone = check.path and not place.path(check.path).exists()
    if after.status == "contradicted" or file_is_gone:
        return HELD
    return inconclusive(f"after `{command}` it neither passes nor fails: {after.evidence}")
