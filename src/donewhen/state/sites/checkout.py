"""Makes and finds the lasting checkout of `run --branch`, and the note that stays when its work has landed."""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from donewhen.errors import BusyError, UsageError
from donewhen.goal.load import STATE_KEY, GoalFile, load
from donewhen.goal.model import Goal
from donewhen.proof.baseline.baseline import Acceptance
from donewhen.state.sites.named import ignored_files_named_by
from donewhen.state.sites.refs import Branches
from donewhen.state.sites.secrets import Withheld, is_secret_store
from donewhen.system import files, process, text
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox
from donewhen.system.scratch import scratch_folder
from donewhen.value import Stored
from donewhen.workspace import history
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.copies.paths import PathMap
from donewhen.workspace.repository import Repository, birthmark
from donewhen.workspace.workspace import Workspace

_RECORD = "donewhen-checkout.json"
GOAL_DIGEST = "donewhen-goal-digest"
LIST_DIGEST = "donewhen-list-digest"


@dataclass(frozen=True)
class Edit:
    """A version of the goal file or the list, which the user goes on editing in their own folder."""

    path: Path
    content: bytes
    note: str
    """The file in the checkout that names the version which was taken last."""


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
    withheld: tuple[str, ...] = ()
    """What was ignored, secret or only local then, named from the repository's top. It never ships."""
    began_on: str = ""
    """The user's branch when it was made, if that is known."""

    @property
    def branches(self) -> Branches:
        return Branches(Path(self.origin), self.goal, f"refs/donewhen/checkout-{Path(self.folder).name}")

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return the variables of whichever shell goes on with the goal, turned towards the checkout."""
        paths = PathMap(self.folder, self.places, inherited)
        env = {name: paths.translate(value) for name, value in inherited.items()}
        search = dict.fromkeys([*self.variables["PATH"].split(":"), *env.get("PATH", os.defpath).split(":")])
        return env | self.variables | {"PATH": ":".join(search)}

    def goal_there(self, users: GoalFile, *, to_run: bool, edit: Edit | None) -> GoalFile:
        """Return the goal as the checkout has it, or will have it once it has taken `edit`."""
        root = Path(self.folder + str(users.root))
        path = self._place_of(users.path)
        if not root.is_dir():
            raise UsageError(f"this goal's checkout, {root}, is gone. Delete {self.folder} to start anew")
        try:
            goal = self._goal_in(edit) if edit else load(path, users.path.parent).goal
        except UsageError:  # looking at the work, and `reset`, must not hang on what an agent did to the file
            if to_run:
                raise
            goal = users.goal
        return GoalFile(goal if goal.id == users.goal.id else users.goal, path, root, Path(self.origin), users.path)

    def _goal_in(self, edit: Edit) -> Goal:
        with scratch_folder() as scratch:
            file = scratch / edit.path.name
            file.write_bytes(self._rewritten(edit))
            return load(file, edit.path.parent).goal

    def _place_of(self, users: Path) -> Path:
        return Path(self.folder + str(users)) if users.is_relative_to(self.origin) else Path(self.folder, users.name)

    def _rewritten(self, edit: Edit) -> bytes:
        return PathMap(self.folder, self.places, os.environ).rewrite(edit.content)

    def edit_of(self, path: Path, note: str) -> Edit | None:
        """Return the user's version of a file, unless the checkout has taken that one already."""
        noted = Path(self.folder, note)
        content = path.read_bytes()
        if self._place_of(path).exists() and noted.exists() and noted.read_text() == files.content_digest(content):
            return None
        return Edit(path, content, note)

    def take(self, edit: Edit) -> None:
        ours = self._place_of(edit.path)
        if not ours.parent.resolve().is_relative_to(self.folder):
            raise UsageError(f"{ours.parent} leads out of the checkout, so {ours.name} cannot be put there")
        ours.parent.mkdir(parents=True, exist_ok=True)
        ours.unlink(missing_ok=True)
        ours.write_bytes(self._rewritten(edit))
        Path(self.folder, edit.note).write_text(files.content_digest(edit.content))

    def moved_onto(self, head: str, start: str) -> "Checkout":
        """Note that the checkout now builds on another commit of the user's, and return the new record."""
        moved = replace(self, head=head, start=start)
        files.write_whole(Path(self.folder, _RECORD), json.dumps(moved.dump()))
        return moved

    def remove(self) -> None:
        Path(self.folder, _RECORD).unlink(missing_ok=True)  # first, so that half a checkout is none
        self.branches.forget()
        files.purge(self.folder)


