"""The workspace as it was approved, and how a later tree stands against it."""

import functools
import glob
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from donewhen.goal.load import GoalFile
from donewhen.goal.terms import terms
from donewhen.proof.baseline import submodules
from donewhen.proof.baseline.known_tests import KnownTests
from donewhen.proof.baseline.protection import Protection
from donewhen.result import Change
from donewhen.system import files, text
from donewhen.value import Stored
from donewhen.workspace import backup, ignore
from donewhen.workspace.workspace import Tree, Workspace


def stamps(file: GoalFile) -> dict[str, str | None]:
    """Return a stamp for each file that a check reads. It changes whenever the file is written."""
    return {check.path: files.stamp(file.root / check.path) for check in file.goal.checks if check.path}


def protect(file: GoalFile, workspace: Workspace, tree: Tree, exempt: Iterable[str] = ()) -> Protection:
    """Return the goal's protection for the workspace as it stands."""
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
    """The tests, helpers, data and settings that differ, even those that the goal frees."""

    def __or__(self, other: "Comparison") -> "Comparison":
        added = {*self.added_tests, *other.added_tests}
        edited = {*self.edited_tests, *other.edited_tests}
        return Comparison(other.diff, self.drift | other.drift, sorted(added), sorted(edited))


@dataclass(frozen=True)
class Acceptance(Stored):
    """A person's consent to one version of a path."""

    digest: str | None
    who: str
    at: str
    tests: tuple[str, ...] = ()
    """The tests that were gone then. The source can silence more without changing the file."""


