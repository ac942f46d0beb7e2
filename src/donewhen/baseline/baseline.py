"""The workspace as it was approved, and how a later tree stands against it."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from donewhen.baseline.known_tests import KnownTests
from donewhen.baseline.protection import Protection, is_test
from donewhen.goal.load import GoalFile
from donewhen.goal.terms import terms
from donewhen.result import Change
from donewhen.system import files, text
from donewhen.value import Stored
from donewhen.workspace import backup, ignore
from donewhen.workspace.workspace import Tree, Workspace


def stamps(file: GoalFile) -> dict[str, str | None]:
    return {check.path: files.stamp(file.root / check.path) for check in file.goal.checks if check.path}


def protect(file: GoalFile, workspace: Workspace, tree: Tree, exempt: Iterable[str] = ()) -> Protection:
    unlisted = Protection().under(file).unlisted(workspace, tree)
    return Protection.take(file, file.root, [*workspace.files(tree.whole), *unlisted], exempt)


@dataclass(frozen=True)
class Comparison:
    """How a tree stands against the baseline."""

    diff: dict[str, str] = field(default_factory=dict)
    """Each path that differs, with git's letter for how."""
    drift: dict[str, str | None] = field(default_factory=dict)
    """The protected paths that differ, with their digests now."""
    added_tests: list[str] = field(default_factory=list)
    edited_tests: list[str] = field(default_factory=list)
    """The tests, helpers, data and settings that differ, those that the goal frees too."""


@dataclass(frozen=True)
class Acceptance(Stored):
    digest: str | None
    who: str
    at: str
    tests: tuple[str, ...] = ()
    """Those that were gone then. The source can silence more without changing the file."""


@dataclass(frozen=True)
class Baseline(Stored):
    commit: str
    protected: Protection
    ignore_rules: ignore.Rules = field(default_factory=list)
    stamps: dict[str, str | None] = field(default_factory=dict)
    """Of the files that checks read, by which `fresh` is judged."""
    tests: dict[str, KnownTests] = field(default_factory=dict)
    """For each suite whose tests have been listed."""
    made: dict[str, str | None] = field(default_factory=dict)
    """The stamps of the files that its checks created."""
    terms: dict[str, str] = field(default_factory=dict)
    """Of the goal that was approved."""
    metrics: dict[str, float] = field(default_factory=dict)
    accepted: dict[str, Acceptance] = field(default_factory=dict)
    accepted_globs: tuple[str, ...] = ()
    """For one audit, and never stored."""

    @classmethod
    def take(cls, file: GoalFile, workspace: Workspace, tree: Tree, exempt: Iterable[str] = ()) -> Self:
        commit = workspace.git.resolve("HEAD")
        if not commit or workspace.diff(commit, tree.whole):
            commit = workspace.commit(tree.whole, f"{file.goal.id}: baseline", commit)
        rules = ignore.ignore_rules(workspace, file.root, [*workspace.files(tree.whole), *tree.ignored])
        return cls(commit, protect(file, workspace, tree, exempt), rules, stamps(file), terms=terms(file.goal))

    def opened(self, file: GoalFile) -> Self:
        """Format 1 left the goal's own part of the protection to the goal file."""
        return self if self.protected.goal_path else replace(self, protected=self.protected.under(file))

    def revived(self, workspace: Workspace) -> Self:
        """With a commit that git holds, whatever an agent has done to the repository."""
        commit = backup.revive(workspace, self.commit)
        return self if commit == self.commit else replace(self, commit=commit)

    @functools.cached_property
    def _ignored(self) -> Callable[[str], Callable[[str], bool]]:
        """Given a workspace's prefix, tells what the baseline's rules ignore."""
        return functools.cache(functools.partial(ignore.ignored_by, self.ignore_rules))

    def compare(self, workspace: Workspace, tree: Tree) -> Comparison:
        diff = workspace.diff(self.commit, tree.whole)
        unlisted = list(self.protected.unlisted(workspace, tree, self._ignored(workspace.repository.prefix)))
        drift = self.protected.drift(workspace.root, [*diff, *unlisted])
        added = [path for path in (*diff, *unlisted) if diff.get(path, "A") == "A"]
        added = [path for path in added if not self._is_as_made(workspace, path)]
        edited = [path for path in drift if self.protected.kind(path) in ("test", "settings", "section")]
        freed = [path for path, how in diff.items() if how != "A" and self.protected.ruling(path) is False]
        return Comparison(diff, drift, self.protected.added_tests(added), [*edited, *filter(is_test, freed)])

    def accepting(self, root: Path, paths: Iterable[str], who: str, changes: Iterable[Change]) -> Self:
        """With these paths accepted as they stand. `changes` are those that the person was told of."""
        gone = {change.path: tuple(change.tests) for change in changes if change.kind == "removed"}
        at, who = text.now(), text.one_line(who)
        new = {path: Acceptance(self.protected.digest(root, path), who, at, gone.get(path, ())) for path in paths}
        return replace(self, accepted=self.accepted | new)

    @functools.cached_property
    def _accepted_spec(self) -> GitIgnoreSpec:
        # As in `changed`, `calc.py` is that one file, and `*.py` any such file.
        return GitIgnoreSpec.from_lines(glob if glob[0] in "/*!" else f"/{glob}" for glob in self.accepted_globs)

    def accepted_by(self, root: Path, path: str, gone: Iterable[str] = ()) -> str | None:
        """Who has accepted the path as it is now, with those tests gone."""
        if path in self.accepted_globs or self._accepted_spec.match_file(path):
            return "--accept"
        found = self.accepted.get(path)
        if not found or found.digest != self.protected.digest(root, path):
            return None
        return found.who if set(gone) <= set(found.tests) else None

    def _is_as_made(self, workspace: Workspace, path: str) -> bool:
        return path in self.made and self.made[path] == files.stamp(workspace.root / path)

    def left(self, workspace: Workspace, tree: Tree) -> dict[str, str | None]:
        """The digests of the protected paths that differ, and of the added tests."""
        found = self.compare(workspace, tree)
        return {path: self.protected.digest(workspace.root, path) for path in found.added_tests} | found.drift

    def changes(self, workspace: Workspace, tree: Tree) -> list[str]:
        """What differs, with the new files that only new ignore rules hide."""
        ignored = self._ignored(workspace.repository.prefix)
        newly_ignored = [entry for entry in tree.ignored if not ignored(entry)]
        hidden = {path for path in workspace.walk(newly_ignored) if not ignored(path)}
        differing = workspace.diff(self.commit, tree.whole).keys() | hidden
        differing -= {*tree.made, self.protected.goal_path}
        return sorted(path for path in differing if not self._is_as_made(workspace, path))

    def restamped(self, file: GoalFile, workspace: Workspace) -> Self:
        """For a new checkout, where a stat says nothing: a file is fresh if it differs from the baseline."""
        diff, now = workspace.diff(self.commit, workspace.survey().whole), stamps(file)
        fresh = [path for path in now if files.relative(Path(path), file.root) in diff]
        return replace(self, stamps=now | dict.fromkeys(fresh))
