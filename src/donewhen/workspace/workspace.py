"""The workspace's files as a git tree, read through a private index so that the user's is never touched."""

import contextlib
import functools
import itertools
import json
import os
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from donewhen.system import files
from donewhen.system.scratch import scratch_folder
from donewhen.workspace.git import GITLINK, GitError
from donewhen.workspace.repository import Repository, UsersIndex, birthmark
from donewhen.workspace.revisions import Revisions
from donewhen.workspace.spelling import Spelling, ignores_case

INSTALLED = files.names(["node_modules", ".venv", ".tox", ".nox", "*.egg-info", ".eggs"])
CACHES = files.names(
    [
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage", ".coverage.*"),
        *(".cache", ".eslintcache", ".nyc_output", ".gradle", ".DS_Store"),
    ]
)
_OUTPUT = (".log", ".xml", ".json", ".txt", ".html", ".lcov", ".info", ".out", ".csv")


@dataclass(frozen=True)
class Tree:
    """The workspace at one moment. In the lists of what is left out, a folder ends in `/`."""

    id: str
    whole: str
    """The tree of the whole repository, for a workspace that is a subfolder."""
    ignored: frozenset[str]
    caches: frozenset[str]
    """Caches, virtual environments, installed packages and linked worktrees."""
    made: frozenset[str]
    """What checks wrote. It is kept out of the tree, or no two audits would see the same one."""


