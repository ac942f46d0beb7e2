"""Finds the state that belongs to a goal and its workspace, and reads it."""

import contextlib
import copy
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from donewhen.errors import ApprovalError, DonewhenError, UsageError
from donewhen.goal import confinement, task_goals
from donewhen.goal.checks.context import Signature
from donewhen.goal.model import TASK
from donewhen.goal.task_file import ListedTask, list_path
from donewhen.goal.terms import terms
from donewhen.options import suggestion
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.examination import Examination
from donewhen.result import Result
from donewhen.state import formats, presence, processes, records
from donewhen.state.inbox import inbox_at
from donewhen.state.inbox.base import Inbox
from donewhen.state.inbox.position import Position
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import FORMAT, Checklist, Cursor, Decision
from donewhen.state.session_files import SessionFiles
from donewhen.state.settings import Settings
from donewhen.state.sites.base import Site
from donewhen.system import files, text
from donewhen.system.observer import observer
from donewhen.system.scratch import scratch_folder
from donewhen.workspace.git import Git
from donewhen.workspace.repository import Repository, birthmark, machine
from donewhen.workspace.workspace import Workspace

_FILTERS = "git-filters.json"
TASK_MARK = "t"
"""A task's state has the key of its list, this letter, and its own key."""


def stored(source: records.Source, key: str) -> tuple[records.Record | None, Cursor | None, Baseline | None]:
    """Read the latest version of a goal's state, in whichever format a release has left it."""
    try:
        version, parts = records.latest(source, f"donewhen-{key}-cursor-")
        if not parts:
            return None, None, None
        records.refuse_newer(parts["cursor"], FORMAT)
        return version, Cursor.read(formats.upgraded(parts["cursor"])), Baseline.read(parts["baseline"])
    except (ValueError, LookupError, TypeError) as error:
        damage = text.one_line(str(error))
        raise DonewhenError(f"this goal's cursor is damaged ({damage}). `donewhen reset` starts anew") from None


def held_by_a_session(cursor: Cursor) -> bool:
    """Tell whether a session holds the goal. That lasts until proof, or until a person takes the goal back."""
    if not cursor.attachment.agent or cursor.decision.outcome == "proved":
        return False
    return bool(cursor.attachment.session) or SessionFiles(Path(cursor.home)).session.exists()


