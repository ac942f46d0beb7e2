"""The git side of a copy: which files are sources, a git directory of its own, and files from other revisions."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from donewhen.workspace.copies import CopyError
from donewhen.workspace.copies.mirror import Mirror
from donewhen.workspace.git import GITLINK, Git, borrow_objects
from donewhen.workspace.workspace import Workspace

Listing = dict[str, tuple[str, str]]
"""The mode and the object of each path, named from the repository's top."""


class Revision(NamedTuple):
    source: Workspace
    revision: str
    files: Listing

    @property
    def top(self) -> str:
        return str(self.source.repository.top)


def listing(source: Workspace, revision: str) -> Listing:
    entries = (entry.split("\t", 1) for entry in source.git.paths("ls-tree", "-r", "--full-tree", revision))
    return {path: (about[:6], about.rpartition(" ")[2]) for about, path in entries}


def repositories(source: Workspace, revision: str) -> Iterator[Revision]:
    """Yield the repository at a revision, and then each submodule that is checked out, at the commit that it names."""
    held = listing(source, revision)
    yield Revision(source, revision, held)
    for path, (mode, commit) in held.items():
        if mode == GITLINK and (inner := submodule_at(source, path, commit)):
            yield from repositories(inner, commit)


def sources(revisions: list[Revision]) -> set[str]:
    """Return the full paths of the revisions' files, and of the folders above those."""
    found: set[str] = set()
    for revision in revisions:
        top = revision.top
        for path in (f"{top}/{name}" for name in revision.files):
            while path != top and path not in found:
                found.add(path)
                path = os.path.dirname(path)
    return found


def submodule_at(source: Workspace, path: str, commit: str) -> Workspace | None:
    """Return the submodule at a path, or None if the user has not checked it out."""
    folder = source.repository.top / path
    inner = source.submodule(folder)
    if inner is None and (folder.is_dir() or path in source.sparse()):
        return None
    if inner is None:
        raise CopyError(f"a copy needs the submodule {path}, which the workspace does not have. Check it out there")
    if not inner.has(commit):
        raise CopyError(f"the submodule {path} lacks commit {commit[:12]}, which a copy needs. Run `git fetch` in it")
    return inner


def check_out(source: Workspace, revision: str, paths: Collection[str], take: Callable[[str, str], None]) -> None:
    """Give `take` each file as git would check it out, LFS content too, with the path that it has in the workspace."""
    if not paths:
        return
    with tempfile.TemporaryDirectory(dir=source.scratch) as staging, source.index_of(revision) as git:
        at_top = git.within(source.repository.top)
        at_top("checkout-index", "-z", "--force", f"--prefix={staging}/", "--stdin", given=paths)
        for path in paths:
            take(f"{staging}/{path}", f"{source.repository.top}/{path}")


def give_git(revision: Revision, mirror: Mirror) -> None:
    """Make a repository at that commit, with the workspace's refs and settings. It only reads their objects."""
    source, commit, held = revision
    top = Path(mirror.folder + revision.top)
    rewritten = [path for path in held if f"{top}/{path}" in mirror.rewritten]
    theirs = source.repository.common_dir
    ours = top / ".git"
    for folder in ("refs/heads", "refs/tags", "info"):
        (ours / folder).mkdir(parents=True, exist_ok=True)
    borrow_objects(ours / "objects", source.object_folders)
    for name in ("shallow", "info/exclude", "info/attributes"):
        if (theirs / name).is_file():
            shutil.copyfile(theirs / name, ours / name)
    for name in ("git-crypt", "crypt"):  # the filters of git-crypt and transcrypt fail without what they keep there
        for keys in filter(Path.is_dir, (theirs / name, source.repository.git_dir / name)):
            shutil.copytree(keys, ours / name, dirs_exist_ok=True)

    refs = source.git("for-each-ref", "--format=%(HEAD)%(objectname) %(refname)").splitlines()
    packed = []
    head = commit
    for line in refs:
        name = line.partition(" refs/")[2]
        if line.startswith("*"):
            packed.append(f"{commit} refs/{name}\n")
            head = f"ref: refs/{name}"
        elif not name.startswith("donewhen/"):
            packed.append(f"{line[1:]}\n")
    (ours / "packed-refs").write_bytes(os.fsencode("".join(packed)))
    (ours / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
    (ours / "config").write_bytes(os.fsencode(_config(theirs, commit, mirror.folder)))
    with open(ours / "info/attributes", "ab") as attributes:
        for path in rewritten:
            pattern = re.sub(r'[\s"\\*\[]', "?", path)
            attributes.write(os.fsencode(f"\n/{pattern} filter=donewhen\n"))

    git = Git(top).with_only(filters_in(source, mirror.folder))
    git("read-tree", "HEAD")
    if sparse := source.sparse():
        absent = [path for path in git.paths("ls-files", "--deleted") if path in sparse]
        git("update-index", "-z", "--skip-worktree", "--stdin", given=absent)
        git("config", "core.sparseCheckout", "true")
    git("update-index", "-q", "--refresh", ok=(0, 1))


def _config(theirs: Path, commit: str, mirror: str) -> str:
    """Return the copy's git settings. They include the workspace's, from which git takes no format or work tree."""
    included = str(theirs / "config").replace("\\", "\\\\").replace('"', '\\"')
    object_format = "[core]\nrepositoryformatversion = 0\n"
    if len(commit) > 40:
        object_format = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
    return (
        object_format
        + f'[include]\npath = "{included}"\n'
        + "[core]\nbare = false\nhooksPath = .git/hooks\nfsmonitor = false\nsparseCheckout = false\n"
        + "splitIndex = false\n[index]\nskipHash = false\n[lfs]\nstorage = lfs\n"
        # To git, a file that differs only by naming the copy is unchanged.
        + f'[filter "donewhen"]\nclean = {_unrewrite(mirror)}\n'
    )


def filters_in(source: Workspace, mirror: str) -> dict[str, str] | None:
    """Return the filters that git may run in a copy: those that it may in the workspace, and the copy's own."""
    if source.repository.filters is None:
        return None
    return {**source.repository.filters, "filter.donewhen.clean": _unrewrite(mirror)}


def _unrewrite(mirror: str) -> str:
    return f"sed {shlex.quote(f's|{mirror}||g')}"
