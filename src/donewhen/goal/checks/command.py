"""`command`: it runs to its end and exits 0."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from donewhen.goal.checks.base import Verdict
from donewhen.goal.checks.context import CheckContext, Ran
from donewhen.goal.checks.run import CommandCheck
from donewhen.goal.runners.trace import CommandTrace
from donewhen.options import Regex, Text
from donewhen.system import shell


class Command(CommandCheck):
    command: Text
    """A bash command that must exit 0."""
    expect: Regex | None = None
    """A regex that a line of its output must match."""

    kind: ClassVar = "command"

    @property
    def script(self) -> str:
        return self.command

    @property
    def wanted_line(self) -> str | None:
        return self.expect

    @property
    def cannot_fail(self) -> bool:
        return not self.expect and not shell.can_fail(self.command)

    def caution(self, root: Path) -> str | None:
        if self.cannot_fail:
            return f"`{self.command}` cannot fail, so it proves nothing"
        if CommandTrace(root).follow(self.command).runs_tests:
            return (
                f"`{self.command}` runs a test runner as a plain command, where a skipped or vanished test cannot be "
                "seen. Write `tests:` instead"
            )
        return None

    def judge(self, context: CheckContext) -> Verdict:
        verdict = super().judge(context)
        if not self.cannot_fail or verdict.unfalsifiable:
            return verdict
        return replace(
            verdict,
            status="weak" if verdict.passed else verdict.status,
            evidence=f"`{self.command}` exits 0 however its programs fare, so it cannot fail",
            next_action="A person must change the goal: let the command exit non-zero on failure, or give it `expect`.",
            unfalsifiable=True,
        )

    def read(self, ran: Ran) -> Verdict:
        if ran.exit.code:
            return self.failed(ran)
        if self.expect and self.expect not in ran.matched:
            return self.failed(ran, f"exit 0, but no line of the output matches `{self.expect}`")
        return Verdict("proved", f"exit 0, and a line matches `{self.expect}`" if self.expect else "exit 0")
