"""Confines a command with bubblewrap, which gives it a view of the file system of its own.

The command keeps the machine's process ids. /tmp and the caches are shared, and programs name files and locks there
after their id, so two sandboxes that both counted from 1 would collide.
"""

import functools
import glob
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from donewhen.system.sandbox.rules import Access, Rules, pinned

# Root keeps what it needs to handle other users' files and to start a sandbox of its own. It cannot mount.
_ROOT_KEEPS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETUID")
_ACCELERATORS = ("/dev/nvidia*", "/dev/dri", "/dev/dxg", "/dev/kfd", "/dev/kvm")


def accelerators() -> list[str]:
    """Return the devices through which programs use this machine's GPUs and virtual machines."""
    return [device for pattern in _ACCELERATORS for device in glob.glob(pattern)]


@functools.cache
def launcher() -> tuple[str, ...]:
    """Return the start of a bubblewrap command that has been seen to work here, or nothing."""
    program = shutil.which("bwrap")
    if not program:
        return ()
    rights = ["--cap-drop", "ALL"]
    ways = [["--unshare-user", *rights]]
    if os.getuid() == 0:  # in a user namespace, root has no power over the files of other users
        rights += [word for name in _ROOT_KEEPS for word in ("--cap-add", f"CAP_{name}")]
        ways = [rights, ["--unshare-user", *rights]]
    view = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    view += [word for device in accelerators() for word in ("--dev-bind-try", device, device)]
    return next(filter(_confines, ((os.path.abspath(program), *way, *view) for way in ways)), ())


def _confines(start: tuple[str, ...]) -> bool:
    argv = [*start, "--", "/bin/sh", "-c", 'test -w "$0" || echo confined', tempfile.gettempdir()]
    try:
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout == b"confined\n"
    except (OSError, subprocess.TimeoutExpired):
        return False


def prefix(rules: Rules, folder: Path, mounts: Iterable[tuple[Path, Path, Access]] = ()) -> list[str]:
    """Return the words that go before a command which is to run in `folder`."""
    words = list(launcher())
    # A mount point cannot be renamed, even once a later mount covers it. Covered, it does not hinder hard links.
    for path in pinned(rules):
        words += ["--ro-bind-try", str(path), str(path)]
    for path, access in rules.items():
        words += _mount(path, access)
    for source, target, access in mounts:
        words += ["--bind" if access == Access.WRITE else "--ro-bind", str(source), str(target)]
    return [*words, "--chdir", str(folder), "--"]


def _mount(path: Path, access: Access) -> list[str]:
    if access == Access.WRITE:
        return ["--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", str(path), str(path)]
    if access == Access.READ:
        return ["--ro-bind-try", str(path), str(path)]
    if path.is_dir():
        return ["--tmpfs", str(path)]
    return ["--dev-bind", os.devnull, str(path)]
