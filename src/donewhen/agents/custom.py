"""Any command as an agent. It answers on stdout, and may report its usage in a file."""

import json
import math
import os
import re
from pathlib import Path
from typing import ClassVar

from donewhen.agents.base import Agent, Session, Setting, Trouble, Usage
from donewhen.options import Text
from donewhen.system import process, text

_PREAMBLE = re.compile(r"(bash|sh|env|node|npx|python[\d.]*)$|-|\w+=")


def reported_usage(path: Path) -> Usage | None:
    """Return what the agent wrote to `$DONEWHEN_USAGE`, or None if that cannot be read."""
    try:
        if not path.exists():
            return Usage()
        with path.open("rb") as file:
            usage = Usage.model_validate(json.loads(file.read(100_000)))
    except (OSError, ValueError):
        return None
    # A negative figure would refund the budget.
    return usage if all(0 <= (spent or 0) < math.inf for spent in (usage.tokens, usage.cost_usd)) else None


class CustomSession(Session):
    def read(self, lines: bytes) -> None:
        self.setting.hear(lines)
        self.activity = text.last_line(lines[-4000:].decode(errors="replace")) or self.activity

    def poll(self) -> None:
        self.usage = reported_usage(self.setting.usage_file) or self.usage

    def finish(self, exit_code: int | None, stderr: str) -> None:
        self.poll()
        if reported_usage(self.setting.usage_file) is None:
            self.warning = '$DONEWHEN_USAGE was not counted: it must hold {"tokens": N, "cost_usd": X}, neither below 0'
        said = text.last_line(stderr) or self.activity
        cause = f"exit {exit_code}: {said}" if said else f"exit {exit_code}"
        if exit_code == process.TRY_LATER:
            self.trouble = Trouble("wait", f"it asked to be tried later ({cause})")
        elif exit_code in process.CANNOT_START:
            self.trouble = Trouble("unable", f"it cannot start ({cause})")
        elif exit_code:
            self.failure = cause


class Custom(Agent):
    run: Text
    """A bash command. It gets the envelope on stdin."""

    reports: ClassVar = ()

    @property
    def label(self) -> str:
        words = [os.path.basename(word.strip("'\"")) for word in self.run.split()]
        return self.name or next((word for word in words if word and not _PREAMBLE.match(word)), "agent")

    @property
    def script(self) -> str:
        return self.run

    def describe(self) -> str:
        return f"runs `{self.run}`, which may do whatever the sandbox allows"

    def session(self, setting: Setting) -> Session:
        return CustomSession(setting, ["bash", "-c", self.run])
