"""The branches in the user's repository on which the work of `run --branch` is handed over."""

import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from donewhen.errors import UsageError
from donewhen.system import files
from donewhen.workspace import remote
from donewhen.workspace.git import Git, GitError
from donewhen.workspace.revisions import Revisions

UNCOMMITTED = "Work that was not yet committed"
"""The message of the commit that holds what the user had not committed when the checkout was made."""


@dataclass(frozen=True)
class Branches:
    top: Path
    goal: str
    refs: str
    """The refs below this one say which commits the goal itself has put on its branches."""

    @property
    def git(self) -> Git:
        return Git(self.top)

    @property
    def proved(self) -> str:
        return f"donewhen/{self.goal}"

    @property
    def unproved(self) -> str:
        return f"donewhen/unproved/{self.goal}"

    def tip(self, name: str) -> str | None:
        return self.git.resolve(f"refs/heads/{name}")

    @property
    def shipped(self) -> str | None:
        """The last proved commit, whatever has become of its branch."""
        tip = self.tip(self.proved)
        if tip and tip == self.git.resolve(f"{self.refs}/incoming"):  # a runner was killed just after it moved it
            return tip
        return self.git.resolve(f"{self.refs}/shipped")

    @property
    def placed(self) -> str | None:
        """The commit to which the goal last set its branch."""
        shipped = self.shipped
        if self.tip(self.proved) == shipped:
            return shipped
        return self.git.resolve(f"{self.refs}/placed") or shipped

    def moved_to(self) -> str | None:
        """Return the commit to which a person has moved the branch since the goal last set it."""
        tip = self.tip(self.proved)
        return None if tip == self.placed else tip

    @property
    def is_behind(self) -> bool:
        """Whether work has shipped that was never on the branch, since that was checked out at the time."""
        return self.placed != self.shipped

    def is_merged(self, commit: str) -> bool:
        """Tell whether the user's HEAD has the commit."""
        return self.has_ancestor("HEAD", commit)

    def holds(self, revision: str | None, tree: str) -> bool:
        return bool(revision) and self.git.resolve(f"{revision}^{{tree}}") == tree

    def refuse_if_taken(self) -> None:
        if self.moved_to():
            raise UsageError(f"the branch {self.proved} exists, and is not as this goal left it. Rename or delete it")
        for folder in ("donewhen", "donewhen/unproved"):
            if self.tip(folder):
                raise UsageError(f"git cannot have branches below the branch `{folder}`. Rename that")

    def hold(self, start: str) -> None:
        """Keep the checkout's first commit from `git gc`, since the checkout borrows the repository's objects."""
        self.git("update-ref", f"{self.refs}/start", start)

    def set_proved(self, checkout: Revisions, commit: str) -> None:
        """Ship the commit. A branch that is checked out stays where it is, until `catch_up` can move it."""
        if placed := self.placed:
            self.git("update-ref", f"{self.refs}/placed", placed)
        self.take(checkout, commit, f"{self.refs}/incoming")
        self._place(commit)
        self.git("update-ref", f"{self.refs}/shipped", commit)

    def adopt(self, commit: str) -> None:
        """Go on from where a person has moved the branch. Shipped work that it never had gets a branch of its own."""
        self.keep_what_the_branch_lacks()
        names = ("incoming", "shipped", "placed")
        self.git("update-ref", "-z", "--stdin", given=[f"update {self.refs}/{name}\0{commit}\0" for name in names])

    def has_ancestor(self, commit: str, ancestor: str) -> bool:
        return self.git.run("merge-base", "--is-ancestor", ancestor, commit, ok=(0, 1, 128)).returncode == 0

    def catch_up(self) -> None:
        """Move the branch to the last proved commit, unless it is checked out or a person has moved it."""
        if (shipped := self.shipped) and self.is_behind and not self.moved_to():
            self._place(shipped)

    def _place(self, commit: str) -> None:
        try:
            self.git("branch", "--force", "--no-track", self.proved, commit)
        except GitError as error:
            if "force update" not in str(error):  # every release of git says so of a branch that is checked out
                raise
        else:
            self.git("update-ref", f"{self.refs}/placed", commit)

    def keep_what_the_branch_lacks(self) -> str | None:
        """Give the proved work a branch of its own if the goal's cannot catch up. Returns its name."""
        self.catch_up()
        if not (self.is_behind and (shipped := self.shipped)):
            return None
        name = f"{self.proved}-{shipped[:8]}"
        if not self.tip(name):
            self.git("branch", "--no-track", name, shipped)
        return name

    def set_unproved(self, checkout: Revisions, commit: str) -> None:
        """Work that is on the branch already, and is not this checkout's, moves to a name of its own."""
        tip = self.tip(self.unproved)
        if tip and tip != self.git.resolve(f"{self.refs}/unproved"):
            self.git("branch", "--move", self.unproved, f"{self.unproved}-{tip[:8]}")
        self.take(checkout, commit, f"{self.refs}/unproved")
        self.git("branch", "--force", "--no-track", self.unproved, commit)

    def drop_unproved(self) -> None:
        tip = self.tip(self.unproved)
        if tip and tip == self.git.resolve(f"{self.refs}/unproved"):
            self.delete(self.unproved)

    def delete(self, name: str) -> None:
        """Delete a branch, unless it is checked out somewhere."""
        self.git("branch", "--delete", "--force", name, ok=(0, 1))

    def forget(self) -> None:
        """Delete the goal's own refs. Its branches stay."""
        names = ("start", "incoming", "shipped", "placed", "unproved")
        self.git("update-ref", "-z", "--stdin", given=[f"delete {self.refs}/{name}\0" for name in names])

    def in_users_name(self, git: Git) -> Git:
        known = {key: self.git("config", f"user.{key.lower()}", ok=(0, 1)) for key in ("NAME", "EMAIL")}
        roles = ("AUTHOR", "COMMITTER")
        return git.but(**{f"GIT_{role}_{key}": value for role in roles for key, value in known.items() if value})

    def commit(self, checkout: Revisions, tree: str, message: str, *onto: str | None) -> str:
        parents = [word for parent in onto if parent for word in ("-p", parent)]
        git = self.in_users_name(checkout.git)
        return git.run("commit-tree", "--no-gpg-sign", *parents, tree, stdin=f"{message}\n").stdout.decode().strip()

    def take(self, checkout: Revisions, commit: str, ref: str) -> None:
        """Copy a commit from the checkout to the user's repository, under this ref."""
        outgoing = f"refs/donewhen/outgoing-{uuid.uuid4().hex}"
        checkout.set_refs({outgoing: commit})
        try:
            fetch_commits(self.git, checkout.repository.git_dir, {outgoing: ref})
        finally:
            checkout.git("update-ref", "-d", outgoing)


def fetch_commits(git: Git, source: Path, refs: Mapping[str, str]) -> None:
    """Fetch refs, with their LFS content, from a git directory on this machine. `refs` maps theirs to ours."""
    ours = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    storage = ours / (git("config", "lfs.storage", ok=(0, 1)) or "lfs")
    for content in (source / "lfs/objects").glob("*/*/*"):
        if not (target := storage / content.relative_to(source / "lfs")).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, target.with_suffix(f".{uuid.uuid4().hex}")).replace(target)
    for name in refs.values():
        files.remove(ours / f"{name}.lock")  # a runner that was killed may have left it
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance")
    remote.call(git, "fetch", *quietly, "--", str(source), *(f"+{theirs}:{name}" for theirs, name in refs.items()))
