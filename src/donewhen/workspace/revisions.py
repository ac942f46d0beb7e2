"""The half of a workspace that git has stored: reading, comparing and making commits and trees."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from donewhen.errors import UsageError
from donewhen.system import files
from donewhen.workspace import remote
from donewhen.workspace.git import Git, borrow_objects
from donewhen.workspace.repository import Repository

_NEVER_IN_THE_TREE = files.names([".git", ".donewhen"])


class Revisions:
    def __init__(self, root: Path, repository: Repository | None, scratch: Path, home: Path, outside: Sequence[str]):
        """`scratch` lasts for this command and `home` for the goal. `outside` holds globs that are not in the tree."""
        self.root = root
        self.scratch = scratch
        self.home = home
        self.outside = list(outside)
        self.plain = repository is None
        self.repository = repo = repository or Repository.private(root, home / "git")
        self._objects: dict[str, str] = {}
        self.bind_git()
        self.withholds: Callable[[str], bool] = lambda entry: False
        """Tells what is to count as ignored, whatever git's rules and index say, because it must not ship."""
        self.object_folders = [repo.common_dir / "objects"]
        self._outside = GitIgnoreSpec.from_lines(f"/{glob}" for glob in outside)
        self._last_diff: dict[tuple[str, str], dict[str, str]] = {}

    def bind_git(self) -> None:
        """Set up the calls of git, so that they run no filter that has been configured since approval."""
        repo = self.repository
        self.theirs = Git(self.root, GIT_DIR=str(repo.git_dir), GIT_WORK_TREE=str(repo.top)).with_only(repo.filters)
        """Git with the user's own index."""
        self.git = self.theirs.but(GIT_INDEX_FILE=str(self.scratch / "index"), **self._objects)

    def read_only(self) -> Self:
        """From now on, write new objects to the scratch folder and not to `.git`."""
        objects = self.scratch / "objects"
        borrow_objects(objects, self.object_folders)
        self.object_folders.append(objects)
        self._objects["GIT_OBJECT_DIRECTORY"] = str(objects)
        self.git = self.git.but(**self._objects)
        return self

    def is_outside(self, path: str) -> bool:
        """Tell whether a path lies in the workspace but is no part of its tree."""
        if _NEVER_IN_THE_TREE.search(path) or ".donewhen/" in path:
            return True
        return bool(self.outside and self._outside.match_file(path))

    def subtree(self, revision: str) -> str:
        """Return the workspace's part of a commit or a whole tree."""
        if not self.repository.prefix:
            return revision
        return self.git.resolve(f"{revision}:{self.repository.prefix}") or self.git("mktree")

    def files(self, revision: str) -> list[str]:
        found = self.git.paths("ls-tree", "-r", "--name-only", "--full-tree", self.subtree(revision))
        return [path for path in found if not self.is_outside(path)]

    def diff(self, old: str, new: str) -> dict[str, str]:
        """Return each path that differs between two commits or whole trees, with git's letter for how."""
        found = self._last_diff.get((old, new))  # an audit asks for the same one several times
        if found is None:
            options = ("--name-status", "--no-renames", "--relative", "--ignore-submodules=none")
            words = self.git.paths("diff-tree", "-r", *options, old, new)
            letters = zip(words[1::2], words[::2], strict=True)
            found = {path: letter for path, letter in letters if not self.is_outside(path)}
            self._last_diff = {(old, new): found}
        return found

    def read(self, revision: str | None, path: str) -> bytes | None:
        """Return a file's bytes from a commit or, with none, from the disk. Return None if there is no such file."""
        if revision is None:
            return (self.root / path).read_bytes() if (self.root / path).is_file() else None
        done = self.git.run("cat-file", "blob", f"{revision}:./{path}", ok=(0, 128))
        return None if done.returncode else done.stdout

    def has(self, commit: str) -> bool:
        return bool(commit) and self.git.resolve(f"{commit}^{{tree}}") is not None

    def commit(self, whole: str, message: str, parent: str | None, *, timeless: bool = False) -> str:
        """Commit a whole tree. A timeless commit has the same id whenever it is made."""
        git = self.git.but(GIT_AUTHOR_DATE="@0 +0000", GIT_COMMITTER_DATE="@0 +0000") if timeless else self.git
        parents = ["-p", parent] if parent and self.has(parent) else []
        return git("commit-tree", "--no-gpg-sign", *parents, "-m", message, whole)

    def commit_holding(self, whole: str, message: str, *, timeless: bool = False) -> str:
        """Return HEAD if it holds that tree, and else a new commit on top of it."""
        found = self.git("rev-parse", "HEAD", "HEAD^{tree}", "--", ok=(0, 128)).split()
        head, held = found[:2] if len(found) == 3 else ("", "")
        return head if held == whole else self.commit(whole, message, head, timeless=timeless)

    def set_refs(self, refs: dict[str, str]) -> None:
        for name in refs:
            # A runner that was killed may have left git's lock behind; the claim says that nobody else holds it.
            files.remove(self.repository.common_dir / f"{name}.lock")
        self.git("update-ref", "-z", "--stdin", given=[f"update {name}\0{commit}\0" for name, commit in refs.items()])

    @contextlib.contextmanager
    def index_of(self, revision: str) -> Iterator[Git]:
        """Yield git with a throwaway index that holds `revision`."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            git = self.git.but(GIT_INDEX_FILE=f"{folder}/index")
            git("read-tree", revision)
            yield git

    def merge_base(self, revision: str) -> str:
        if self.plain:
            raise UsageError(f"--base needs a git repository, and {self.root} is a plain folder")
        commit = remote.commit_named(self.git, revision, f"origin/{revision}")
        if found := commit and self.git("merge-base", "HEAD", commit, ok=(0, 1, 128)):
            return found
        cause = "shares no history with HEAD" if commit else "names no commit"
        raise UsageError(f"the base `{revision}` {cause}. In a shallow clone, fetch it and its history first")