@dataclass(frozen=True)
class Landed(Stored):
    """All that is left of a goal whose work has landed."""

    goal: str
    origin: str
    meaning: str
    before: str | None
    commit: str
    accepted: dict[str, Acceptance] = field(default_factory=dict)
    beats: int = 0


def _checkouts() -> Path:
    return Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().resolve() / "donewhen" / "checkouts"


def _folder_for(file: GoalFile) -> Path:
    return _checkouts() / files.digest([file.goal.id, file.root, birthmark(file.root)], 12)


def _read(folder: Path) -> Checkout | None:
    record = folder / _RECORD
    return Checkout.read(json.loads(record.read_bytes())) if record.is_file() else None


def of(file: GoalFile) -> Checkout | None:
    return _read(_folder_for(file)) if _checkouts().is_dir() else None


def all_of(top: Path) -> tuple[list[Checkout], list[Landed]]:
    """Return the checkouts of one repository, and its goals that have landed."""
    checkouts = [_read(record.parent) for record in sorted(_checkouts().glob(f"*/{_RECORD}"))]
    notes = [Landed.read(json.loads(note.read_bytes())) for note in sorted(_checkouts().glob("*.landed"))]
    here = str(top)
    return [each for each in checkouts if each and each.origin == here], [n for n in notes if n.origin == here]


def landed(file: GoalFile) -> Landed | None:
    """Return the note on this goal's landing, unless its file has been given another meaning since."""
    note = _folder_for(file).with_suffix(".landed")
    found = Landed.read(json.loads(note.read_bytes())) if note.is_file() else None
    return found if found and found.meaning == file.goal.meaning else None


def note_landing(file: GoalFile, note: Landed) -> None:
    files.write_whole(_folder_for(file).with_suffix(".landed"), json.dumps(note.dump()))


def clear_remains(file: GoalFile) -> None:
    """Finish the removal of a checkout that a crash cut short."""
    folder = _folder_for(file)
    repository = Repository.around(file.root)
    if repository and not _read(folder):
        _unmade(folder, repository, file).remove()


@contextlib.contextmanager
def reserved(file: GoalFile) -> Iterator[None]:
    """Keep everyone else from making or removing the goal's checkout. `kill -9` lets it go."""
    folder = _folder_for(file)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError("another runner holds this goal's checkout") from None
        yield


def repository_of(file: GoalFile) -> Repository:
    if repository := Repository.around(file.root):
        return repository
    raise UsageError(f"--branch needs a git repository, and {file.root} is a plain folder")


def refuse_if_unfit(file: GoalFile) -> Repository:
    """Raise unless the goal can have a checkout. Returns the user's repository."""
    repository = repository_of(file)
    folder = _folder_for(file)
    if file.goal.inbox:
        raise UsageError("a goal with an inbox works in its own folder, and cannot take --branch")
    if folder.is_relative_to(repository.top) or re.search(r"[^\w./@+,-]", str(folder)):
        raise UsageError(f"a checkout cannot stand in {folder}. Set PREFECT_HOME to a plain path outside the project")
    _unmade(folder, repository, file).branches.refuse_if_taken()
    return repository


