"""`fails_when`: in a copy, the check passes before the command and fails after it."""

from dataclasses import replace

from donewhen.checks.base import Check, Verdict
from donewhen.proof.copies import AS_IT_IS, Copies
from donewhen.proof.trials.base import HELD, Answer, inconclusive
from donewhen.system import process


def fails_when(check: Check, verdict: Verdict, copies: Copies) -> Answer:
    command = check.fails_when
    if not command:
        return HELD
    hopeless = "DONEWHEN_BASE" not in command
    context = copies.borrow(AS_IT_IS)
    before = check.judge(context)
    if not before.passed:
        why = f"it does not pass in a copy, even before `{command}`: {before.evidence}"
        return replace(inconclusive(why), unfalsifiable=hopeless)
    if fault := process.run_script(command, context.place, check.timeout):
        return Answer("refuted", f"in a copy, {fault}", f"Make `{command}` work in a copy.", unfalsifiable=hopeless)
    tree = context.workspace.survey()
    context.workspace.drop_bytecode(tree)
    after = check.judge(replace(context, tree=tree, runs={}))
    if after.passed:
        action = f"Add a test that passes now and fails after `{command}`."
        return Answer("refuted", f"it still passes in a copy after `{command}`", action, unfalsifiable=hopeless)
    file_is_gone = check.path and not context.place.path(check.path).exists()
    if after.status == "contradicted" or file_is_gone:
        return HELD
    why = f"after `{command}` it neither passes nor fails: {after.evidence}"
    return replace(inconclusive(why), unfalsifiable=hopeless)
