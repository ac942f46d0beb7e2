"""Keeps the baseline's files outside the repository, where neither `git gc` nor `rm -rf .git` reaches them."""

import contextlib
import shutil
import uuid

from donewhen.errors import DonewhenError
from donewhen.system import files
from donewhen.workspace.git import borrow_objects
from donewhen.workspace.workspace import Workspace


def keep(workspace: Workspace, commit: str) -> None:
    """Store the commit's files as one pack with no history, in place of the last backup."""
    folder = workspace.home / "baseline" / commit
    if (folder / "tree").exists() or not workspace.has(commit):
        return
    (folder / "pack").mkdir(parents=True, exist_ok=True)
    borrow_objects(folder, workspace.object_folders)
    tree = workspace.git("rev-parse", f"{commit}^{{tree}}")
    git = workspace.git.but(GIT_OBJECT_DIRECTORY=str(folder))
    options = ("-q", "--revs", "--window=0", "--missing=allow-any")
    git.run("pack-objects", *options, f"{folder}/pack/pack", stdin=f"{tree}\n")
    files.write_whole(folder / "tree", tree)
    for older in set(folder.parent.iterdir()) - {folder}:
        files.remove(older)


def revive(workspace: Workspace, commit: str) -> str:
    """Return the commit or, if git has lost it, one with the same files."""
    if workspace.has(commit):
        return commit
    folder = workspace.home / "baseline" / commit
    if not (folder / "tree").exists():
        raise DonewhenError(
            f"the baseline commit {commit[:10]} is gone from git, and this machine has no backup of it. "
            "Fetch it, or look over the workspace and start anew with `donewhen reset`"
        )
    tree = (folder / "tree").read_text()
    packs = workspace.object_folders[-1] / "pack"
    packs.mkdir(exist_ok=True)
    for file in sorted((folder / "pack").glob("pack-*"), reverse=True):  # the index last, which says that it is whole
        if not (packs / file.name).exists():
            shutil.copyfile(file, packs / f"tmp_{uuid.uuid4().hex}").replace(packs / file.name)
    revived = workspace.commit(tree, f"the baseline {commit}", None, timeless=True)
    with contextlib.suppress(FileExistsError):  # the agent may do away with this one too
        folder.with_name(revived).symlink_to(folder.name)
    return revived
