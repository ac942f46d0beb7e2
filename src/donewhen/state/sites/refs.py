"""The branches in the user's repository on which the work of `run --branch` is handed over."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from donewhen.errors import UsageError
from donewhen.workspace import remote
from donewhen.workspace.git import Git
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

    def is_merged(self, commit: str) -> bool:
        """Tell whether the user's HEAD has the commit."""
        return self.git.run("merge-base", "--is-ancestor", commit, "HEAD", ok=(0, 1, 128)).returncode == 0

    def holds(self, revision: str | None, tree: str) -> bool:
        return bool(revision) and self.git.resolve(f"{revision}^{{tree}}") == tree

    def refuse_if_taken(self) -> None:
        if self.tip(self.proved) not in (None, self.shipped):
            raise UsageError(f"the branch {self.proved} exists, and is not as this goal left it. Rename or delete it")
        for folder in ("donewhen", "donewhen/unproved"):
            if self.tip(folder):
                raise UsageError(f"git cannot have branches below the branch `{folder}`. Rename that")

    def hold(self, start: str) -> None:
        """Keep the checkout's first commit from `git gc`, since the checkout borrows the repository's objects."""
        self.git("update-ref", f"{self.refs}/start", start)

    def set_proved(self, checkout: Revisions, commit: str) -> None:
        self._take(checkout, commit, f"{self.refs}/incoming")
        self.git("branch", "--force", "--no-track", self.proved, commit)  # git refuses one that is checked out
        self.git("update-ref", f"{self.refs}/shipped", commit)

    def set_unproved(self, checkout: Revisions, commit: str) -> None:
        """Work that is on the branch already, and is not this checkout's, moves to a name of its own."""
        tip = self.tip(self.unproved)
        if tip and tip != self.git.resolve(f"{self.refs}/unproved"):
            self.git("branch", "--move", self.unproved, f"{self.unproved}-{tip[:8]}")
        self._take(checkout, commit, f"{self.refs}/unproved")
        self.git("branch", "--force", "--no-track", self.unproved, commit)

    def drop_unproved(self) -> None:
        tip = self.tip(self.unproved)
        if tip and tip == self.git.resolve(f"{self.refs}/unproved"):
            self.delete(self.unproved)

    def delete(self, name: str) -> None:
        """Git keeps a branch that is checked out somewhere, and so do we."""
        self.git("branch", "--delete", "--force", name, ok=(0, 1))

    def forget(self) -> None:
        """Delete the goal's own refs. Its branches stay."""
        names = ("start", "incoming", "shipped", "unproved")
        self.git("update-ref", "-z", "--stdin", given=[f"delete {self.refs}/{name}\0" for name in names])

    def in_users_name(self, git: Git) -> Git:
        known = {key: self.git("config", f"user.{key.lower()}", ok=(0, 1)) for key in ("NAME", "EMAIL")}
        roles = ("AUTHOR", "COMMITTER")
        return git.but(**{f"GIT_{role}_{key}": value for role in roles for key, value in known.items() if value})

    def commit(self, checkout: Revisions, tree: str, message: str, parent: str | None) -> str:
        parents = ["-p", parent] if parent else []
        git = self.in_users_name(checkout.git)
        return git.run("commit-tree", "--no-gpg-sign", *parents, tree, stdin=f"{message}\n").stdout.decode().strip()

    def _take(self, checkout: Revisions, commit: str, ref: str) -> None:
        theirs = checkout.repository.git_dir
        ours = Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir"))
        storage = ours / (self.git("config", "lfs.storage", ok=(0, 1)) or "lfs")
        for content in (theirs / "lfs/objects").glob("*/*/*"):
            if not (target := storage / content.relative_to(theirs / "lfs")).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(content, target.with_suffix(".part")).replace(target)
        checkout.set_refs({"refs/donewhen/outgoing": commit})
        quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance")
        remote.call(self.git, "fetch", *quietly, "--", str(theirs), f"+refs/donewhen/outgoing:{ref}")
