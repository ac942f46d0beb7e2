"""The files in an environment, which is a virtual or conda environment or a `node_modules` folder."""

import csv
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from donewhen.system import files

Stamps = dict[str, str]

_NODE_PACKAGE = re.compile(r"(?:.*/)?node_modules/(?:\.bin/|@[^/]+/)?[^/]+")
# What tools write as they run. Some keep it inside their own package, as vitest does when it checks types.
_TOOL_STATE = re.compile(
    r"(__pycache__/|/\.cache/|\.tsbuildinfo|\.log)$"
    r"|node_modules/\.(vite|prisma|tmp|package-lock\.json$|modules\.yaml$|yarn-|pnpm-workspace-state|pnpm/lock\.yaml$)"
)
_OF_INSTALLERS = files.names(["_virtualenv.py", "_virtualenv.pth", ".lock"])


@dataclass(frozen=True)
class ChangedEnvironment:
    folder: str
    """Its path, with no final slash."""
    packages: dict[str, list[str]]
    """Each package or stray file that differs from the approved one, with the paths that make it up."""

    @property
    def is_node(self) -> bool:
        return os.path.basename(self.folder) == "node_modules"


def is_environment(folder: Path) -> bool:
    return folder.name == "node_modules" or any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def stamps(root: Path, folder: str) -> Stamps:
    """Return a stamp for each file in an environment, whose path ends in `/`."""
    found = {}
    for path in files.under(root, folder, lambda entry: bool(_TOOL_STATE.search(entry))):
        try:
            status = os.lstat(f"{root}/{path}")
        except OSError:  # a program of the user's is at work there
            continue
        # Not the ctime, which moves whenever another project links to the same file in pnpm's or uv's store.
        found[path] = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
    return found


def changed_environment(root: Path, folder: str, approved: Mapping[str, str]) -> ChangedEnvironment | None:
    """Compare an environment, whose path ends in `/`, with the stamps that were approved."""
    now = stamps(root, folder)
    changed = {path for path, stamp in now.items() if approved.get(path) != stamp}
    if not changed:
        return None
    if folder.endswith("node_modules/"):
        packages = {found[0]: [found[0]] for path in sorted(changed) if (found := _NODE_PACKAGE.match(path))}
    else:
        packages = _python_packages(root, folder, changed)
    return ChangedEnvironment(folder.rstrip("/"), packages) if packages else None


def _python_packages(root: Path, folder: str, changed: set[str]) -> dict[str, list[str]]:
    """Group the changed files by the record that the installer keeps of each package."""
    found = {}
    strays = set(changed)
    for record in sorted((root / folder).glob("lib/*/site-packages/*.dist-info/RECORD")):
        site = record.parents[1].relative_to(root)
        rows = csv.reader(record.read_text("utf-8", "replace").splitlines())
        owned = [path for row in rows if row and (path := os.path.normpath(site / row[0])).startswith(folder)]
        if not changed.isdisjoint(owned):
            found[str(site / record.parent.name)] = [*owned, str(site / record.parent.name)]
            strays.difference_update(owned)
    is_new = f"{folder}pyvenv.cfg" in changed  # then its Python and its scripts came with it
    for path in sorted(strays):
        can_run = not is_new if path.startswith(f"{folder}bin/") else "/site-packages/" in path or path.endswith(".py")
        if can_run and ".dist-info/" not in path and not _OF_INSTALLERS.search(path):
            found[path] = [path]
    return found
