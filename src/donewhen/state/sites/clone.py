"""The goal works in a worker's own clone of a repository, and pushes each beat to a branch."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from donewhen.errors import DonewhenError, UsageError
from donewhen.goal import confinement
from donewhen.goal.load import GoalFile, load
from donewhen.state.sites.base import Site, Work
from donewhen.state.sites.named import ignored_files_named_by
from donewhen.state.sites.secrets import Withheld
from donewhen.system import process, text
from donewhen.system.observer import observer
from donewhen.system.scratch import scratch_folder
from donewhen.workspace import history, remote
from donewhen.workspace.git import GITLINK, Git
from donewhen.workspace.workspace import Workspace


class OnAWorker(Site):
    """The goal as others see it, who know only its repository."""

    lasts = False

    def __init__(self, file: GoalFile, url: str) -> None:
        super().__init__(file)
        self.repo = url


class InClone(OnAWorker):
    def __init__(self, file: GoalFile, url: str, top: Path, goal: Path, commit: str) -> None:
        super().__init__(file, url)
        self.parameters = {"goal": str(goal), "repo": url, "ref": commit}
        """What opens the very same goal in another clone."""
        self._top = top
        self._git = _git_for(url, top)
        self._branch = f"donewhen/{file.goal.id}"
        self._config = (top / ".git/config").read_bytes()
        self._private: set[str] = set()
        self._committed: set[str] = set()

    def set_rules(self, workspace: Workspace) -> None:
        self._committed.update(self._git.paths("ls-files"))
        withheld = Withheld(self._top, self._private, self._committed)
        workspace.withholds = withheld.seen_from(workspace.repository.prefix)
        workspace.own_the_repository()

    def fetch(self, refs: str) -> None:
        branches = f"+refs/heads/{self._branch}*:refs/remotes/origin/{self._branch}*"
        remote.call(self._git, "fetch", "--quiet", "--no-recurse-submodules", "origin", branches, f"+{refs}/*:{refs}/*")

    def arrive(self, workspace: Workspace, refs: str, approved: str | None) -> str | None:
        file = self.file
        at_ref = file.path.read_bytes()
        self.fetch(refs)
        _check_out(self._git, "-B", self._branch, self._git.resolve(f"origin/{self._branch}") or "HEAD")
        self._committed.update(self._git.paths("ls-files"))
        self._config = (self._top / ".git/config").read_bytes()
        if approved == file.goal.meaning:  # a `setup` that nobody has approved must not run
            self.set_up(workspace)
        elif file.path.is_relative_to(self._top):  # the file is edited at `ref`, not on the branch
            file.path.parent.mkdir(parents=True, exist_ok=True)
            file.path.write_bytes(at_ref)
        self.made_at = self._git("rev-parse", "HEAD")
        return self.made_at

    def set_up(self, workspace: Workspace) -> None:
        """Run the goal's `setup`. What it creates belongs to this worker and may be secret, so it is never pushed."""
        if not (setup := self.file.goal.setup):
            return
        observer().say(text.safe(f"setup · {setup}"))
        if fault := process.run_script(setup, confinement.for_checks(self.file, workspace, self.environment())):
            raise DonewhenError(f"setup failed: {fault}")
        new, ignored, _ = workspace.from_top().untracked()
        self._private |= {entry for entry in new | ignored if self._top / entry != self.file.path}

    def ship(self, workspace: Workspace, work: Work, tip: str | None) -> str | None:
        named = ignored_files_named_by(self.file.goal, workspace)
        ignored = {path for path in named if not Withheld(self._top, self._private, self._committed)(path)}
        ignored |= {workspace.repository.prefix + path for path in work.ignored_files}
        tree = history.with_files(workspace.from_top(), work.tree, ignored)
        if self._git.resolve(f"{tip}^{{tree}}") == tree:
            return tip
        commit = workspace.commit(tree, work.message, tip)
        self.keep({}, commit)
        return commit

    def keep(self, refs: Mapping[str, str], tip: str | None = None) -> None:
        """Push the refs and the tip. The branch only ever moves forward."""
        refspecs = {f"+{commit}:{ref}": commit for ref, commit in refs.items()}
        if tip:
            refspecs[f"{tip}:refs/heads/{self._branch}"] = tip
        (self._top / ".git/config").write_bytes(self._config)  # an action may have named a program or a host there
        for commit in refspecs.values():
            self._refuse_work_in_submodules(commit)
        if any((self._top / ".git/lfs/objects").glob("*/*/*")):  # the hook that would send them is off
            remote.call(self._git, "lfs", "push", "origin", *refspecs.values())
        remote.call(self._git, "push", "--quiet", "--no-signed", "--no-recurse-submodules", "origin", *refspecs)

    def _refuse_work_in_submodules(self, commit: str) -> None:
        """Refuse a commit that names one which only this clone has, since nobody could check it out."""
        entries = (entry.split(maxsplit=3) for entry in self._git.paths("ls-tree", "-r", commit))
        for held, path in ((held, path) for mode, _, held, path in entries if mode == GITLINK):
            inner = Git(self._top / path)
            if not (inner.folder / ".git").exists() or held == self._git.resolve(f"origin/HEAD:{path}"):
                continue
            if inner("rev-list", "-1", held, "--not", "--remotes", "--tags"):
                raise DonewhenError(f"no branch can carry work in the submodule {path}. Give it a goal of its own")


