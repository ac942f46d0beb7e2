"""Runs checks in a copy: a temporary folder with the tree's files and a git directory of its own."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.checks.base import Check, Verdict
from donewhen.checks.run import CommandCheck, bash
from donewhen.checks.site import Site
from donewhen.system import files, process, text
from donewhen.system.git import Git
from donewhen.system.output import Log
from donewhen.system.repository import Repository
from donewhen.system.workspace import CACHES, Tree, Workspace

SETUP_TIMEOUT = 1800


def drop_bytecode(root: Path, tree: Tree) -> None:
    """A stale or planted `.pyc` would be run in place of the source."""
    for entry in tree.caches:
        if entry.endswith("__pycache__/"):
            shutil.rmtree(root / entry, ignore_errors=True)


def run_script(script: str, root: Path, env: dict[str, str], timeout: float = SETUP_TIMEOUT) -> str | None:
    """None if it ran well, else what went wrong."""
    log = Log()
    ended = process.run(bash(script), cwd=root, env=env, timeout=timeout, stdout=log.write)
    log.close()
    cause = ended.stopped or f"exited {ended.code}"
    return f"`{script}` {cause}: {text.last_line(log.excerpt(1000))}" if ended.code else None


@dataclass
class Copy:
    original: Site
    workspace: Workspace
    fault: str | None = None
    """Why nothing can be learned here."""
    _site: Site | None = None

    @property
    def root(self) -> Path:
        return self.workspace.root

    def names_original(self, script: str) -> bool:
        return bool(re.search(re.escape(str(self.original.root)) + r"(?![\w.-])", script))

    def run(self, script: str, timeout: float = SETUP_TIMEOUT) -> None:
        if self.names_original(script):
            self.fault = self.fault or f"`{script}` names the workspace by its full path, so it is not run in a copy"
        self.fault = self.fault or run_script(script, self.root, dict(self.original.env), timeout)
        self._site = None

    def judge(self, check: Check) -> Verdict:
        if self.fault:
            return Verdict("missing", self.fault)
        if isinstance(check, CommandCheck) and self.names_original(check.script):
            return Verdict("missing", "its command names the workspace by its full path, which proves nothing there")
        if self._site is None:
            tree = self.workspace.survey()
            drop_bytecode(self.root, tree)
            self._site = replace(
                self.original,
                workspace=self.workspace,
                tree=tree,
                runs={},
                logs=None,
                attempt=0,
                staleness=Site.staleness,
            )
        return check.judge(self._site)

    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            files.remove(self._own(path))

    def restore(self, paths: Iterable[str], commit: str) -> None:
        """Put paths back as `commit` has them."""
        source = self.original.workspace
        held = sorted(set(paths) & set(source.files(commit)))
        self.remove(paths)
        with source.index_of(commit) as git:
            git("checkout-index", "-z", "--force", f"--prefix={self.workspace.repository.top}/", "--stdin", given=held)

    def _own(self, path: str) -> Path:
        """The path, with no link above it that would lead a change back into the workspace."""
        for parent in reversed(Path(path).parents[:-1]):
            if (folder := self.root / parent).is_symlink():
                target = folder.resolve()
                folder.unlink()
                folder.mkdir()
                for child in target.iterdir() if target.is_dir() else ():
                    (folder / child.name).symlink_to(child)
        return self.root / path


@contextlib.contextmanager
def copy_of(site: Site, *, commit: str | None = None, link: bool = True) -> Iterator[Copy]:
    """A copy of the site's tree, or of `commit`. With `link`, what git ignores is linked in."""
    source, tree = site.workspace, site.tree
    with tempfile.TemporaryDirectory(dir=source.scratch, ignore_cleanup_errors=True) as folder:
        top = Path(folder, "copy", *source.repository.top.parts[1:])
        root = top / source.repository.prefix
        root.mkdir(parents=True)
        if commit:
            with source.index_of(commit) as git:
                git("checkout-index", "--all", f"--prefix={top}/")
        else:
            _copy_files(source.root, root, [*source.files(tree.whole), *(source.walk(tree.made) if link else ())])
        if link:
            linked = [*tree.ignored, *(entry for entry in tree.caches if not CACHES.search(entry))]
            _link(source.root, root, linked)
        _link_surroundings(source.root, root, source.repository.prefix)
        _link_named_neighbours(site, Path(folder, "copy"))
        _give_git(source, top, commit or source.commit(tree.whole, "the tree", source.git.resolve("HEAD")))
        repository = Repository(top, top / ".git", top / ".git", source.repository.prefix)
        yield Copy(site, Workspace(root, repository, Path(folder), Path(folder), source.outside))


def _copy_files(source: Path, target: Path, paths: Iterable[str]) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        if (source / path).is_dir() and not (source / path).is_symlink():  # a submodule
            shutil.copytree(source / path, target / path, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        elif os.path.lexists(source / path):
            shutil.copy2(source / path, target / path, follow_symlinks=False)


def _link(source: Path, target: Path, entries: Iterable[str]) -> None:
    for entry in entries:
        with contextlib.suppress(FileExistsError, NotADirectoryError):  # a base commit may have something there
            (target / entry).parent.mkdir(parents=True, exist_ok=True)
            (target / entry).symlink_to(source / entry)


def _link_surroundings(source: Path, target: Path, prefix: str) -> None:
    """A subfolder's checks may lean on the rest of the repository."""
    for level in range(prefix.count("/")):
        above = source.parents[level]
        _link(above, target.parents[level], (child.name for child in above.iterdir() if child.name != ".git"))


def _link_named_neighbours(site: Site, mirror: Path) -> None:
    """What the checks name outside the workspace, such as `../held-out`, stands at the same place beside the copy."""
    named = " ".join(str(value) for check in site.checks for value in check.stated.values())
    for steps in re.findall(r"(?<![\w./])(?:\.\./)+[\w-][\w.-]*", named):
        neighbour = Path(os.path.normpath(site.root / steps))
        if neighbour.exists():
            _link(Path("/"), mirror, [str(neighbour.relative_to("/"))])


def _give_git(source: Workspace, top: Path, head: str) -> None:
    git = Git(top)
    git("init", "--quiet", "--template=", f"--object-format={'sha1' if len(head) == 40 else 'sha256'}")
    (top / ".git/objects/info/alternates").write_bytes(b"".join(os.fsencode(f) + b"\n" for f in source.object_folders))
    for name in ("shallow", "info/exclude"):
        if (source.repository.common_dir / name).exists():
            _copy_files(source.repository.common_dir, top / ".git", [name])
    git("update-ref", "HEAD", head)
    git("read-tree", "HEAD")
