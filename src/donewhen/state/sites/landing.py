"""Puts the commits of a proved branch on the user's current branch, and leaves their uncommitted work as it is."""

from collections.abc import Collection
from typing import ClassVar

from donewhen.errors import DonewhenError, UsageError
from donewhen.goal import task_file
from donewhen.result import Outcome
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.refs import UNCOMMITTED
from donewhen.system import files, text
from donewhen.workspace import history
from donewhen.workspace.git import GitError
from donewhen.workspace.merge import Conflict, merged
from donewhen.workspace.restoration import Restoration
from donewhen.workspace.unfinished import unfinished_operation
from donewhen.workspace.workspace import Workspace


class CannotLand(DonewhenError):
    outcome: ClassVar[Outcome] = "unproved"

    def __init__(self, why: str) -> None:
        super().__init__(f"{why}. Nothing was changed")
        self.why = why


class NeedsAnAgent(CannotLand):
    """The work conflicts with the user's commit, or fails its checks there. `resume` has the agent settle that."""

    def __init__(self, why: str, users_commit: str | None) -> None:
        super().__init__(why)
        self.users_commit = users_commit or ""


class Landing:
    """`commit` is made at once, but no branch and no file changes before `carry_out`."""

    def __init__(self, users: Workspace, site: OnBranch, message: str | None) -> None:
        """`users` is the top of the user's repository."""
        branches = site.branches
        self._users = users
        self._branches = branches
        self._git = branches.in_users_name(users.git)
        name = task_file.list_path(site.users)
        self._task_list = name and files.relative(site.users.root / name, users.root)
        self._planned = site.planned_blobs()
        self._site = site
        self.branch = users.git("symbolic-ref", "--quiet", "--short", "HEAD", ok=(0, 1))
        if operation := unfinished_operation(users):
            raise CannotLand(f"your repository is in the middle of a `git {operation}`. Finish that")
        if self.branch in ("", branches.proved):
            raise CannotLand("switch to the branch that the work is to land on")
        self.before = users.git.resolve("HEAD")
        self.commit = self._replay(site.checkout.head, message)

    def _tree(self, revision: str | None) -> str:
        return self._git.resolve(f"{revision}^{{tree}}") or self._git("mktree")

    def _replay(self, began_on: str | None, message: str | None) -> str:
        branches = self._branches
        tip = branches.moved_to() or branches.shipped or ""
        subjects = self._subjects(tip, began_on, self.before)
        if branches.moved_to() and branches.is_behind:
            subjects |= self._subjects(branches.shipped or "", began_on, self.before, branches.placed)
        commits = [commit for commit, subject in subjects.items() if subject != UNCOMMITTED]
        last = self.before
        for commit in commits:
            try:
                last = self._picked(commit, last, message if len(commits) == 1 else None)
            except Conflict as paths:
                why = f"the work conflicts with {self.branch} in {paths}"
                if UNCOMMITTED in subjects.values():
                    why += ". If it builds on work that you had not committed, commit that first"
                raise NeedsAnAgent(why, self.before) from None
        if last and message and len(commits) > 1 and last != self.before:  # the commits stay, under a merge
            return self._commit(self._tree(last), message, self.before, last)
        return last or tip

    def _subjects(self, tip: str, *known: str | None) -> dict[str, str]:
        """Return the subject of each commit up to `tip` that none of the `known` ones has, oldest first."""
        options = ("--first-parent", "--reverse", "--no-show-signature", "--format=%H %s")
        log = self._git("log", *options, tip, *(f"^{commit}" for commit in known if commit), "--")
        return {line.partition(" ")[0]: line.partition(" ")[2] for line in log.splitlines()}

    def _picked(self, commit: str, onto: str | None, message: str | None) -> str | None:
        before = self._tree(f"{commit}^")
        tree = merged(self._users, before, self._tree(onto), self._with_the_list_of(before, commit))
        tree = self._with_its_ticks(tree, before, commit)
        if onto and tree == self._tree(onto):
            return onto
        about = self._git("log", "-1", "--no-show-signature", "--format=%an%n%ae%n%B", commit)
        name, email, words = about.split("\n", 2)
        merged_in = self._git.resolve(f"{commit}^2")  # the commits of a list whose agent has settled a conflict
        if merged_in and UNCOMMITTED in self._subjects(merged_in, onto).values():
            merged_in = None
        return self._commit(tree, message or words, onto, merged_in, GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email)

    def _with_the_list_of(self, source: str, tree: str) -> str:
        return history.overlaid(self._users, tree, source, only=[self._task_list]) if self._task_list else tree

    def _with_its_ticks(self, tree: str, before: str, commit: str) -> str:
        """Return the tree with the commit's ticks in its list. They are set task by task, and so never conflict."""
        if not self._task_list:
            return tree
        ours, old, new = (self._users.read(revision, self._task_list) for revision in (tree, before, commit))
        if ours == old:
            return self._with_the_list_of(commit, tree)
        if ours is None or new is None:
            return tree
        try:
            ticked = task_file.with_ticks_of(self._task_list, ours, new, task_file.read_list(self._site.file).tag)
        except UsageError:  # the user's version is no list any more
            return tree
        blob = self._git.run("hash-object", "-w", "--stdin", stdin=ticked).stdout.decode().strip()
        mode = self._git("ls-tree", tree, "--", f":(literal){self._task_list}").split()[0]
        return history.with_entries(self._users, tree, {self._task_list: (mode, blob)})

    def _commit(self, tree: str, message: str, *parents: str | None, **author: str) -> str:
        options = [word for parent in parents if parent for word in ("-p", parent)]
        signs = self._git("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"
        if signs:
            options.append("--gpg-sign")
        try:
            git = self._git.but(**author)
            done = git.run("commit-tree", *options, tree, stdin=f"{message.strip()}\n", may_ask=signs)
        except GitError as error:
            advice = ". If your signing key has a passphrase, land at a terminal or unlock the key first"
            raise CannotLand(f"{error}{advice if signs else ''}") from None
        return done.stdout.decode().strip()

    def carry_out(self) -> None:
        """Bring the files, then the index, then the branch up to `commit`. After a crash, doing it again is safe.

        The task list's file stays as it is, since it is ticked task by task.
        """
        users = self._users
        old = self._tree(self.before)
        planned = self._planned
        leave = [self._task_list] if self._task_list else []
        try:
            staged = users.theirs("write-tree")
        except GitError as error:
            raise CannotLand(str(error)) from None
        now = history.overlaid(users, old, users.survey().whole)
        on_disk, in_index = (self._merged_with(ours, planned, leave) for ours in (now, staged))
        restoration = Restoration(users, now, on_disk)
        in_the_way = [path for path in restoration.in_the_way() if self._differs(path, on_disk)]
        if in_the_way:
            raise CannotLand(f"the work would overwrite {text.listing(in_the_way)}, which git ignores. Move that away")
        if users.git.resolve("HEAD") != self.before:
            raise CannotLand(f"{self.branch} has moved meanwhile. Land again")
        if (users.repository.git_dir / "index.lock").exists():
            raise CannotLand("another git command is at work in your repository, or has left its index.lock behind")
        restoration.carry_out()
        changes = history.changes(users, staged, history.overlaid(users, in_index, self.commit, only=leave))
        entries = [f"{mode} {blob}\t{path}" for path, (_, mode, _, blob) in changes.items()]
        users.theirs("update-index", "-z", "--index-info", given=sorted(entries))
        reason = f"land {self._branches.proved}"
        users.theirs("update-ref", "-m", reason, "HEAD", self.commit, self.before or "")
        users.theirs("update-index", "-q", "--refresh", ok=(0, 1))

    def _merged_with(self, ours: str, planned: dict[str, str], leave: Collection[str]) -> str:
        """Return the user's files or their index, with the work in it."""
        users = self._users
        old = self._tree(self.before)
        uncommitted = history.changes(users, old, ours)
        began = {
            path: (about[1], planned[path])
            for path, about in uncommitted.items()
            if path in planned and about[0] == "000000"
        }
        try:
            theirs = history.overlaid(users, self.commit, old, only=leave)
            return merged(users, history.with_entries(users, old, began), ours, theirs)
        except Conflict as paths:
            raise CannotLand(f"the work conflicts with your uncommitted {paths}. Commit or stash that") from None

    def _differs(self, path: str, tree: str) -> bool:
        return self._users.read(None, path) != self._users.read(tree, path)
