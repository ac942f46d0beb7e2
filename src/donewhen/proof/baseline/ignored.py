"""Tells which ignored files and installed packages an action has changed since approval.

The record belongs to one folder on one machine, so it lies in the goal's home and not in the stored baseline.
"""

import json
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from donewhen.goal.runners.tools import BUILD_OUTPUT
from donewhen.proof.packages import installed
from donewhen.proof.packages.installed import ChangedEnvironment, Stamps
from donewhen.proof.syntax.languages import language_of
from donewhen.system import files, text
from donewhen.workspace.workspace import Tree, Workspace

LARGEST_KEPT = 5_000_000
MOST_BYTES_KEPT = 30_000_000
MOST_FILES_KEPT = 2000
"""Ignored files within these limits are kept as they were approved, so that a trial can undo a change to them."""

_BUILT = files.names(f"{name}/" for name in ("build", "dist", *BUILD_OUTPUT))


@dataclass(frozen=True)
class _Record:
    folder: str
    """The workspace's identity."""
    stamps: Stamps
    """The ignored files, as the last audit's checks left them."""
    changed: list[str]
    """Those of them that an action has written."""
    last_action: str
    saved_at: int


class IgnoredFiles:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._home = workspace.home / "ignored"
        self._is_read_only = len(workspace.object_folders) > 1
        self._record: _Record | None = None

    def approve(self, tree: Tree, last_action: str, goal_path: str) -> None:
        """Record the ignored files and installed packages as the user's own."""
        files.remove(self._home)
        self._home.mkdir(0o700, parents=True)
        tree = self._with_what_is_beside(tree)
        stamps = self._ignored_stamps(tree)
        self._keep([goal_path] if goal_path in stamps else [])
        self._keep(stamps.keys() - tree.made)
        files.write_whole(self._home / "installed.json", json.dumps(self._installed_now(tree)))
        self._record = _Record(self._workspace.identity, stamps, [], last_action, time.time_ns())
        self._save()

    def before_checks(self, tree: Tree, last_action: str | None, goal_path: str) -> frozenset[str]:
        """Return the ignored files that actions have written, packages aside.

        `last_action` is the latest action's id, if it is known. If no action has run since the last audit, what has
        changed meanwhile is a person's doing.
        """
        record = self._load()
        if record is None:  # a new clone or an older release: an audit always comes before the first action here
            if not self._is_read_only:
                self.approve(tree, last_action or "", goal_path)
            return frozenset()
        tree = self._with_what_is_beside(tree)
        stamps = self._ignored_stamps(tree)
        written = {path for path, stamp in stamps.items() if record.stamps.get(path) != stamp}
        changed = stamps.keys() & record.changed
        if last_action == record.last_action and not self._is_read_only:
            changed -= written
            self._keep(written)
            self._approve_packages_since(record.saved_at, tree)
        else:
            changed |= written
        self._record = replace(record, changed=sorted(changed), last_action=last_action or "")
        return frozenset(changed)

    def after_checks(self, tree: Tree) -> None:
        """Note what the checks wrote, so that the next audit does not take it for an action's work."""
        if self._record and not self._is_read_only:
            stamps = self._ignored_stamps(self._with_what_is_beside(tree))
            self._record = replace(self._record, stamps=stamps, saved_at=time.time_ns())
            self._save()

    def kept_copy(self, path: str) -> Path | None:
        """Return the file that holds an ignored path as it was approved, if it was kept."""
        kept = self._place_to_keep(path)
        return kept if kept.is_file() else None

    def changed_environments(self, tree: Tree) -> list[ChangedEnvironment]:
        """Return the environments whose packages differ from the approved ones. With no record, none does."""
        folders = self.environments(self._with_what_is_beside(tree))
        if not folders or self._load() is None:
            return []
        approved = self._installed_at_approval()
        found = (installed.changed_environment(self._workspace.root, folder, approved) for folder in folders)
        return list(filter(None, found))

    def environments(self, tree: Tree) -> list[str]:
        """Return the folders that hold installed packages."""
        folders = sorted(entry for entry in tree.caches if entry.endswith("/"))
        return [folder for folder in folders if installed.is_environment(self._workspace.root / folder)]

    def _with_what_is_beside(self, tree: Tree) -> Tree:
        """Add what git ignores beside a workspace that is a subfolder, where nobody else works in the repository."""
        if not self._workspace.owns_the_repository:
            return tree
        prefix = self._workspace.repository.prefix
        _, ignored, caches = self._workspace.from_top().untracked()

        def beside(entries: set[str]) -> set[str]:
            return {"../" * prefix.count("/") + entry for entry in entries if not entry.startswith(prefix)}

        return replace(tree, ignored=tree.ignored | beside(ignored), caches=tree.caches | beside(caches))

    def _place_to_keep(self, path: str) -> Path:
        """Return where a file's copy belongs. That of a file beside the workspace stays inside the folder too."""
        return self._workspace.kept_copies.joinpath(*(".beside" if part == ".." else part for part in Path(path).parts))

    def _installed_at_approval(self) -> Stamps:
        stamps: Stamps = json.loads((self._home / "installed.json").read_text())
        return stamps

    def _installed_now(self, tree: Tree) -> Stamps:
        found: Stamps = {}
        for folder in self.environments(tree):
            found |= installed.stamps(self._workspace.root, folder)
        return found

    def _approve_packages_since(self, since: int, tree: Tree) -> None:
        now = self._installed_now(tree)
        recent = {path: now[path] for path, found in self._stats(now) if found.st_ctime_ns > since}
        if recent:
            files.write_whole(self._home / "installed.json", json.dumps(self._installed_at_approval() | recent))

    def _ignored_stamps(self, tree: Tree) -> Stamps:
        workspace = self._workspace
        environments = self.environments(tree)

        def is_skipped(entry: str) -> bool:
            return workspace.is_outside(entry) or entry.endswith("__pycache__/")

        paths = []
        for entry in {*tree.ignored, *tree.made, *tree.caches}.difference(environments):
            if not entry.endswith("/"):
                paths += [] if entry in tree.caches else [entry]
            elif entry not in tree.caches:
                paths += files.under(workspace.root, entry, is_skipped)
            elif not (is_skipped(entry) or entry.endswith((".tox/", ".nox/"))):  # source in a cache is still source
                paths += filter(language_of, files.under(workspace.root, entry, is_skipped))
        return {path: f"{found.st_ino}:{found.st_size}:{found.st_ctime_ns}" for path, found in self._stats(paths)}

    def _stats(self, paths: Iterable[str]) -> Iterable[tuple[str, os.stat_result]]:
        for path in paths:
            try:
                yield path, os.lstat(f"{self._workspace.root}/{path}")
            except OSError:  # a program of the user's is at work there
                continue

    def _keep(self, paths: Iterable[str]) -> None:
        """Copy the smallest of these files, but no build output and nothing that holds a known secret."""
        sizes = sorted((found.st_size, path) for path, found in self._stats(paths) if not _BUILT.search(path))
        room = MOST_BYTES_KEPT
        secrets = [os.fsencode(secret) for secret in text.secrets()]
        for size, path in sizes[:MOST_FILES_KEPT]:
            room -= size
            if size > LARGEST_KEPT or room < 0:
                return
            original = self._workspace.root / path
            kept = self._place_to_keep(path)
            try:
                if not original.is_symlink() and not any(secret in original.read_bytes() for secret in secrets):
                    kept.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(original, kept)
            except OSError:  # a trial then leaves the file out, which is the stricter test
                continue

    def _load(self) -> _Record | None:
        file = self._home / "record.json"
        if not file.is_file():
            return None
        record = _Record(**json.loads(file.read_text()))
        return record if record.folder == self._workspace.identity else None

    def _save(self) -> None:
        if self._record:
            files.write_whole(self._home / "record.json", json.dumps(asdict(self._record)))
