"""Judges changes in `node_modules`, as npm, pnpm and Yarn lay it out."""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from donewhen.proof.packages.node_originals import NodeOriginals

_PACKAGE = re.compile(r"(?:.*/)?node_modules/((?:@[^/]+/)?[^/]+)")
_WRITTEN_LAST = (".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity")
_OF_TOOLS = (*_WRITTEN_LAST, ".bin", ".pnpm", ".store", ".vite", ".prisma", ".tmp")
"""The records and caches that tools keep beside the packages."""
_UNPACKING = 20_000_000
"""Files written within so many nanoseconds of their package.json came with it."""
_DEPENDENCIES = ("dependencies", "optionalDependencies", "peerDependencies")


def unshipped(
    root: Path, folder: str, changed: set[str], then: Mapping[str, str], now: Collection[str], tree: Collection[str]
) -> dict[str, list[str]]:
    """Return each package in `folder` that was edited or is not declared, with its files.

    `then` holds the installed files at approval, `now` those of today, and `changed` those that differ.
    """
    packages: dict[str, list[str]] = {}
    for path in now:
        if found := _PACKAGE.match(path):
            packages.setdefault(found[0], []).append(path)
    declared, originals = _declared(root, tree, packages), NodeOriginals(root, folder)
    installed_at = max((_modified(root / folder / name) for name in _WRITTEN_LAST), default=0)
    faulty: dict[str, list[str]] = {}
    for package, paths in packages.items():
        name, manifest = _name(package), f"{package}/package.json"
        written = [path for path in paths if path in changed]
        written_later = [path for path in written if 0 < installed_at < _modified(root / path)]
        if name == ".bin":
            faulty |= {path: [path] for path in written_later if not (root / path).is_symlink()}
        if not written or name.startswith(_OF_TOOLS):
            continue
        is_link = paths == [package]
        was_there = any(path in then for path in paths)
        is_edited = not is_link and (bool(written_later) or (was_there and manifest not in changed))
        about = _read(root / manifest)
        # A later install hides that a file is newer than its own. A package that builds itself has no original.
        if not (is_link or is_edited or _builds_itself(about, paths)):
            unpacked_at = _modified(root / manifest)
            newer = [path for path in written if _modified(root / path) > unpacked_at + _UNPACKING]
            is_edited = bool(newer) and originals.differ(package, newer)
        if is_edited or not _is_wanted(declared.get(name, []), about.get("version")):
            faulty[package] = paths
    return faulty


def _builds_itself(manifest: dict[str, Any], paths: list[str]) -> bool:
    has_script = not {"preinstall", "install", "postinstall"}.isdisjoint(manifest.get("scripts") or ())
    return has_script or any(path.endswith("/binding.gyp") for path in paths)


def _name(package: str) -> str:
    return package.rpartition("node_modules/")[2]


def _modified(file: Path) -> int:
    return os.lstat(file).st_mtime_ns if os.path.lexists(file) else 0


def _read(manifest: Path) -> dict[str, Any]:
    try:
        data = json.loads(manifest.read_bytes())
    except (OSError, ValueError):
        return {}
    return data if isinstance(data, dict) else {}


def _declared(root: Path, tree: Collection[str], packages: Collection[str]) -> dict[str, list[str]]:
    """Return the versions that are asked of each package, by the project or by a package that it needs."""
    wanted: dict[str, list[str]] = {}
    installed: dict[str, list[str]] = {}
    for package in packages:
        installed.setdefault(_name(package), []).append(package)
    pending = [(path, True) for path in tree if os.path.basename(path) == "package.json"]
    while pending:
        path, is_ours = pending.pop()
        manifest = _read(root / path)
        asked = [(manifest.get("name"), "*")]  # a workspace's own packages are linked in, and an alias has two names
        for section in (*_DEPENDENCIES, "devDependencies") if is_ours else _DEPENDENCIES:
            if isinstance(manifest.get(section), dict):
                asked += manifest[section].items()
        if not is_ours and manifest.get("name") in wanted:
            del asked[0]
        for name, version in asked:
            if name not in wanted:
                pending += [(f"{package}/package.json", False) for package in installed.get(str(name), ())]
            # An override may give any version of what only another package asks for.
            wanted.setdefault(str(name), []).append(str(version) if is_ours else "*")
    return wanted


def _is_wanted(ranges: list[str], version: object) -> bool:
    """Return whether any range allows the version. Only `1.2.3`, `~1.2.3` and `^1.2.3` are held against it."""
    installed = re.match(r"(\d+)\.(\d+)\.(\d+)", str(version))
    for each in ranges:
        asked = re.fullmatch(r"([~^]?)(\d+)\.(\d+)\.(\d+)", each)
        if not (asked and installed):
            return True
        fixed = {"": 3, "~": 2, "^": 1}[asked[1]]
        if asked.groups()[1 : fixed + 1] == installed.groups()[:fixed]:
            return True
    return False