def _git_for(url: str, top: Path) -> Git:
    """Return a git that has the URL's credentials for its whole host.

    They are written nowhere, since the agent can read .git/config.
    """
    settings = {}
    if (bare := text.without_credentials(url)) != url:
        settings[f"url.{_host_of(url)}.insteadOf"] = _host_of(bare)
    if url.startswith(("/", "file://")):  # then its submodules are on this machine too
        settings["protocol.file.allow"] = "always"
    return Git(top).setting(settings)


def _check_out(git: Git, *target: str) -> None:
    git("checkout", "--quiet", *target)
    remote.call(git, "submodule", "--quiet", "update", "--init", "--recursive")


def _host_of(url: str) -> str:
    return "/".join(url.split("/")[:3]) + "/"


def _refuse_unless_allowed(url: str) -> None:
    allowed = [glob.strip() for glob in os.environ.get("DONEWHEN_ALLOWED_REPOS", "").split(",") if glob.strip()]
    bare = text.without_credentials(url)
    # Each of these would let a URL match one place and lead to another.
    misleading = ".." in re.split(r"[/:\\]", unquote(url)) or re.search(r"^-|^\w+::|[?#\\\n]", url)
    if misleading or not any(fnmatch.fnmatchcase(bare, text.without_credentials(glob)) for glob in allowed):
        raise UsageError(f"this worker does not accept {bare}: add a glob for it to its DONEWHEN_ALLOWED_REPOS")


@contextlib.contextmanager
def cloned(url: str, ref: str, goal: Path) -> Iterator[InClone]:
    """Clone the repository for one run. A relative `goal` lies inside it."""
    _refuse_unless_allowed(url)
    with scratch_folder() as scratch:
        top = scratch / "clone"
        bare = text.without_credentials(url)
        top.mkdir()
        git = _git_for(url, top)
        remote.call(git, "clone", "--quiet", "--origin=origin", "--", bare, ".")
        commit = remote.commit_named(git, f"origin/{ref}", ref) if ref else git.resolve("HEAD")
        if commit:  # an empty repository has nothing to check out
            _check_out(git, commit)
        elif ref:
            raise UsageError(f"{bare} has no branch, tag or commit `{ref}`")
        file = load(top / goal, top if goal.is_absolute() else None)
        inside = [file.root] if goal.is_absolute() else [file.root, file.path]
        if not all(each.is_relative_to(top) for each in inside):
            raise UsageError(f"{goal} or its workspace lies outside the repository")
        yield InClone(file, url, top, goal, commit or "")
