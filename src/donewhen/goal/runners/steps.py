"""Tells whether the failures that `may_fail` or `cases` excuse are all that went wrong in a command.

A failing suite makes the shell skip the steps after it, and its exit code hides theirs.
"""

import re
from collections.abc import Sequence

from donewhen.goal.runners.report import Report
from donewhen.goal.runners.trace import is_test_run
from donewhen.system.shell import Call
from donewhen.system.shell.programs import CANNOT_FAIL

_NO_STEPS = {*CANNOT_FAIL, "tee", "tail", "head", "rm", "mkdir", "exit", "return"}
_HOLD_A_RUNNER = {"manage.py", "django-admin", "django", "react-scripts", "craco", "vue-cli-service"}
"""With the argument `test`, these do nothing but run a runner that the hooks hear."""
_RUN_TASKS = {"tox", "nox", "rake", "invoke", "task", "poe", "hatch", "turbo", "nx", "lerna", "make", "just"}
_BUILD_TOOLS = {"mvn", "mvnw", "gradle", "gradlew"}
_LATER_PHASES = {"verify", "check", "build", "package", "install"}


def unproved_step(calls: Sequence[Call], runs: Sequence[Report | str], exit_code: int) -> str:
    """Say what else may have failed or been skipped, given that tests failed. Return "" if nothing can have."""
    steps = [call for call in calls if call.program not in _NO_STEPS]
    suites = [call for call in steps if _is_a_suite(call, runs)]
    if not suites and not runs and len(steps) == 1 and not _runs_tasks(steps[0]):
        suites = steps
    if not exit_code:  # the command went on, but not to what stands behind `&&`
        later = steps[steps.index(suites[0]) + 1 :] if suites else steps[1:]
        skipped = [call for call in later if call.is_conditional and (call not in suites or len(runs) < len(suites))]
        return f"{_named(skipped[0])} may have been skipped" if skipped else ""
    if not suites:
        return "it is not known what else the command runs, or whether that passed"
    others = [call for call in steps if call not in suites]
    hidden = [call for call in others if not call.in_turn or _carries_an_exit_code(calls)]
    if steps[-1] in others or hidden:
        culprit = steps[-1] if steps[-1] in others else hidden[0]
        return f"{_named(culprit)} may have failed or been skipped"
    if any(call.in_loop for call in suites) or (len(suites) > 1 and len(runs) != len(suites)):
        return "the command may have stopped before its other runs of tests"
    return ""


def _named(call: Call) -> str:
    return "a test in brackets" if call.program == "[" else f"`{call.program}`"


def _carries_an_exit_code(calls: Sequence[Call]) -> bool:
    """Tell whether the command ends as `exit $status` does, so that an earlier step's failure may be in its code."""
    return any(call.program in ("exit", "return") and re.search(r"\$[^?]", call.words[-1]) for call in calls)


def _runs_tasks(call: Call) -> bool:
    goes_past_tests = call.program in _BUILD_TOOLS and not _LATER_PHASES.isdisjoint(call.words)
    return call.program in _RUN_TASKS or goes_past_tests


def _is_a_suite(call: Call, runs: Sequence[Report | str]) -> bool:
    """Tell whether the call runs tests and nothing else."""
    if _runs_tasks(call):
        return False
    if is_test_run(call) or (call.program in _HOLD_A_RUNNER and "test" in call.words):
        return True
    if runs:  # it may be a file of tests that runs itself
        cases = (case for run in runs if isinstance(run, Report) for case in run.cases)
        return any(case.file.rpartition("/")[2] == call.program for case in cases)
    is_named_so = call.program != "test" and bool(re.search("test|spec|unit", call.program))
    return is_named_so or "test" in call.words[1:3]
