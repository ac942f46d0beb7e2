"""Tells which test runners and linters a command reaches, and which of its files are protected."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.goal.runners.hooks import cargo_aliases
from donewhen.goal.runners.tools import RUNNERS, TOOLS
from donewhen.system import shell

_CHECKERS = ("test", "check", "verify", "validate")


def tools_of(call: shell.Call) -> set[str]:
    """Return the names, as in `TOOLS`, of the runners and linters that the call starts."""
    args = list(call.words[1:])
    if call.program == "cargo":
        args = cargo_aliases.expand(args, call.folder)
    said = {call.program, *(f"{call.program} {arg}" for arg in args)}
    return {name for name, tool in TOOLS.items() if said.intersection(tool.programs)}


def is_test_run(call: shell.Call) -> bool:
    only_informs = not {"--version", "--help", "--no-run"}.isdisjoint(call.words)
    return not only_informs and not tools_of(call).isdisjoint(RUNNERS)


@dataclass
class CommandTrace:
    """What the commands given to `follow` reach, taken together."""

    root: Path
    files: set[str] = field(default_factory=set)
    """The files that are protected for any check: shell scripts, Makefiles, and scripts named like a check."""
    scripts: set[str] = field(default_factory=set)
    """Every file of the project that is run, whatever its name."""
    npm_scripts: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)
    text: str = ""
    """All the shell text that was followed."""
    calls: list[shell.Call] = field(default_factory=list)
    test_runs: set[tuple[str, ...]] = field(default_factory=set)
    """The words of each call of a test runner."""

    @property
    def runs_tests(self) -> bool:
        return not self.tools.isdisjoint(RUNNERS)

    def follow(self, command: str) -> "CommandTrace":
        script = shell.read(command, self.root)
        self.scripts |= script.files
        self.files |= script.drivers
        self.files |= {path for path in script.files if os.path.basename(path).lower().startswith(_CHECKERS)}
        self.npm_scripts |= script.npm_scripts
        self.text += script.text
        self.calls += script.calls
        self.tools.update(*map(tools_of, script.calls))
        self.test_runs |= {call.words for call in script.calls if is_test_run(call)}
        return self
