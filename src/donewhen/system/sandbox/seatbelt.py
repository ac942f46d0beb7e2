"""Confines a command with Seatbelt, the sandbox of macOS."""

import contextlib
import functools
import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from donewhen.system.sandbox.rules import Access, Rules, access_to, pinned

_STATEMENTS = {
    Access.WRITE: "(allow file-read-data file-write* (subpath {0}))",
    Access.READ: "(allow file-read-data (subpath {0})) (deny file-write* (subpath {0}))",
    Access.HIDE: "(deny file-read-data file-write* (subpath {0}))",
}
_START = (
    "(version 1)",
    "(allow default)",
    '(allow process-exec (with no-sandbox) (literal "/bin/ps"))',  # it is setuid, which no confined program may be
    "(deny file-write*)",
    '(allow file-write* (subpath "/dev"))',
)
_DARWIN_USER_TEMP_DIR = 65537
_DARWIN_USER_CACHE_DIR = 65538


@functools.cache
def works() -> bool:
    """Return whether a command starts in it. One Seatbelt sandbox cannot start inside another."""
    argv = [*prefix({}, Path("/")), "/usr/bin/true"]
    try:
        return subprocess.run(argv, capture_output=True, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def temporary_folders(home: Path) -> list[Path]:
    """Return where Apple's own tools and libraries write, whatever `$TMPDIR` says."""
    folders = [Path("/private/var/tmp"), home / "Library/Logs", home / "Library/Developer"]
    for name in (_DARWIN_USER_TEMP_DIR, _DARWIN_USER_CACHE_DIR):
        with contextlib.suppress(OSError):
            if folder := os.confstr(name):
                folders.append(Path(folder))
    return folders


def prefix(rules: Rules, folder: Path, stems: Iterable[Path] = ()) -> list[str]:
    """Return the words that go before a command which is to run in `folder`.

    Whatever is named like one of `stems`, with a dot and anything after it, is writable too.
    In a profile, the last statement that matches decides.
    """
    profile = [*_START, *(f"(allow file-write* (prefix {_quoted(f'{stem}.')}))" for stem in stems)]
    profile += [_STATEMENTS[access].format(_quoted(path)) for path, access in rules.items()]
    profile += [f"(deny file-write-unlink (literal {_quoted(path)}))" for path in pinned(rules)]
    # Some programs, such as Bun, open each folder above their own. This shows only the names in them.
    above = [path for path in folder.parents if access_to(path, rules) == Access.HIDE]
    profile += [f"(allow file-read-data (literal {_quoted(path)}))" for path in above]
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(profile)]


def _quoted(path: Path | str) -> str:
    return json.dumps(str(path), ensure_ascii=False)