def make(file: GoalFile) -> Checkout:
    """Copy the tree as it stands, with what git ignores, to a checkout. The goal must have none yet."""
    repository = refuse_if_unfit(file)
    folder = _folder_for(file)
    clear_remains(file)
    folder.with_suffix(".landed").unlink(missing_ok=True)
    folder.mkdir(0o700, parents=True)
    try:
        checkout = _filled(str(folder), file, repository)
        checkout.take(Edit(file.path, file.path.read_bytes(), GOAL_DIGEST))
        for key in (file.root / ".donewhen").glob(f"*/{STATE_KEY}"):  # what their agents did has been copied too
            Path(f"{folder}{key.parent}").mkdir(parents=True, exist_ok=True)
            Path(f"{folder}{key}").write_bytes(key.read_bytes())
        checkout.branches.hold(checkout.start)
        files.write_whole(folder / _RECORD, json.dumps(checkout.dump()))
    except BaseException:
        files.purge(folder)
        raise
    return checkout


def _unmade(folder: Path, repository: Repository, file: GoalFile) -> Checkout:
    """Return a checkout of which only the place and the branches are known."""
    return Checkout(str(folder), str(repository.top), file.goal.id, head=None, start="", places={}, variables={})


@contextlib.contextmanager
def whole_repository(file: GoalFile, repository: Repository) -> Iterator[Workspace]:
    """Open the user's repository from its top, even where the goal's workspace is a subfolder."""
    outside = [repository.prefix + glob for glob in file.outside]
    with scratch_folder() as scratch:
        yield Workspace(repository.top, replace(repository, prefix=""), scratch, scratch, outside)


def _private_entries(whole: Workspace) -> tuple[set[str], set[str]]:
    """Return what must never ship, and the other untracked files. It leaves git's objects as they are."""
    new, ignored, _ = whole.untracked()
    committed = set(whole.files("HEAD")) if whole.has("HEAD") else set()
    new |= whole.tracked() - committed
    secret = {path for path in new if is_secret_store(whole.root, path)}
    return ignored | secret | whole.overlooked(), new - secret


def untracked_files(file: GoalFile, repository: Repository) -> list[str]:
    """List the user's untracked files that would go on the branch."""
    with whole_repository(file, repository) as whole:
        _, new = _private_entries(whole.read_only())
    own = {files.relative(file.path, repository.top), *(repository.prefix + path for path in file.goal.planned)}
    return sorted(path for path in new if path not in own)


def _filled(folder: str, file: GoalFile, repository: Repository) -> Checkout:
    goal = file.goal
    env = process.inherited_environment()
    # Uncommitted work beside a workspace that is a subfolder is copied too, so the branch must have it.
    with whole_repository(file, repository) as whole, scratch_folder() as scratch:
        head = whole.git.resolve("HEAD")
        withheld, new = _private_entries(whole)
        branch = whole.git("symbolic-ref", "--quiet", "--short", "HEAD", ok=(0, 1))
        whole.withholds = Withheld(whole.root, withheld, whole.tracked() | new)
        tree = whole.survey()
        if head:
            tree = replace(tree, whole=history.overlaid(whole, head, tree.whole))
        source = Workspace(file.root, repository, scratch, scratch, file.outside)
        theirs = set(filter(whole.withholds, ignored_files_named_by(goal, source)))
        place = Place(file.root, env, Sandbox())
        commands = [*goal.commands, *(agent.script for agent in goal.agents)]
        with copy_of(source, tree, place, share=goal.share, commands=commands, into=folder) as copy:
            start = copy.workspace.git("rev-parse", "HEAD")
    variables = changed_variables(env, copy.place.env)
    return Checkout(
        folder=folder,
        origin=str(repository.top),
        goal=goal.id,
        head=head,
        start=start,
        places=copy.places,
        variables=variables,
        withheld=tuple(sorted(withheld | theirs)),
        began_on=branch,
    )


def changed_variables(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a checkout has to set. One that holds a secret is left out, since they are stored."""
    changed = {name: value for name, value in after.items() if value != before.get(name)}
    safe = {name: value for name, value in changed.items() if text.safe(before.get(name, "")) == before.get(name, "")}
    return safe | {"PATH": after["PATH"]}