@dataclass(frozen=True)
class Baseline(Stored):
    commit: str
    protected: Protection
    ignore_rules: ignore.Rules = field(default_factory=list)
    stamps: dict[str, str | None] = field(default_factory=dict)
    """The stamps of the files that checks read, by which `fresh` is judged."""
    tests: dict[str, KnownTests] = field(default_factory=dict)
    """The tests of each suite that has been listed, by the suite's key. Their ids are masked."""
    made: dict[str, str | None] = field(default_factory=dict)
    """The stamps of the files that its checks created."""
    terms: dict[str, str] = field(default_factory=dict)
    """The terms of the goal that was approved."""
    metrics: dict[str, float] = field(default_factory=dict)
    failed: tuple[str, ...] | None = None
    """The keys of the checks that failed, if the checks were run."""
    head: str = ""
    """The commit that HEAD named at approval, if that is known."""
    uncommitted: dict[str, str] = field(default_factory=dict)
    """The paths in which the user had work that `head` lacks, with git's letter for how they differed."""
    other_branches: tuple[str, ...] = ()
    """The commits that the other branches named at approval."""
    remotes: dict[str, str] = field(default_factory=dict)
    """A digest of each remote's address."""
    accepted: dict[str, Acceptance] = field(default_factory=dict)
    accepted_globs: tuple[str, ...] = ()
    """What `--accept` accepts for one audit. It is never stored."""

    @classmethod
    def take(cls, file: GoalFile, workspace: Workspace, tree: Tree, exempt: Iterable[str] = ()) -> Self:
        commit = workspace.git.resolve("HEAD")
        if not commit or workspace.diff(commit, tree.whole):
            commit = workspace.commit(tree.whole, f"{file.goal.id}: baseline", commit)
        rules = ignore.ignore_rules(workspace, file.root, [*workspace.files(tree.whole), *tree.ignored])
        return cls(commit, protect(file, workspace, tree, exempt), rules, stamps(file), terms=terms(file.goal))

    def opened(self, file: GoalFile) -> Self:
        """Return a stored baseline with the goal's path and `protect`, which format 1 did not store."""
        return self if self.protected.goal_path else replace(self, protected=self.protected.under(file))

    def revived(self, workspace: Workspace) -> Self:
        """Return the baseline with a commit that git holds, whatever an agent has done to the repository."""
        commit = backup.revive(workspace, self.commit)
        return self if commit == self.commit else replace(self, commit=commit)

    @functools.cached_property
    def _ignored(self) -> Callable[[str], Callable[[str], bool]]:
        """Return a function that, given a workspace's prefix, tells what the baseline's rules ignore."""
        return functools.cache(functools.partial(ignore.ignored_by, self.ignore_rules))

    def compare(self, workspace: Workspace, tree: Tree) -> Comparison:
        diff = submodules.diff(workspace, self.commit, tree.whole, self.protected.submodules)
        unlisted = list(self.protected.unlisted(workspace, tree, self._ignored(workspace.repository.prefix)))
        drift = self.protected.drift(workspace.root, [*diff, *unlisted])
        added = [path for path in (*diff, *unlisted) if diff.get(path, "A") == "A"]
        added = [path for path in added if not self._is_as_made(workspace, path)]
        edited = [path for path in drift if self.protected.kind(path) in ("test", "settings", "section")]
        freed = [path for path, how in diff.items() if how != "A" and self.protected.match_protect(path) is False]
        edited += filter(self.protected.is_test, freed)
        return Comparison(diff, drift, self.protected.added_tests(added), edited)

    def accepting(self, root: Path, paths: Iterable[str], who: str, changes: Iterable[Change]) -> Self:
        """Return the baseline with these paths accepted as they stand. `changes` are those that the person saw."""
        gone = {change.path: tuple(change.tests) for change in changes if change.kind == "removed"}
        at = text.now()
        who = text.one_line(who)
        accepted = dict(self.accepted)
        for path in (raw for shown in paths for raw in self._unmasked(root, shown)):
            accepted[path] = Acceptance(self.protected.digest(root, path), who, at, gone.get(text.safe(path), ()))
        return replace(self, accepted=accepted)

    def _unmasked(self, root: Path, shown: str) -> list[str]:
        """Return the real paths behind one that a report showed, in which a secret may be masked."""
        if text.MASK not in shown:
            return [shown]
        pattern = "*".join(map(glob.escape, shown.split(text.MASK)))
        candidates = {*glob.glob(pattern, root_dir=root, include_hidden=True), *self.protected.digests}
        return [path for path in candidates if text.safe(path) == shown]

    @functools.cached_property
    def _accepted_spec(self) -> GitIgnoreSpec:
        # As in `changed`, `calc.py` is that one file, and `*.py` any such file.
        return GitIgnoreSpec.from_lines(each if each[0] in "/*!" else f"/{each}" for each in self.accepted_globs)

    def accepted_by(self, root: Path, path: str, gone: Iterable[str] = ()) -> str | None:
        """Return who has accepted the path as it is now, with these tests gone from it."""
        if path in self.accepted_globs or self._accepted_spec.match_file(path):
            return "--accept"
        found = self.accepted.get(path)
        if not found or found.digest != self.protected.digest(root, path):
            return None
        return found.who if set(map(text.safe, gone)) <= set(found.tests) else None

    def _is_as_made(self, workspace: Workspace, path: str) -> bool:
        return path in self.made and self.made[path] == files.stamp(workspace.root / path)

    def changed_digests(self, workspace: Workspace, tree: Tree) -> dict[str, str | None]:
        """Return the digests of the protected paths that differ, and of the added tests."""
        found = self.compare(workspace, tree)
        return {path: self.protected.digest(workspace.root, path) for path in found.added_tests} | found.drift

    def changes(self, workspace: Workspace, tree: Tree) -> list[str]:
        """Return the paths that differ, with the new files that only new ignore rules hide."""
        ignored = self._ignored(workspace.repository.prefix)
        newly_ignored = [entry for entry in tree.ignored if not ignored(entry)]
        hidden = {path for path in workspace.walk(newly_ignored) if not ignored(path)}
        differing = workspace.diff(self.commit, tree.whole).keys() | hidden
        differing -= {*tree.made, self.protected.goal_path}
        return sorted(path for path in differing if not self._is_as_made(workspace, path))

    def restamped(self, file: GoalFile, workspace: Workspace) -> Self:
        """Return the baseline for a new checkout, in which a file is fresh only if it differs from the baseline."""
        diff = workspace.diff(self.commit, workspace.survey().whole)
        now = stamps(file)
        fresh = [path for path in now if files.relative(Path(path), file.root) in diff]
        return replace(self, stamps=now | dict.fromkeys(fresh))
