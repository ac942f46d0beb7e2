"""The one writer of a goal's state."""

import contextlib
import getpass
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Self

from prefect.settings import get_current_settings

from donewhen.errors import BusyError, DonewhenError, UsageError
from donewhen.goal.checks.context import Signature
from donewhen.goal.task_file import ListedTask
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.examination import Examination
from donewhen.state import processes
from donewhen.state.inbox.position import Position
from donewhen.state.loop.cursor import Cursor
from donewhen.state.predecessors import keys, predecessors
from donewhen.state.prefect.api import Api, open_api
from donewhen.state.prefect.claim import Claim
from donewhen.state.prefect.mailbox import Mailbox
from donewhen.state.reader import TASK_MARK, Reader
from donewhen.state.sites.base import Site
from donewhen.system import files, text, warden
from donewhen.workspace.git import Git
from donewhen.workspace.workspace import Workspace


class Store(Reader):
    def __init__(self, site: Site, api: Api) -> None:
        super().__init__(site, api, get_current_settings().home.resolve())
        self.api, self.claim = api, Claim(api, self.name("claim-"))
        self._unsaved: dict[str, object] = {}
        self.mailbox = Mailbox(api, self.name("mail-"))

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        if running := self.holder():
            self.load()  # for the result that says so
            raise BusyError(f"another runner holds this goal: {running}")
        try:
            self.claim.take()
            yield
        finally:
            self.claim.release()

    @contextlib.contextmanager
    def held(self) -> Iterator[Workspace]:
        """Claim the goal, load its state, and open its workspace."""
        with self.claimed():
            self.load()
            with self.workspace() as workspace:
                yield workspace
            self.prune()

    def prune(self) -> None:
        if self._version:
            self.api.prune(self.find("cursor-"), self._version)

    def of_task(self, key: str, site: Site | None = None) -> Self:
        task = super().of_task(key, site)
        task.claim = Claim(self.api, task.name("claim-"))
        task._unsaved = {}
        return task

    def save(self, cursor: Cursor, baseline: Baseline | None = None) -> Cursor:
        """Write the cursor, and the baseline if one is given. Raises BusyError if another runner has saved meanwhile.

        Nothing is written until there is a baseline.
        """
        self.cursor = cursor
        if baseline or self.baseline:
            parts = self._unsaved | ({"baseline": baseline.dump()} if baseline else {})
            self._version = self.api.save(self.name("cursor-"), self._version, cursor=cursor.dump(), **parts)
            self._unsaved = {}
            self.baseline = baseline or self.baseline
        return cursor

    def renew(self, cursor: Cursor) -> None:
        """Save the cursor, and write every other part anew, since Prefect Cloud deletes old artifacts."""
        if self.cursor.checklist and self.baseline:
            self.set_tasks(self.tasks)
            self.set_examinations(self.examinations)
        self.save(cursor, self.baseline)

    def set_tasks(self, tasks: dict[str, ListedTask]) -> None:
        """Take these as the list's approved tasks. They are written with the next save."""
        self.tasks = {key: task.masked() for key, task in tasks.items()}
        self._unsaved["tasks"] = {key: asdict(task) for key, task in self.tasks.items()}

    def set_examinations(self, examinations: dict[str, Examination]) -> None:
        """Take these as the examinations of the finished tasks. They are written with the next save."""
        self.examinations = examinations
        self._unsaved["examinations"] = {key: each.dump() for key, each in examinations.items()}

    def forget_task(self, key: str) -> None:
        self.api.forget(f"donewhen-{self.key}{TASK_MARK}{key}-")

    def note_whereabouts(self) -> None:
        """Note where the goal is, so that its state is found after a move, and by a goal that starts on its work."""
        name = self.name("-".join(["at", *self.whereabouts]))
        if not self.api.find(name):
            self.api.forget(self.name("at-"))
            self.api.create(name, {"format": 1, "plain": self.repository is None})

    def person(self) -> str:
        return Git(self.file.root)("config", "user.name", ok=(0, 1)) or getpass.getuser()

    def sign(self, requirement: str, statements: Iterable[str], who: str, tree: str) -> None:
        """Store a sign-off. It is kept beside the cursor, so that signing needs neither goal state nor the claim."""
        value = Signature(who=text.one_line(who), tree=tree, at=text.now()).model_dump()
        for statement in statements:
            name = self.name(f"signoff-{files.digest([requirement, statement])}")
            if not self.api.create(name, value):
                self.api.update(name, value)

    def carry_signatures(self, old_tree: str, new_tree: str) -> None:
        """Let what was signed for a task's work stand, now that the same work lies on a newer tree."""
        for record in self.find("signoff-"):
            if record.value["tree"] == old_tree != new_tree:
                self.api.update(record.name, record.value | {"tree": new_tree})

    def reset(self, warn: Callable[[str], None]) -> None:
        if any(processes.descends_from(f"DONEWHEN_INSIDE_{key}") for key in keys(self)):
            raise UsageError("reset is for a person, and is refused from inside an action in this workspace")
        with self.claimed():
            with contextlib.suppress(DonewhenError):  # a cursor that cannot be read can still be forgotten
                self.load()
            home = self.home
            for state in (self, *self._unfinished_tasks()):
                if pending := state.cursor.effort.pending:
                    warden.sweep(f"{self.marker}={pending.run_id}")
            self._rescue_input(warn)
            for kind in ("cursor", "signoff", "mail", "at"):
                self.api.forget(self.name(f"{kind}-"))
            self.api.forget(f"donewhen-{self.key}{TASK_MARK}")
            with self.workspace() as workspace:
                for other in predecessors(self, workspace):
                    self.api.forget(f"donewhen-{other.key}-at-")
                refs = workspace.git("for-each-ref", "--format=%(refname)", self.refs).split()
                workspace.git("update-ref", "-z", "--stdin", given=[f"delete {ref}\0" for ref in refs])
            files.remove(home)
            files.remove(self.file.reports)

    def _unfinished_tasks(self) -> Iterator[Self]:
        for key in self.checklist.keys_at("open"):
            with contextlib.suppress(DonewhenError):
                yield self.of_task(key)

    def _rescue_input(self, warn: Callable[[str], None]) -> None:
        """Give back the input that the snapshots hold. Where no cursor says what that is, all counts as pending."""
        kept = self.home / "inbox"
        position = self.cursor.inbox
        inbox = self.file.goal.inbox
        snapshots = [position.snapshot]
        spools = [kept / position.spool] if position.spool else []
        if not self.baseline and inbox:
            position = Position(source=str(self.file.root / inbox.path))
            snapshots = [items.parent.name for items in kept.glob("*/items.json")]
            spools = [spool for spool in kept.glob("*.spool") if spool.stat().st_size]
        for snapshot in filter(None, snapshots):
            self.inbox(position, warn).release(position, snapshot)
        for spool in filter(Path.exists, spools):
            safe = spool.rename(self.home.with_name(f"{self.home.name}-{spool.name}"))
            warn(f"lines that were taken from the inbox and may not have been acknowledged are kept in {safe}")


@contextlib.contextmanager
def store_of(site: Site) -> Iterator[Store]:
    with open_api() as api:
        yield Store(site, api)
