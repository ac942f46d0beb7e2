"""The goal works in a checkout of its own, and hands its work over on a branch."""

import contextlib
import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from donewhen.errors import DonewhenError, UsageError
from donewhen.goal import confinement, task_file
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal
from donewhen.result import Result
from donewhen.state.sites.base import Site, Subject, Work, no_longer
from donewhen.state.sites.checkout import GOAL_DIGEST, LIST_DIGEST, Checkout, landed
from donewhen.state.sites.in_place import holds_only
from donewhen.state.sites.named import ignored_files_named_by
from donewhen.state.sites.refs import UNCOMMITTED
from donewhen.state.sites.secrets import Withheld
from donewhen.system import files, process, text
from donewhen.workspace import history
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.git import Git
from donewhen.workspace.workspace import Workspace, look_at


class OnBranch(Site):
    def __init__(self, users: GoalFile, checkout: Checkout, *, to_run: bool = False) -> None:
        self._goal_edit = checkout.edit_of(users.path, GOAL_DIGEST) if to_run else None
        super().__init__(checkout.goal_there(users, to_run=to_run, edit=self._goal_edit))
        self.users = users
        self.checkout = checkout
        self.branches = checkout.branches

    def take_users_edits(self) -> None:
        if self._goal_edit:
            self.checkout.take(self._goal_edit)
        name = task_file.list_path(self.users)
        task_list = self.users.root / (name or "")
        if task_list.is_file() and (edit := self.checkout.edit_of(task_list, LIST_DIGEST)):
            self.checkout.take(edit)

    def environment(self) -> dict[str, str]:
        return self.checkout.environment(process.inherited_environment())

    def set_rules(self, workspace: Workspace) -> None:
        head = self.checkout.head
        committed = set(self.branches.git.paths("ls-tree", "-r", "--name-only", head)) if head else set()
        withheld = Withheld(workspace.repository.top, set(self.checkout.withheld), committed)
        workspace.withholds = withheld.seen_from(workspace.repository.prefix)
        if self.checkout.origin in self.checkout.places:  # of a home folder in git, only the workspace was copied
            workspace.own_the_repository()

    def arrive(self, workspace: Workspace, refs: str, approved: str | None) -> str | None:
        if not (self.branches.shipped and approved):  # a person may build on a proved branch
            self.branches.refuse_if_taken()
        self.branches.catch_up()
        if approved is None and self.has_work(workspace):
            raise UsageError(
                f"this goal has work in {self.file.root}, but no state in this Prefect. Use the Prefect settings that "
                "it was run with, or `donewhen reset` it, which keeps that work on a branch"
            )
        return None

    def has_work(self, workspace: Workspace) -> bool:
        now = self.tree_to_ship(workspace, Work(workspace.survey().whole, ""))
        return now != self._began_with(workspace, planned=True)

    def ship(self, workspace: Workspace, work: Work, tip: str | None) -> str | None:
        tree = self.tree_to_ship(workspace, work)
        if changed := history.submodules_changed(workspace.from_top(), self.checkout.start, tree):
            raise DonewhenError(
                f"it is proved, but no branch can carry the work in the submodule {text.listing(changed)}. "
                f"It is in {workspace.root}"
            )
        branches = self.branches
        shipped = branches.shipped
        is_on_the_head = shipped and (not self.checkout.head or branches.has_ancestor(shipped, self.checkout.head))
        if not (is_on_the_head and branches.holds(shipped, tree) and branches.tip(branches.proved)):
            branches.refuse_if_taken()
            branches.set_proved(workspace, self._commit(workspace, tree, work))
        branches.catch_up()
        branches.drop_unproved()
        return tip

    def shelve(self, workspace: Workspace, work: Work) -> None:
        tree = self.tree_to_ship(workspace, work)
        branches = self.branches
        is_kept = branches.holds(branches.tip(branches.unproved), tree) or branches.holds(branches.shipped, tree)
        if not is_kept and tree != self._began_with(workspace, planned=True):
            branches.set_unproved(workspace, self._commit(workspace, tree, work))

    def rescue(self, workspace: Workspace) -> str | None:
        """Put the work that no branch holds on one, before the checkout goes. Returns how to get at it."""
        tree = workspace.survey().whole
        if changed := history.submodules_changed(workspace.from_top(), self.checkout.start, tree):
            raise UsageError(f"{workspace.root} has work in the submodule {text.listing(changed)}. Move or undo it")
        self.shelve(workspace, Work(tree, f"Unproved work for {self.file.goal.id}"))
        lines = []
        if not landed(self.users) and (spare := self.branches.keep_what_the_branch_lacks()):
            lines.append(f"The proved work that {self.branches.proved} lacks is kept on the branch {spare}")
        if self.branches.tip(self.branches.unproved):
            lines.append(f"The goal's unproved work is kept: git cherry-pick --no-commit {self.branches.unproved}")
        return "\n".join(lines) or None

    def keep_on_a_branch(self, workspace: Workspace, commit: str, name: str) -> None:
        self.branches.take(workspace, commit, f"refs/heads/{name}")

    def tree_of_the_work(self, workspace: Workspace) -> str:
        now = workspace.survey().whole
        if not ((shipped := self.branches.shipped) and (moved := self.branches.moved_to())):
            return now
        whole = workspace.from_top()
        return history.overlaid(whole, now, moved, only=whole.diff(shipped, moved))

    def build_on(self, workspace: Workspace, head: str) -> None:
        """Have the work go on a later commit of the user's. The checkout's files must have that one already."""
        whole = workspace.from_top()
        old = self.checkout
        tree = history.overlaid(whole, old.start, head, only=whole.diff(old.head or whole.git("mktree"), head))
        start = head if self.branches.holds(head, tree) else workspace.commit(tree, UNCOMMITTED, head)
        self.branches.take(workspace, start, f"{self.branches.refs}/start")
        workspace.theirs("update-ref", "HEAD", start)
        workspace.theirs("read-tree", start)
        self.checkout = old.moved_onto(head, start)

    def _commit(self, workspace: Workspace, tree: str, work: Work) -> str:
        """Commit the tree on the user's HEAD, with a commit between them for the work that they had not committed.

        A list's commits follow one another. Once it builds on a later commit of the user's, the next one is a merge.
        """
        branches = self.branches
        head = self.checkout.head
        last = branches.shipped if work.follows_on else None
        if last and (head is None or branches.has_ancestor(last, head)):
            return branches.commit(workspace, tree, work.message, last)
        theirs = self._began_with(workspace, planned=False)
        if not branches.holds(head, theirs) and theirs != workspace.git("mktree"):
            head = branches.commit(workspace, theirs, UNCOMMITTED, head)
        return branches.commit(workspace, tree, work.message, head, last)

    @property
    def _untracked_goal_file(self) -> set[str]:
        """The goal file as named from the repository's top, unless it is committed or lies outside the repository."""
        name = files.relative(self.users.path, self.branches.top)
        if not name or self.branches.git.resolve(f"{self.checkout.head}:{name}"):
            return set()
        return {name}

    def _began_with(self, workspace: Workspace, *, planned: bool) -> str:
        """Return the tree that the checkout began with, less what never ships, with or without a planner's tests."""
        whole = workspace.from_top()
        start = self.checkout.start
        head = self.checkout.head or workspace.git("mktree")
        added = [path for path, how in whole.diff(head, start).items() if how == "A"]
        left_out = self._untracked_goal_file | set(filter(whole.withholds, added))
        if not planned:  # the task list is ticked by the work, and so belongs to it too
            works = [*self.file.goal.planned, task_file.list_path(self.file) or ""]
            start = history.overlaid(workspace, start, head, only=works)
        with whole.index_of(start) as git:
            git("update-index", "-z", "--force-remove", "--stdin", given=left_out)
            return git.write_tree()

    def planned_blobs(self) -> dict[str, str]:
        """Return the blobs with which a planner's tests began, by their paths from the repository's top."""
        paths = [str(files.relative(self.users.root / path, self.branches.top)) for path in self.file.goal.planned]
        return {path: blob for path in paths if (blob := self.branches.git.resolve(f"{self.checkout.start}:{path}"))}

    def tree_to_ship(self, workspace: Workspace, work: Work) -> str:
        """Return what `git add` would have stored, had the work been done in the user's own folder."""
        whole = workspace.from_top()
        began = self._began_with(workspace, planned=True)
        changed = whole.diff(began, work.tree).keys() - self._untracked_goal_file
        tree = history.overlaid(whole, began, work.tree, only=changed)
        named = ignored_files_named_by(self.file.goal, workspace)
        ignored = {path for path in named if not self._is_users(whole, path)}
        ignored |= {workspace.repository.prefix + path for path in work.ignored_files}
        tree = history.with_files(whole, tree, ignored)
        modes = {path: about[1] for path, about in history.changes(whole, began, tree).items()}
        written = [path for path, mode in modes.items() if mode.startswith(("100", "120"))]
        stored = self._as_the_user_stores(whole, written)
        return history.with_entries(whole, tree, {path: (modes[path], blob) for path, blob in stored.items()})

    def _is_users(self, whole: Workspace, path: str) -> bool:
        """Tell whether an ignored file came from the user's folder, and not from an agent."""
        return path in self.checkout.withheld or (whole.withholds(path) and os.path.lexists(self.branches.top / path))

    def _as_the_user_stores(self, workspace: Workspace, paths: list[str]) -> dict[str, str]:
        """Return new blobs for the files that name the checkout, or that pass through one of the project's filters."""
        objects = {"GIT_OBJECT_DIRECTORY": str(workspace.object_folders[-1])}
        at_home = Git(self.branches.top, **objects)
        git_dir = at_home("rev-parse", "--absolute-git-dir")
        here = Git(workspace.root, GIT_DIR=git_dir, GIT_WORK_TREE=str(workspace.root), **objects)
        # The user's own attributes come first, so that the agent cannot take a file out of its encryption.
        filtered = dict.fromkeys(here.filter_of(paths), here) | dict.fromkeys(at_home.filter_of(paths), at_home)
        checkouts_path = os.fsencode(self.checkout.folder)
        blobs = {}
        for path in paths:
            file = workspace.root / path
            content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
            plain = content if b"\0" in content else content.replace(checkouts_path, b"")
            if plain != content or path in filtered:
                how = "--no-filters" if file.is_symlink() else f"--path={path}"
                done = filtered.get(path, here).run("hash-object", "-w", how, "--stdin", stdin=plain)
                blobs[path] = done.stdout.decode().strip()
        return blobs

    def status(self, workspace: Workspace, stored: Result) -> Result:
        shipped = self.branches.shipped
        tip = self.branches.tip(self.branches.proved)
        if stored.outcome != "proved":
            return stored
        if not shipped:
            return no_longer(stored, "the run ended before the work was put on its branch")
        if self.branches.moved_to():
            return no_longer(stored, f"the branch {self.branches.proved} has changed since it was proved")
        if tip and not self.branches.is_merged(shipped):
            return super().status(workspace, stored)
        with look_at(self.users.root, self.users.outside) as users:
            if holds_only(users, shipped, self.users.name):
                return stored
        return no_longer(stored, "its branch is merged or gone, and your folder is not the tree that was proved")

    @contextlib.contextmanager
    def subject(self, workspace: Workspace, outcome: str) -> Iterator[Subject]:
        branches = self.branches
        base = self.checkout.head
        shipped = branches.shipped
        tip = branches.tip(branches.proved) and (branches.moved_to() or shipped)
        if outcome != "proved" or not shipped:
            yield Subject(self.file, workspace, self.environment(), "the goal's checkout")
        elif not tip or branches.is_merged(tip):
            with look_at(self.users.root, self.users.outside) as users:
                name = f"your folder, since {branches.proved} is merged or gone"
                yield Subject(self.users, users, process.inherited_environment(), name, base)
        elif tip == shipped and self._holds_just(workspace, tip):
            yield Subject(self.file, workspace, self.environment(), f"the branch {branches.proved}")
        else:
            with self.copy_at(workspace, tip) as copy:
                yield replace(copy, name=f"the branch {branches.proved}", base=base)

    def _holds_just(self, workspace: Workspace, commit: str) -> bool:
        tree = self.tree_to_ship(workspace, Work(workspace.survey().whole, ""))
        whole = workspace.from_top()
        differing = set(whole.diff(tree, commit))
        return differing == whole.ignored(differing)  # an ignored file that a check names has shipped

    @contextlib.contextmanager
    def copy_at(self, workspace: Workspace, commit: str) -> Iterator[Subject]:
        """Make a copy that holds a commit of the user's repository, and has the checkout's environment."""
        goal = self.file.goal
        place = confinement.for_checks(self.file, workspace, self.environment())
        with copy_of(
            workspace, workspace.survey(), place, commit=commit, share=goal.share, commands=goal.commands
        ) as copy:
            if goal.setup and (fault := process.run_script(goal.setup, copy.place)):
                raise DonewhenError(f"setup failed: {fault}")
            stated = copy.place.translate(goal.model_dump_json(exclude_defaults=True, by_alias=True))
            path = copy.workspace.scratch / self.file.path.name
            file = GoalFile(Goal.model_validate_json(stated), path, copy.root, self.file.users_folder)
            yield Subject(file, copy.workspace, copy.place.env)

    def last_lines(self, result: Result, land: str, report: Path) -> list[str]:
        branches = self.branches
        lines = [f"checkout: {self.file.root}"]
        if result.outcome != "proved":
            if branches.tip(branches.unproved):
                lines.append(f"the unproved work: git show {branches.unproved}")
            return lines
        if not branches.shipped:
            return lines
        lines.append(f"next: {land}")
        remotes = branches.git("remote").split()
        name = branches.proved
        if branches.is_behind:
            lines.append(f"  {name} is checked out and lacks the latest work: git merge --ff-only {branches.shipped}")
        elif "origin" in remotes and branches.tip(name):
            request = f"gh pr create --head {name} --fill --body-file {shlex.quote(str(report))}"
            has_theirs = UNCOMMITTED in branches.git("log", "--format=%s", name, "--not", "--remotes", "--").split("\n")
            note = ", which also holds the work that you had not committed" if has_theirs else ""
            lines.append(f"  or, for a pull request{note}: git push origin {name} && {request}")
        return lines
