"""Reads shell commands without running them. `read` follows a command through the project's scripts."""

from donewhen.system.shell.endings import can_fail
from donewhen.system.shell.follow import Call, Script, read
from donewhen.system.shell.parse import DEEPEST, commands, depth, needed_programs, prefix_values, words_in

__all__ = [
    "DEEPEST",
    "Call",
    "Script",
    "can_fail",
    "commands",
    "depth",
    "needed_programs",
    "prefix_values",
    "read",
    "words_in",
]
