"""The lasting checkout of `run --branch`. To the rest of donewhen it is a workspace like any other."""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.copies.copy import copy_of
from donewhen.copies.paths import PathMap
from donewhen.errors import BusyError, UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.report.folder import STATE_KEY
from donewhen.system import files, process, text
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox
from donewhen.system.scratch import scratch_folder
from donewhen.value import Stored
from donewhen.workspace import history
from donewhen.workspace.branch import Branch
from donewhen.workspace.repository import Repository, birthmark
from donewhen.workspace.workspace import Workspace

_RECORD, _GOAL_DIGEST = "donewhen-checkout.json", "donewhen-goal-digest"


@dataclass(frozen=True)
class Checkout(Stored):
    folder: str
    """All that was copied stands at its own full path below it."""
    origin: str
    """The top of the user's repository."""
    goal: str
    head: str | None
    """The user's HEAD when it was made."""
    start: str
    """That commit, or one on top of it with their uncommitted work."""
    places: dict[str, str]
    variables: dict[str, str]
    """Those that had to differ from the user's."""

    @property
    def branch(self) -> Branch:
        refs = f"refs/donewhen/checkout-{Path(self.folder).name}"
        return Branch(Path(self.origin), f"donewhen/{self.goal}", refs, self.head, self.start)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """What led to the checkout's own environment still does, whichever shell goes on with the goal."""
        paths = PathMap(self.folder, self.places, inherited)
        env = {name: paths.translate(value) for name, value in inherited.items()}
        search = dict.fromkeys([*self.variables["PATH"].split(":"), *env.get("PATH", os.defpath).split(":")])
        return env | self.variables | {"PATH": ":".join(search)}

    def goal_file(self, users: Path) -> Path:
        return Path(self.folder + str(users)) if users.is_relative_to(self.origin) else Path(self.folder, users.name)

    def take_goal_file(self, path: Path) -> None:
        """The user goes on editing the goal file in their own folder."""
        ours, noted, content = self.goal_file(path), Path(self.folder, _GOAL_DIGEST), path.read_bytes()
        if ours.exists() and noted.exists() and noted.read_text() == files.content_digest(content):
            return
        if not ours.parent.resolve().is_relative_to(self.folder):
            raise UsageError(f"{ours.parent} leads out of the checkout, so the goal file cannot be put there")
        ours.parent.mkdir(parents=True, exist_ok=True)
        ours.unlink(missing_ok=True)
        ours.write_bytes(PathMap(self.folder, self.places, os.environ).rewrite(content))
        noted.write_text(files.content_digest(content))

    def remove(self) -> None:
        self.branch.forget()
        Path(self.folder, _RECORD).unlink(missing_ok=True)  # first, so that half a checkout is none
        files.purge(self.folder)


def _checkouts() -> Path:
    return Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().resolve() / "donewhen" / "checkouts"


def _folder_for(file: GoalFile) -> Path:
    return _checkouts() / files.digest([file.goal.id, file.root, birthmark(file.root)], 12)


def _read(folder: Path) -> Checkout | None:
    record = folder / _RECORD
    return Checkout.read(json.loads(record.read_bytes())) if record.is_file() else None


def around(file: GoalFile) -> Checkout | None:
    """The checkout that this is the goal of."""
    folders = [folder for folder in file.root.parents if folder.parent.name == "checkouts"]
    return next((found for found in map(_read, folders) if found and found.goal == file.goal.id), None)


def followed(file: GoalFile, *, to_run: bool = False) -> GoalFile:
    """The goal as its checkout has it, if it has one."""
    checkout = _read(_folder_for(file)) if _checkouts().is_dir() else None
    if checkout is None:
        return file
    ours, root = checkout.goal_file(file.path), Path(checkout.folder + str(file.root))
    if not root.is_dir():
        raise UsageError(f"this goal's checkout, {root}, is gone. Delete {checkout.folder} to start anew")
    if to_run:
        checkout.take_goal_file(file.path)
    try:
        goal = load(ours, file.path.parent).goal
    except UsageError:  # looking at the work, and `reset`, must not hang on what an agent did to the file
        if to_run:
            raise
        goal = file.goal
    return GoalFile(goal if goal.id == file.goal.id else file.goal, ours, root, Path(checkout.origin))


@contextlib.contextmanager
def reserved(file: GoalFile) -> Iterator[None]:
    """While it is held, nobody else makes or removes the goal's checkout. `kill -9` lets it go."""
    folder = _folder_for(file)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError("another runner holds this goal's checkout") from None
        yield


def make(file: GoalFile) -> Checkout:
    """From the tree as it stands, with what git ignores. It replaces what an earlier try has left."""
    repository, folder, goal = Repository.around(file.root), _folder_for(file), file.goal
    if repository is None:
        raise UsageError(f"--branch needs a git repository, and {file.root} is a plain folder")
    if goal.inbox:
        raise UsageError("a goal with an inbox works in its own folder, and cannot take --branch")
    if folder.is_relative_to(repository.top) or re.search(r"[^\w./@+,-]", str(folder)):
        raise UsageError(f"a checkout cannot stand in {folder}. Set PREFECT_HOME to a plain path outside the project")
    checkout = Checkout(str(folder), str(repository.top), goal.id, None, "", {}, {})
    checkout.branch.refuse_if_taken()
    files.purge(folder)
    folder.mkdir(0o700, parents=True)
    try:
        checkout = _filled(checkout, file, repository)
        checkout.take_goal_file(file.path)
        for key in (file.root / ".donewhen").glob(f"*/{STATE_KEY}"):  # what their agents did has been copied too
            Path(f"{folder}{key.parent}").mkdir(parents=True, exist_ok=True)
            Path(f"{folder}{key}").write_bytes(key.read_bytes())
        checkout.branch.hold_start()
        files.write_whole(folder / _RECORD, json.dumps(checkout.dump()))
    except BaseException:
        files.purge(folder)
        raise
    return checkout


def _filled(checkout: Checkout, file: GoalFile, repository: Repository) -> Checkout:
    goal, env = file.goal, process.inherited_environment()
    commands = [str(value) for check in goal.checks for value in check.stated.values()]
    commands += [goal.setup or "", *(getattr(agent, "run", "") for agent in goal.agents)]
    outside = [repository.prefix + glob for glob in file.outside]
    with scratch_folder() as one, scratch_folder() as two:
        # Uncommitted work beside a workspace that is a subfolder is copied too, so the branch must have it.
        whole = Workspace(repository.top, replace(repository, prefix=""), one, one, outside)
        head, tree = whole.git.resolve("HEAD"), whole.survey()
        if head:
            tree = replace(tree, whole=history.overlaid(whole, head, tree.whole))
        source = Workspace(file.root, repository, two, two, file.outside)
        with copy_of(
            source, tree, Place(file.root, env, Sandbox()), share=goal.share, commands=commands, into=checkout.folder
        ) as copy:
            start = copy.workspace.git("rev-parse", "HEAD")
            changed = {
                name: value for name, value in copy.place.env.items() if name == "PATH" or value != env.get(name)
            }
    variables = {name: value for name, value in changed.items() if text.safe(env.get(name, "")) == env.get(name, "")}
    return replace(
        checkout, head=head, start=start, places=copy.places, variables=variables | {"PATH": changed["PATH"]}
    )
