"""Finds the git repository around a workspace, reads the user's index, and tells one workspace from another."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.workspace.git import GITLINK, Git, GitError


@dataclass(frozen=True)
class UsersIndex:
    entries: list[str] = field(default_factory=list)
    """For `update-index --index-info`: without the flags and stat data by which an index hides edits."""
    tracked: set[str] = field(default_factory=set)
    """Named from the workspace, as are the submodules."""
    submodules: set[str] = field(default_factory=set)
    sparse: dict[str, str] = field(default_factory=dict)
    """The entries, named from the repository's top, that a sparse checkout leaves off the disk."""
    local: set[str] = field(default_factory=set)
    """The paths whose edits git has been told to overlook, with skip-worktree or assume-unchanged."""


@dataclass(frozen=True)
class Repository:
    top: Path
    git_dir: Path
    common_dir: Path
    """Where the objects and refs are. It differs from `git_dir` in a linked worktree."""
    prefix: str
    """The workspace as named from `top`: empty, or ending in `/`."""
    filters: Mapping[str, str] | None = None
    """The only filters that git may run, since an agent can configure more. None trusts git's settings."""

    @classmethod
    def around(cls, root: Path) -> "Repository | None":
        """Return the repository around a folder, or None if there is none or it ignores the folder."""
        git = Git(root)
        try:
            found = git("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        except GitError as error:
            if "not a git repository" in str(error):
                return None
            raise
        if found.startswith("--path-format"):  # an older git echoes what it does not know
            raise GitError(f"donewhen needs git 2.31 or later, and this is {git('--version')}")
        top, git_dir, common_dir = map(Path, found.split("\n"))
        prefix = "" if top.samefile(root) else f"{root.relative_to(top).as_posix()}/"
        if prefix and git("check-ignore", ".", ok=(0, 1)) and not git("ls-files", "."):
            return None
        return cls(top, git_dir, common_dir, prefix)

    @classmethod
    def private(cls, root: Path, git_dir: Path) -> "Repository":
        """Return a repository for a plain folder, whose git directory is kept outside it."""
        if not (git_dir / "refs").is_dir():
            git_dir.mkdir(parents=True, exist_ok=True)
            Git(git_dir)("init", "--quiet", "--bare", "--template=")
            (git_dir / "info").mkdir(exist_ok=True)
            (git_dir / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        return cls(root, git_dir, git_dir, "")

    def read_index(self) -> UsersIndex:
        git = Git(self.top, GIT_DIR=str(self.git_dir), GIT_WORK_TREE=str(self.top))
        listed = [entry.split("\t", 1) for entry in git.paths("ls-files", "-v", "--stage")]  # flag, mode, id, stage
        entries = [f"{about[2:-1]}0\t{path}" for about, path in listed]
        inside = {path.removeprefix(self.prefix): about for about, path in listed if path.startswith(self.prefix)}
        submodules = {path for path, about in inside.items() if about[2:8] == GITLINK}
        sparse = {path: about for about, path in listed if about[0] in "Ss" and not os.path.lexists(self.top / path)}
        # The last value is that of our own call. Without the user's, the flag only hides that a file was deleted.
        if sparse and git("config", "--type=bool", "--get-all", "core.sparseCheckout").split()[-2:-1] != ["true"]:
            sparse = {}
        overlooked = (path for path, about in inside.items() if about[0] == "S" or about[0].islower())
        local = {path for path in overlooked if self.prefix + path not in sparse}
        return UsersIndex(entries, set(inside), submodules, sparse, local)


def machine() -> str:
    """Return a name that tells this machine from others."""
    if sys.platform != "linux":
        return ""  # a Mac's host name follows its network; birth times tell its folders from another's
    machine_id = Path("/etc/machine-id")
    return socket.gethostname() + (machine_id.read_text() if machine_id.exists() else "")


def birthmark(folder: Path) -> str:
    """Return a value that differs for a folder made anew at the same path, which may well get the same inode."""
    stat = folder.stat()
    if sys.platform == "linux":
        command = ["stat", "-c", "%.9W", str(folder)]  # Python does not expose the birth time here
        return f"{stat.st_ino}:{subprocess.run(command, capture_output=True, text=True).stdout.replace(',', '.')}"
    return f"{stat.st_ino}:{stat.st_birthtime}"
