"""Makes the copy in which the examiner works: the baseline, with no trace of the work."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from donewhen.goal.load import GoalFile
from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.documents import bring_documents
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import BASELINE, Lab
from donewhen.system import files
from donewhen.system.place import Place
from donewhen.workspace.copies.copy import Copy
from donewhen.workspace.git import Git
from donewhen.workspace.workspace import Tree, Workspace


@contextlib.contextmanager
def blind_copy(evidence: Evidence, lab: Lab) -> Iterator[Copy]:
    """Yield a copy of the baseline that holds nothing of the work."""
    with lab.open(BASELINE) as opened:
        copy = opened.copy
        if not evidence.goal.setup:  # with one, the copy has built its own ignored files
            _drop_ignored_files(copy, evidence.workspace, evidence.tree)
        bring_documents(copy, evidence, with_the_work=False)
        _start_git_anew(copy)
        yield copy


def hiding_the_work(place: Place, file: GoalFile, workspace: Workspace) -> Place:
    """Hide the workspace and its git directory. Data that the goal shares with copies stays in sight."""
    repository = workspace.repository
    is_home = Path.home().is_relative_to(repository.top)
    hidden = [workspace.root if is_home else repository.top, repository.git_dir, repository.common_dir]
    hidden += [file.users_folder] if file.users_folder else []
    shared = [path for pattern in file.goal.share for path in workspace.root.glob(pattern.strip("/"))]
    return place.confined(place.sandbox.hiding(*hidden).showing(*shared))


def _drop_ignored_files(copy: Copy, workspace: Workspace, tree: Tree) -> None:
    """Remove build output and logs, which may hold the work. Packages stay, and what was kept at the approval."""
    ignored = IgnoredFiles(workspace)
    environments = ignored.environments(tree)
    entries = {*tree.ignored, *tree.made, *tree.caches}.difference(environments)
    entries |= {f"{folder}{cache}/" for folder in environments for cache in (".cache", ".vite", ".vitest")}
    for entry in entries:
        is_shared = (copy.root / entry).is_symlink()
        if not is_shared and not entry.endswith((".egg-info/", "_version.py")):
            copy.remove([entry.rstrip("/")])
    for path in workspace.walk(tree.ignored):
        if (kept := ignored.kept_copy(path)) and not (copy.root / path).exists():
            copy.write(path, kept.read_bytes())


def _start_git_anew(copy: Copy) -> None:
    """Give the copy a history of one commit. Its git directory borrowed all objects, the work's among them."""
    top = copy.workspace.repository.top
    paths = Git(top).paths("ls-files", "--recurse-submodules")
    for folder in {folder for path in paths for folder in Path(path).parents} | {Path()}:  # submodules have one too
        files.purge(top / folder / ".git")
    git = Git(top).with_only({})
    git("init", "--quiet")
    git("update-index", "-z", "--add", "--remove", "--stdin", given=paths)
    git("update-ref", "HEAD", git("commit-tree", "--no-gpg-sign", "-m", "The project", git("write-tree")))
