"""Confines a command with Seatbelt, the sandbox of macOS."""

import functools
import json
import subprocess
from pathlib import Path

from donewhen.system.sandbox.rules import Access, Rules, pinned

_STATEMENTS = {
    Access.WRITE: "(allow file-read-data file-write* (subpath {0}))",
    Access.READ: "(allow file-read-data (subpath {0})) (deny file-write* (subpath {0}))",
    Access.HIDE: "(deny file-read-data file-write* (subpath {0}))",
}


@functools.cache
def works() -> bool:
    """Return whether a command starts in it. One Seatbelt sandbox cannot start inside another."""
    try:
        return subprocess.run([*prefix({}), "/usr/bin/true"], capture_output=True, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def prefix(rules: Rules) -> list[str]:
    """Return the words that go before a command. In a profile, the last statement that matches decides."""
    profile = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    profile += [_STATEMENTS[access].format(_quoted(path)) for path, access in rules.items()]
    profile += [f"(deny file-write-unlink (literal {_quoted(path)}))" for path in pinned(rules)]
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(profile)]


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