class Reader:
    """`cursor` and `baseline` are as they were last loaded or saved. Before approval there is no baseline."""

    def __init__(self, site: Site, source: records.Source, prefect_home: Path) -> None:
        file = site.file
        repo = site.repo
        self.site = site
        self.file = file
        self.source = source
        self.prefect_home = prefect_home
        self.cursor = replace(Cursor.new(file.goal), decision=Decision("new", "it has not been run"))
        self.baseline: Baseline | None = None
        self.tasks: dict[str, ListedTask] = {}
        """The task list as it was approved, by key."""
        self.examinations: dict[str, Examination] = {}
        """Those of the list's finished tasks, by key."""
        self._of_the_list: Self | None = None
        self.task_key = ""
        self.has_own_site = False
        """Whether it is a task that works apart from its list."""
        self._version: records.Record | None = None
        self.repository = Repository.around(file.root)
        self.whereabouts = "", "", ""
        """Digests of this goal in this folder, of the path, and of the folder."""
        if repo:
            self.key = self._key(text.without_credentials(repo).rstrip("/").removesuffix(".git"))
            return
        here = machine()
        folder = birthmark(file.root)
        self.whereabouts = self._key(here, folder), files.digest(file.root), files.digest(folder)
        self.key = self._key(here, file.root, folder)
        if self.find("cursor-"):  # a goal that began in a plain folder stays there when its agent runs `git init`
            self.repository = None
            return
        if self.repository:
            self.key = self._key(here, file.root, "git", birthmark(self.repository.git_dir))
        # The very same folder keeps its state when it is moved, or when its `.git` is made anew.
        for record in source.find(f"-at-{self.whereabouts[0]}-")[:1]:
            self.key = record.name.split("-")[1]
            self.repository = None if record.value["plain"] else self.repository

    def of_task(self, key: str, site: Site | None = None) -> Self:
        """Return the loaded state of one task of this list. It works at the list's site, unless it has its own."""
        task = copy.copy(self)
        task._of_the_list = self
        task.task_key = key
        task.key = f"{self.key}{TASK_MARK}{key}"
        task.cursor = Cursor(self.cursor.goal, self.cursor.contract)
        task.has_own_site = site is not None
        if site:
            task.site = site
            task.file = site.file
            task.repository = Repository.around(site.file.root)
        task._version, cursor, task.baseline = task.stored(task.key)
        task.cursor = cursor or task.cursor
        return task

    @property
    def top(self) -> Self:
        """The state of the whole goal. For a task, that is its list's."""
        return self._of_the_list or self

    def key_of(self, id: str) -> str:
        """Return the key of the approved task that has this id."""
        keys = {task.id: key for key, task in self.tasks.items()}
        if id not in keys:
            hint = suggestion(id, keys) if keys else "It has no list that has been run."
            raise UsageError(f"this goal has no task `{text.one_line(id)}`. {hint}")
        return keys[id]

    @property
    def checklist(self) -> Checklist:
        return self.top.cursor.checklist or Checklist()

    def _key(self, *identity: object) -> str:
        return files.digest([self.file.goal.id, *identity], 24)

    def name(self, ending: str) -> str:
        return f"donewhen-{self.key}-{ending}"

    def find(self, prefix: str) -> list[records.Record]:
        return self.source.find(self.name(prefix))

    def load(self) -> None:
        self._version, cursor, self.baseline = self.stored(self.key)
        self.cursor = cursor or self.cursor
        parts = self._version.value["parts"] if self._version else {}
        if "tasks" in parts:
            self.tasks = TypeAdapter(dict[str, ListedTask]).validate_json(self.source.artifact(parts["tasks"]) or "")
        if "examinations" in parts:
            stored = json.loads(self.source.artifact(parts["examinations"]) or "")
            self.examinations = {key: Examination.read(each) for key, each in stored.items()}

    def stored(self, key: str) -> tuple[records.Record | None, Cursor | None, Baseline | None]:
        version, cursor, baseline = stored(self.source, key)
        return version, cursor, baseline and baseline.opened(self.file)

    @property
    def exists(self) -> bool:
        """Whether the goal has state, or a runner that is about to create it."""
        return bool(self.find("cursor-") or self.holder())

    def outcome(self) -> str:
        """Return the stored outcome, without loading the state."""
        return self._saved(self.key).decision.outcome

    def baseline_in(self, workspace: Workspace) -> Baseline:
        """Return the baseline, with a commit that git holds whatever an agent has done."""
        if not self.baseline:
            raise UsageError(f"{self.file.goal.id} has not been run")
        return self.baseline.revived(workspace) if self.site.lasts else self.baseline

    def restamp(self, workspace: Workspace) -> None:
        """Fit the baseline to a new clone, whose files are all new. Call it before anything runs there."""
        if self.baseline and not self.site.lasts:
            self.baseline = self.baseline.restamped(self.file, workspace)

    def is_like(self, baseline: Baseline) -> bool:
        """Tell whether the baseline was taken for a goal with this one's objective."""
        return baseline.terms.get("objective") == terms(self.file.goal)["objective"]

    @property
    def home(self) -> Path:
        """The cursor's own, since a worker and a terminal on one machine may have different Prefect homes."""
        if self.task_key:
            return self.top.home / "tasks" / self.task_key if self.has_own_site else self.top.home
        if os.access(self.cursor.home, os.W_OK):
            return Path(self.cursor.home)
        return self.prefect_home / "donewhen" / self.key

    @property
    def reports(self) -> Path:
        """The folder that holds the reports and logs of this goal, or of this task."""
        if task := self.tasks.get(self.task_key):
            return replace(self.file, task_name=task_goals.name_of(self.task_key, task)).reports
        return self.file.reports

    @property
    def refs(self) -> str:
        """Worktrees and subfolders share refs, so the id alone would not do."""
        refs = f"refs/donewhen/{self.file.goal.id}-{self.key[:6]}"
        return f"{refs}/tasks/{self.task_key}" if self.task_key else refs

    @property
    def tag_of_tasks(self) -> str:
        """The tag that the flow runs of this list's tasks have."""
        return f"tasks-of-{self.top.key[:12]}"

    @property
    def marker(self) -> str:
        """The name of a variable that every process of this goal's actions and checks has."""
        return f"DONEWHEN_INSIDE_{self.top.key}"

    @functools.cached_property
    def is_inside(self) -> bool:
        return processes.descends_from(self.marker)

    def refuse_from_inside(self, what: str, others: Iterable[str] = ()) -> None:
        """Refuse a person's command to the goal's own agent. `others` are the keys of more states that it touches."""
        if self.is_inside:
            raise UsageError(f"{what} is for a person, and is refused from inside one of this goal's own actions")
        if any(held_by_a_session(self._saved(key)) for key in (self.key, *others)):
            self._ask_at_a_terminal(what)

    def _ask_at_a_terminal(self, what: str) -> None:
        if not observer().confirm("", f"An agent's session holds this goal. Go on with {what}?"):
            reason = f"an agent's session holds this goal, so {what} needs a yes at a terminal; --yes is not enough"
            raise ApprovalError(reason)

    def _saved(self, key: str) -> Cursor:
        """Return the stored cursor, for a command that has not loaded the state and must go on if it is damaged."""
        if key != self.key or not self._version:
            with contextlib.suppress(DonewhenError):
                return self.stored(key)[1] or self.cursor
        return self.cursor

    @property
    def is_held(self) -> bool:
        return held_by_a_session(self._saved(self.key))

    @property
    def may_be_agent(self) -> bool:
        """Whether what hidden checks say must be kept from whoever asks."""
        return self.is_inside or (self.is_held and not os.isatty(0))

    def variables(self, iteration: int, run_id: str) -> dict[str, str]:
        """Return the variables that donewhen itself gives to checks and agents."""
        own = {"DONEWHEN_GOAL": self.file.goal.id, "DONEWHEN_ITERATION": str(iteration), "DONEWHEN_RUN_ID": run_id}
        return own | {self.marker: run_id}

    def environment(self, iteration: int, run_id: str) -> dict[str, str]:
        return self.site.environment() | self.variables(iteration, run_id)

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Workspace]:
        with scratch_folder() as scratch:
            root = self.file.root
            repository = self.repository
            own = filter(None, [files.relative(self.prefect_home, root), files.relative(scratch, root)])
            settings = self._saved(self.key).attachment.settings
            if repository:
                repository = replace(repository, filters=self._approved_filters())
            workspace = Workspace(root, repository, scratch, self.home, [*self.file.outside, *own, *settings])
            self.site.set_rules(workspace)
            yield workspace

    def _approved_filters(self) -> dict[str, str]:
        """Return git's filters as they were configured before any agent of this goal was at work."""
        noted = self.top.home / _FILTERS
        return dict(json.loads(noted.read_bytes())) if noted.exists() else Git(self.file.root).filters()

    def note_filters(self, workspace: Workspace) -> None:
        if not (workspace.plain or (self.home / _FILTERS).exists()):
            self.home.mkdir(parents=True, exist_ok=True)
            files.write_whole(self.home / _FILTERS, json.dumps(workspace.repository.filters))

    def inbox(self, position: Position, warn: Callable[[str], None] = print) -> Inbox:
        set_aside = self.file.goal.inbox and self.file.goal.inbox.set_aside
        return inbox_at(position, self.home, self.file.root / set_aside if set_aside else None, warn)

    def signature(self, requirement: str, statement: str) -> Signature | None:
        found = self.find(f"signoff-{files.digest([requirement, statement])}")
        return Signature.model_validate(found[0].value) if found else None

    def task_signature(self, key: str) -> Signature | None:
        """Return the signature for a finished task that no test can show. It holds for that work alone."""
        return self.signature(TASK, self.task_statement(key))

    def task_statement(self, key: str) -> str:
        return f"{key} {self.checklist.record(key).commit}"

    def signed_tasks(self) -> list[str]:
        """Return the unsigned tasks that a person has signed since the last run."""
        return [key for key in self.checklist.keys_at("unsigned") if self.task_signature(key)]

    def tasks_that_are_gone(self, workspace: Workspace, now: str) -> list[str]:
        """Return the finished tasks whose work the tree `now` no longer holds."""
        occupant = self.of_task(self.checklist.occupant).cursor if self.checklist.occupant else None
        seen = occupant.commit if occupant and not occupant.aside and self.site.lasts else None
        return presence.gone(workspace, self.checklist, seen or self.checklist.tip, now, list_path(self.file))

    def live_claim(self) -> records.Record | None:
        return next(filter(processes.is_live, self.find("claim-")), None)

    def holder(self) -> str | None:
        """Name the runner that holds the goal, if any."""
        live = self.live_claim()
        return f"process {live.value['pid']} on {live.value['space'].split()[0]}" if live else None

    def result(self, acknowledged: int = 0) -> Result:
        """Return the result as the state was last loaded or saved. It asks the server nothing."""
        goal = self.file.goal
        result = self.cursor.result().but(sandbox=confinement.kind(goal))
        if self.cursor.checklist:
            return checklist.with_its_tasks(result, self.cursor.checklist, self.tasks)
        if not goal.inbox:
            return result
        pending = None
        position = self.cursor.inbox.at(self.file.root / goal.inbox.path)
        with contextlib.suppress(OSError):
            pending = self.inbox(position).pending(position)
        return result.but(acknowledged=acknowledged, pending=pending)

    def refresh_tasks(self, *, is_running: bool) -> None:
        """Bring a loaded list up to what has happened since it was saved. Nothing is written."""
        progress = checklist.sign(self.checklist, self.signed_tasks())
        for key in progress.keys_at("open", "stopped"):
            if (task := self.of_task(key)).baseline:
                progress = progress.with_record(key, checklist.unfinished_record(task.cursor))
        if self.site.lasts and not is_running and not progress.joining:
            with self.workspace() as workspace:
                lost = self.tasks_that_are_gone(workspace.read_only(), self.site.tree_of_the_work(workspace))
            progress = checklist.reopen(progress, lost)
        decision = checklist.still_standing(self.cursor.decision, progress, self.tasks)
        self.cursor = replace(self.cursor, checklist=progress, decision=decision)

    def status(self) -> Result:
        running = self.holder()
        self.load()
        if self.cursor.checklist and self.baseline:
            self.refresh_tasks(is_running=bool(running))
        result = self.result()
        if running:
            result = result.but(outcome="running", reason=f"{running} holds it", cause="")
        elif result.outcome == "running" and (agent := self.cursor.attachment.agent):
            if SessionFiles(self.home).contract.exists() and Settings(self.file, agent, self.home).has_hook:
                result = result.but(reason=f"it is attached to {agent}, whose next stop ends a beat")
            else:
                result = result.but(outcome="interrupted", reason=f"its hook in {agent} has failed or was removed")
        elif result.outcome == "running":
            result = result.but(outcome="interrupted", reason="its runner died")
        elif result.outcome in ("proved", "new") and self.site.lasts:
            with self.workspace() as workspace:
                result = self.site.status(workspace.read_only(), result)
        if self.file.goal.hidden_checks and self.may_be_agent:
            blank = {"evidence": "", "next_action": ""}
            result = result.but(
                requirements=[row.model_copy(update=blank) for row in result.requirements], changes=[], patch=""
            )
        return result
