"""`held_out`: tests that the agent never sees pass, in a copy of the workspace with their files laid over it."""

from dataclasses import replace
from typing import ClassVar, Self

from pydantic import model_validator

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.checks.run import DEFAULT_REPORT
from donewhen.goal.checks.tests import Tests
from donewhen.options import OptionError, Text


class HeldOut(Check):
    held_out: Text
    """A folder of test files, laid out as they would be in the workspace."""
    run: Text
    """The project's own bash command for its tests."""
    report: Text = DEFAULT_REPORT
    """A glob of JUnit files, for a runner that donewhen cannot read by itself."""

    kind: ClassVar = "held_out"

    @model_validator(mode="after")
    def _is_hidden(self) -> Self:
        if not self.hidden:
            raise OptionError("the agent would read how these tests fail. Add `hidden: true`", "held_out")
        return self

    @property
    def is_for_a_planner(self) -> bool:
        return False

    @property
    def overlay(self) -> str:
        return self.held_out

    def judge(self, context: CheckContext) -> Verdict:
        """Run the command in a copy over which the tests have been laid. proof/lab.py lays them."""
        tests = Tests(tests=self.run, report=self.report, timeout=self.timeout, hidden=True)
        return tests.judge(replace(context, checks=[tests]))