class Workspace(Revisions):
    def __init__(self, root: Path, repository: Repository | None, scratch: Path, home: Path, outside: Sequence[str]):
        super().__init__(root, repository, scratch, home, outside)
        self.kept_copies = home / "ignored/kept"
        """Holds the small ignored files as they were at approval."""
        self.idle_mirrors: dict[bool, list[Any]] = {True: [], False: []}
        """For `copies`: the mirrors that earlier copies have left, with what is ignored and without."""
        self._lock = threading.RLock()
        """Threads share the private index, and what is known of it."""
        self._made_file = home / "written-by-checks.json"
        self._made: dict[str, str | None] = {}
        with contextlib.suppress(OSError, ValueError):
            self._made = json.loads(self._made_file.read_text())
        self._members: set[str] | None = None
        self._index_stamp: str | None = None
        self._index = UsersIndex()
        self._submodules: dict[Path, Workspace] = {}
        self._trees: dict[str, Tree] = {}
        self._stamps: dict[str, str | None] = {}
        self._ids: tuple[str, str] | None = None
        self._beside: Workspace | None = None
        self._tree_beside: Tree | None = None

    def own_the_repository(self) -> None:
        """Have each later survey take what lies beside the workspace as the disk has it.

        That suits a repository in which nobody else works. Elsewhere the user's index speaks for those files.
        """
        if prefix := self.repository.prefix:
            self._beside = self._at_top([_literally(prefix.removesuffix("/"))])

    @property
    def owns_the_repository(self) -> bool:
        return self._beside is not None

    def from_top(self) -> "Workspace":
        """Return the whole repository under this workspace's rules, with its paths named from the top."""
        prefix = self.repository.prefix
        return self._at_top([_literally(prefix) + glob for glob in self.outside]) if prefix else self

    def _at_top(self, outside: Sequence[str]) -> "Workspace":
        repository = replace(self.repository, prefix="")
        scratch = Path(tempfile.mkdtemp(dir=self.scratch))
        top = Workspace(repository.top, repository, scratch, self.home / "beside", outside)
        way_up = "../" * self.repository.prefix.count("/")
        top.withholds = lambda entry: self.withholds(way_up + entry)
        top.object_folders = self.object_folders  # both are shared, so that `read_only` holds for it too
        top._objects = self._objects
        top.bind_git()
        return top

    @functools.cached_property
    def identity(self) -> str:
        """Tells this folder from any other, and from a later one at the same path."""
        return f"{self.root} {birthmark(self.root)}"

    def is_cache(self, entry: str) -> bool:
        marks = ("pyvenv.cfg", "conda-meta/history") if entry.endswith("/") else ()
        virtual_env = any(os.path.exists(self.root / entry / mark) for mark in marks)
        return virtual_env or self._is_a_worktree(entry) or bool(CACHES.search(entry) or INSTALLED.search(entry))

    def is_made(self, path: str) -> bool:
        """Tell whether the checks wrote this file."""
        return os.path.normpath(path) in self._made

    def tracked(self) -> set[str]:
        """Return the paths in the user's index."""
        return self._users_index().tracked

    def overlooked(self) -> set[str]:
        """Return the tracked paths whose edits the user has told git to overlook."""
        return self._users_index().local

    def sparse(self) -> Set[str]:
        """Return the paths, named from the repository's top, that a sparse checkout leaves off the disk."""
        return self._users_index().sparse.keys()

    def _users_index(self) -> UsersIndex:
        with self._lock:
            stamp = files.stamp(self.repository.git_dir / "index")
            if stamp != self._index_stamp:
                index = self.repository.read_index()
                # The disk cannot tell the private index of these, so it starts anew when they change.
                if index.submodules != self._index.submodules or index.sparse != self._index.sparse:
                    self._members = self._ids = None
                self._index = index
                self._index_stamp = stamp
            return self._index

    def submodule(self, folder: Path) -> "Workspace | None":
        """Return the workspace of the repository that is checked out there, if one is."""
        if folder.is_symlink() or not (folder / ".git").exists():
            return None
        if folder not in self._submodules:
            repository = Repository.around(folder)
            if repository is None or repository.prefix:
                return None
            repository = replace(repository, filters=self.repository.filters)
            scratch = Path(tempfile.mkdtemp(dir=self.scratch))
            home = self.home / f"submodule-{files.digest(str(folder))}"
            inner = Workspace(folder, repository, scratch, home, [])
            self._submodules.setdefault(folder, inner.read_only() if len(self.object_folders) > 1 else inner)
        return self._submodules[folder]

    def _submodule_commits(self, members: set[str], after_checks: bool) -> dict[str, str]:
        """Return each submodule's HEAD or, with uncommitted work, a commit that is the same for the same work."""
        commits = {}
        for path in sorted(self._index.submodules & members):
            inner = self.submodule(self.root / path)
            if inner is None:
                continue
            before = self._trees.get(path) if after_checks else None
            tree = self._trees[path] = inner.survey_after_checks(before, trusted=False) if before else inner.survey()
            commits[path] = inner.commit_holding(tree.whole, "uncommitted", timeless=True)
        return commits

    def survey(self) -> Tree:
        """Store the files in git as they stand, and return their tree."""
        with self._lock:
            tree = self._survey(None)
            self._stamps = {path: files.stamp(self.root / path) for path in tree.made}
            if self._beside:
                self._tree_beside = self._beside.survey()
            return self._with_what_is_beside(tree)

    def survey_after_checks(self, before: Tree, *, trusted: bool) -> Tree:
        """Survey again, and remember what the checks wrote. `trusted` says that no agent has been at work."""
        with self._lock:
            self._revise_what_is_made(trusted=trusted)
            tree = self._survey(before)
            self._made = {path: files.stamp(self.root / path) for path in tree.made}
            if self._made or self._made_file.exists():
                self._made_file.parent.mkdir(parents=True, exist_ok=True)
                files.write_whole(self._made_file, json.dumps(self._made))
            if self._beside and self._tree_beside:
                self._tree_beside = self._beside.survey_after_checks(self._tree_beside, trusted=trusted)
            return self._with_what_is_beside(tree)

    def _revise_what_is_made(self, *, trusted: bool) -> None:
        untouched = {path for path, stamp in self._stamps.items() if stamp == files.stamp(self.root / path)}
        ignored = self.ignored(untouched)
        for path in untouched:  # what the checks do not keep writing may be a person's
            if path not in ignored or self._made[path] != self._stamps[path]:
                del self._made[path]
        if trusted:  # the report of a run by hand, which the checks have written over
            rewritten = self.git.paths("diff-files", "--name-only", "--relative")
            self._made |= {path: None for path in rewritten if path.endswith(_OUTPUT) and path not in self.tracked()}

    def _with_what_is_beside(self, tree: Tree) -> Tree:
        if not self._tree_beside:
            return tree
        with self.index_of(self._tree_beside.whole) as git:
            entries = git.paths("ls-tree", "-r", "--full-tree", tree.id)
            named = [entry.replace("\t", f"\t{self.repository.prefix}", 1) for entry in entries]
            git("update-index", "-z", "--index-info", given=named)
            return replace(tree, whole=git.write_tree())

    def _survey(self, before: Tree | None) -> Tree:
        self.bind_git()
        try:
            return self._update(before)
        except GitError:  # `git gc` may have pruned objects that only the private index knew of
            self._members = self._ids = None
            return self._update(before)

    def _update(self, before: Tree | None) -> Tree:
        sparse = self.sparse()
        prefix = self.repository.prefix
        tracked = set(itertools.filterfalse(self.withholds, self.tracked()))
        members = self._members = self._seed() if self._members is None else self._members
        spelling = Spelling(self.root, tracked) if ignores_case(self.root) else None
        if spelling:
            tracked = spelling.tracked
            self._forget(members, spelling.aliases(members))
        new, ignored, caches = self._untracked()
        if spelling:
            new -= spelling.aliases(new)
        if before:
            self._made |= dict.fromkeys((new - before.made - self._stamps.keys()) | (ignored - before.ignored))
        extra = members - tracked
        drop = self.ignored(extra) | (extra & self._made.keys())
        made = {path for path in new | ignored | drop if path in self._made and path not in tracked}
        add = (new - made) | {p for p in tracked - members if not self.is_outside(p) and os.path.isfile(self.root / p)}
        status = self.git.paths("diff-files", "--name-status", "--relative", "--ignore-submodules=dirty")
        for letter, path in zip(status[::2], status[1::2], strict=True):
            if letter != "D" or prefix + path not in sparse:
                (drop if letter == "D" or path in drop else add).add(path)
        self._forget(members, drop)
        if add:
            self.git("update-index", "-z", "--add", "--remove", "--replace", "--stdin", given=sorted(add))
        members |= add
        if any((self.root / path).is_dir() for path in drop):  # git lists nothing in a folder that it knew as a file
            return self._update(before)
        commits = self._submodule_commits(members, after_checks=before is not None)
        if commits:
            entries = [f"{GITLINK} {commit}\t{prefix}{path}" for path, commit in commits.items()]
            self.git("update-index", "-z", "--index-info", given=entries)
        if add or commits or not self._ids:
            whole = self._write_tree()
            self._ids = self.subtree(whole), whole
        ignored |= {path for path in drop if (self.root / path).is_file()}
        return Tree(*self._ids, frozenset(ignored - made - add), frozenset(caches), frozenset(made))

    def _forget(self, members: set[str], paths: set[str]) -> None:
        """Take paths out of the private index."""
        if paths:
            self.git("update-index", "-z", "--force-remove", "--stdin", given=paths)
            members -= paths
            self._ids = None

    def _write_tree(self) -> str:
        """Store the private index as a tree. That fails if git has lost a file, unless it is off the disk."""
        if not self.sparse():
            return self.git("write-tree")
        # A partial clone would download each file that lacks this flag. With the flag, git would miss its return.
        at_top = self.git.within(self.repository.top)
        absent = self.sparse() & set(at_top.paths("ls-files"))
        at_top("update-index", "-z", "--skip-worktree", "--stdin", given=absent)
        tree = at_top("write-tree")
        at_top("update-index", "-z", "--no-skip-worktree", "--stdin", given=absent)
        return tree

    def _seed(self) -> set[str]:
        """Start from what the user tracks."""
        (self.scratch / "index").unlink(missing_ok=True)
        self.git.within(self.repository.top)("update-index", "-z", "--index-info", given=self._index.entries)
        self.git("update-index", "-q", "--refresh", ok=(0, 1))
        members = set(self.git.paths("ls-files"))
        outside = {path for path in members if self.is_outside(path)}
        outside |= {path for path in self._index.submodules if self._is_a_worktree(f"{path}/")}  # after `git add -A`
        self.git("update-index", "-z", "--force-remove", "--stdin", given=outside)
        return members - outside

    def untracked(self) -> tuple[set[str], set[str], set[str]]:
        """Return the new files, the ignored entries and the caches, without storing any file in git."""
        with self._lock:
            self._users_index()
            self._seed()
            self._members = self._ids = None
            return self._untracked()

    def _untracked(self) -> tuple[set[str], set[str], set[str]]:
        """Return what the private index lacks: new files, ignored entries and caches."""
        new = set[str]()
        ignored = set[str]()
        caches = set[str]()
        # The setting may have come from another disk, and would then hide `notes.md` behind `Notes.md`.
        git = self.git.setting({"core.ignoreCase": str(ignores_case(self.root))})
        level = git.paths("ls-files", "--others", "--directory")
        while level:
            if level == ["./"]:  # a subfolder in which nothing is tracked
                level = list(files.entries(self.root, ""))
            level = [entry for entry in level if not self.is_outside(entry)]
            caches.update(filter(self.is_cache, level))
            ignored |= self.ignored({entry for entry in level if entry not in caches})
            level = [entry for entry in level if entry not in caches and entry not in ignored]
            new.update(entry for entry in level if not entry.endswith("/"))
            level = [entry for folder in level if folder.endswith("/") for entry in files.entries(self.root, folder)]
        return new, ignored, caches

    def ignored(self, entries: set[str]) -> set[str]:
        if self.plain or not entries:
            return set()
        given = {f"./{entry.rstrip('/')}": entry for entry in entries}  # `./` keeps a leading `:` literal
        found = self.git.paths("check-ignore", "--no-index", "--stdin", given=given, ok=(0, 1, 128))
        return set(filter(self.withholds, entries)) | {given[entry] for entry in found}

    def _is_a_worktree(self, entry: str) -> bool:
        """Tell whether a folder is a linked worktree, such as agents make for their side tasks."""
        link = self.root / entry / ".git"
        if not (entry.endswith("/") and os.path.isfile(link)):
            return False
        return Path(os.fsdecode(link.read_bytes().strip())).parent.name == "worktrees"

    def walk(self, entries: Iterable[str]) -> Iterator[str]:
        """Yield the files that `entries` are or hold, less caches."""
        for entry in entries:
            if entry.endswith("/"):
                yield from files.under(self.root, entry, skip=lambda each: self.is_outside(each) or self.is_cache(each))
            else:
                yield entry

    def drop_bytecode(self, tree: Tree) -> None:
        """Delete Python's bytecode, since a stale or planted `.pyc` would be run in place of the source."""
        for entry in tree.caches:
            if entry.endswith("__pycache__/"):
                files.remove(self.root / entry)


def _literally(path: str) -> str:
    """Return the glob that matches just this path."""
    return re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path)


@contextlib.contextmanager
def look_at(root: Path, outside: Sequence[str] = ()) -> Iterator[Workspace]:
    """Open a workspace that belongs to no goal, and leaves nothing behind."""
    with scratch_folder() as scratch:
        yield Workspace(root, Repository.around(root), scratch, scratch, outside).read_only()
