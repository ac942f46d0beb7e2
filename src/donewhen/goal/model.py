"""The goal file as pydantic models."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import Field, SerializeAsAny, TypeAdapter, field_validator, model_validator

from donewhen.agents import AnyAgent
from donewhen.goal import document
from donewhen.goal.checks import KINDS
from donewhen.goal.checks.base import Check
from donewhen.goal.checks.changed import Pattern
from donewhen.goal.checks.metric import Metric
from donewhen.goal.checks.tests import Tests
from donewhen.goal.lists.model import Task
from donewhen.goal.lists.order import OrderError, in_running_order
from donewhen.options import Count, Identifier, OptionError, Options, Seconds, Text, one_of, suggestion
from donewhen.system import files

FORMAT = 1
MOST_REQUIREMENTS = 1000
ACTION = "action"
PROTECTED_FILES = "protected-files"
EXAMINATION = "examination"
TASK, TASKS = "task", "tasks"
"""The rows that a goal with a task list gets: for the task at hand, and for the others."""
NO_TEST_STATEMENT = "No test can show this change, and I have read it"
"""What a person signs, under a requirement's id, for work that no test can show."""
DEFAULT_RECORD = '{"status":"analysis_complete"}'


def _check(data: Any) -> Check:
    if isinstance(data, Check):
        return data
    data = {"command": data} if isinstance(data, str) else data
    if not isinstance(data, dict) or not data:
        raise ValueError("a check is a command, or a mapping such as `file: PATH`")
    kinds = [key for key in data if key in KINDS]
    if len(kinds) > 1:
        raise OptionError(f"one check cannot be both `{kinds[0]}` and `{kinds[1]}`. Start each with `-`", kinds[1])
    if not kinds:
        key = next((key for key in data if key not in Check.model_fields), next(iter(data)))
        quote = " If this is a command that holds `: `, quote it." if " " in key else ""
        raise OptionError(f"not a kind of check. {suggestion(key, KINDS)}{quote}", key)
    return KINDS[kinds[0]].model_validate(data)


def _is_about_one_change(check: Check) -> bool:
    is_a_share = isinstance(check, Metric) and check.demands_a_change
    return bool(check.statement or check.question or check.kind == "changed" or is_a_share)


if TYPE_CHECKING:
    AnyCheck = Check
else:
    AnyCheck = Annotated[Check, one_of(_check, KINDS.values()), SerializeAsAny()]


class Requirement(Options):
    id: Identifier
    description: str = ""
    """The outcome, in words."""
    owner: Text = "agent"
    """Who answers for it."""
    required: bool = True
    """If false, it is reported but does not hold the goal open."""
    checks: list[AnyCheck] = []
    """Its evidence."""

    @property
    def statements(self) -> list[str]:
        """What a person must sign."""
        return [check.statement for check in self.checks if check.statement]

    def without(self, *options: str) -> Self:
        """Return the requirement with these options of its checks back at their defaults."""
        checks = [_check({k: v for k, v in check.stated.items() if k not in options}) for check in self.checks]
        return self.model_copy(update={"checks": checks})

    def as_guard(self) -> Self:
        """Return the requirement less the checks that speak of one change."""
        lasting = [check for check in self.checks if not _is_about_one_change(check)]
        return self.model_copy(update={"checks": lasting}).without("fail_to_pass", "fresh", "fails_when")


class InlineTask(Options):
    id: Identifier
    objective: Text
    """What this task is to do."""
    checks: list[AnyCheck] = []
    """Evidence for this task, beside the goal's requirements."""
    after: list[Identifier] | None = None
    """The tasks that it depends on. By default, all that stand before it."""

    def as_task(self) -> Task:
        title, _, details = self.objective.strip().partition("\n")
        return Task(self.id, title, details.strip(), after=None if self.after is None else tuple(self.after))


class Limits(Options):
    runs: Count = 20
    """How many beats the goal may take."""
    tokens: Count = 200_000
    """Input that was not read from a cache, plus output."""
    stall: Count = 3
    """How many beats in a row may bring no new evidence."""
    patience: Count | None = None
    """How many beats in a row may bring no new best, while only tests and metrics are open."""
    time: Seconds | None = None
    """How long the loop may run in all."""
    cost: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """In US dollars."""
    wait: Seconds = 3600
    """How long a rate-limited agent is waited for."""


class Inbox(Options):
    path: Text
    """A folder of items, or a file that producers append lines to."""
    archive: Text | None = None
    """Where a folder's acknowledged items go. The default is `<path>.archive`."""
    batch: Count | None = None
    """The most items that one drain takes."""
    set_aside: Text | None = None
    """A folder for items that fail alone."""

    @property
    def archive_folder(self) -> str:
        return self.archive or f"{Path(self.path)}.archive"


class SandboxPaths(Options):
    write: list[Text] = []
    """More paths that agents and checks may write."""
    hide: list[Text] = []
    """More paths that they cannot see."""
    env: list[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]] = []
    """The names of variables that they get although these hold credentials."""


SandboxMode = Literal["auto", "required", "off"]


class Goal(Options):
    """A goal file. `Goal.load(path)` reads one."""

    format: int = FORMAT
    """The version of the goal file's format."""
    id: Identifier = "goal"
    """The default is the file's name less its extension."""
    objective: Text
    """What is to be done, in words."""
    workspace: Text = "."
    """The folder to work in, relative to this file."""
    agents: list[AnyAgent] = []
    """A ladder, tried in order. With none, the loop only watches."""
    examiner: AnyAgent | None = None
    """A second agent, which writes tests for the objective without seeing the work."""
    tasks: Text | list[InlineTask] | None = None
    """A task list in the workspace, or the tasks themselves. Each is proved in turn, against all the requirements."""
    requirements: list[Requirement]
    protect: list[Pattern] = []
    """Paths that the agent may not change, in gitignore syntax, applied after the defaults."""
    planned: list[Text] = []
    """The untracked tests that belong to the work. With `--branch` they are committed with it."""
    limits: Limits = Field(default_factory=Limits)
    interval: Seconds = 600
    """With no agents: the wait between audits."""
    setup: Text | None = None
    """A command that readies a copy or a fresh clone for the checks."""
    share: list[Pattern] = []
    """Ignored paths that are too big to copy, and that checks only read. They are linked into a copy."""
    clean_checkout: bool = False
    """Once all passes, run the commands again in a copy that holds nothing ignored."""
    sandbox: SandboxMode | SandboxPaths = "auto"
    """How agents and checks are confined. `auto` takes the best sandbox that works, and `required` stops with none."""
    notify: Text | None = None
    """A command that gets the JSON result on its stdin, whenever a run ends or waits for a person."""
    inbox: Inbox | None = None
    record: Text | None = None
    """The line with which an action must end its answer."""

    @classmethod
    def load(cls, path: Path | str, folder: Path | None = None) -> Self:
        file = Path(path)
        return document.read(file, lambda data: cls.named(file, data)._standing_in(folder or file.parent))

    @classmethod
    def named(cls, file: Path, data: dict[str, Any]) -> Self:
        return cls.model_validate({"id": file.stem} | data)

    def _standing_in(self, folder: Path) -> Self:
        root = (folder / self.workspace).resolve()
        if not root.is_dir():
            raise OptionError(f"{root} is not a folder. Create it, or correct the path", "workspace")
        if self.task_list and not files.relative(Path(self.task_list), root):
            raise OptionError("the list must lie in the workspace, where it is protected and ticked", "tasks")
        if self.inbox:
            inbox = Path(os.path.realpath(root / self.inbox.path))
            if root.is_relative_to(inbox):
                raise OptionError("the inbox would hold the workspace. Give it a folder of its own", "inbox")
            for key, path in (("archive", self.inbox.archive_folder), ("set_aside", self.inbox.set_aside)):
                if path and Path(os.path.realpath(root / path)).is_relative_to(inbox):
                    raise OptionError(f"{path} lies inside the inbox. Put it beside the inbox", "inbox", key)
        return self

    @field_validator("inbox", mode="before", json_schema_input_type=str | Inbox | None)
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("tasks", mode="before")
    @classmethod
    def _file_or_tasks(cls, value: Any) -> str | list[InlineTask] | None:
        if value is None or (isinstance(value, str) and value.strip()):
            return value
        if not value or not isinstance(value, list):
            raise ValueError("give the path of a task list, or at least one task as `{id: ..., objective: ...}`")
        tasks = TypeAdapter(list[InlineTask]).validate_python(value)
        try:
            in_running_order(task.as_task() for task in tasks)
        except OrderError as error:
            raise OptionError(str(error), error.index) from None
        return tasks

    @field_validator("sandbox", mode="before")
    @classmethod
    def _mode_or_paths(cls, value: Any) -> Any:
        if isinstance(value, dict | SandboxPaths):
            paths = SandboxPaths.model_validate(value)
            return paths if paths.write or paths.hide or paths.env else "auto"
        if value not in get_args(SandboxMode):
            raise ValueError("write `auto`, `required` or `off`, or `{write: [PATH], hide: [PATH], env: [NAME]}`")
        return value

    @model_validator(mode="before")
    @classmethod
    def _within_limits(cls, data: Any) -> Any:
        if isinstance(data, dict) and str(data.get("format", FORMAT)) != str(FORMAT):
            raise OptionError(f"this donewhen reads format {FORMAT}. Upgrade it", "format")
        if isinstance(data, dict) and isinstance(rows := data.get("requirements"), list):  # noqa: SIM102
            if len(rows) > MOST_REQUIREMENTS:
                raise OptionError("over the limit of 1,000 requirements. Split the goal", "requirements")
        return data

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.tasks and self.inbox:
            raise OptionError("a goal works through either a task list or an inbox. Remove one", "tasks")
        if self.examiner and not self.test_checks:
            raise OptionError("its tests run with the command of a required `tests` check. Add one", "examiner")
        seen = set[str]()
        reserved = [ACTION, PROTECTED_FILES]
        reserved += [TASK, TASKS] if self.tasks else []
        reserved += [EXAMINATION] if self.examiner else []
        for n, requirement in enumerate(self.requirements):
            if requirement.id in (*reserved, *seen):
                cause = "is used twice" if requirement.id in seen else "is reserved for a built-in row"
                raise OptionError(f"`{requirement.id}` {cause}. Choose another id", "requirements", n, "id")
            seen.add(requirement.id)
        if not any(requirement.required for requirement in self.requirements):
            raise OptionError("a goal needs at least one required requirement. Add one", "requirements")
        for n, requirement in enumerate(self.requirements):
            for m, check in enumerate(requirement.checks):
                if check.question and not check.reviewer(self.agents):
                    raise OptionError("with no `agents`, a review needs `by`", "requirements", n, "checks", m)
        if self.record and len(self.record.splitlines(keepends=True)[0].rstrip("\r\n")) != len(self.record):
            raise OptionError("a record is one line. Write it in quotes", "record")
        return self

    @property
    def checks(self) -> list[Check]:
        return [check for requirement in self.requirements for check in requirement.checks]

    @property
    def all_checks(self) -> list[Check]:
        """The checks of the requirements, and those of every task that is written in the goal file."""
        return [*self.checks, *(check for task in self.inline_tasks for check in task.checks)]

    @property
    def hidden_checks(self) -> list[Check]:
        """The checks that no agent may know of, whichever task it is working on."""
        return [check for check in self.all_checks if check.hidden]

    @property
    def task_list(self) -> str | None:
        """The path of the task list, unless there is none or it is inline."""
        return os.path.normpath(self.tasks) if isinstance(self.tasks, str) else None

    @property
    def inline_tasks(self) -> list[InlineTask]:
        return self.tasks if isinstance(self.tasks, list) else []

    @property
    def required_checks(self) -> list[Check]:
        return [check for requirement in self.requirements if requirement.required for check in requirement.checks]

    @property
    def test_checks(self) -> list[Tests]:
        """The required `tests` checks that an agent may know of, and that can run in a copy."""
        checks = (check for check in self.required_checks if isinstance(check, Tests))
        return [check for check in checks if check.runs_in_copies and not check.hidden]

    @property
    def commands(self) -> list[str]:
        """All that may run in a copy of the workspace, or name a path there."""
        stated = [str(value) for check in self.all_checks for value in check.stated.values()]
        return [self.setup or "", *stated, self.examiner.script if self.examiner else ""]

    @property
    def handshake(self) -> str | None:
        return self.record or (DEFAULT_RECORD if self.inbox else None)

    def but(self, **changes: Any) -> "Goal":
        """Return a goal that is derived from this one. It is not validated again."""
        return self.model_construct(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    def as_guards(self) -> "Goal":
        """Return the goal less all that speaks of one change, which leaves what must hold on any later tree."""
        requirements = [requirement.as_guard() for requirement in self.requirements]
        return self.but(requirements=[requirement for requirement in requirements if requirement.checks], examiner=None)

    @functools.cached_property
    def meaning(self) -> str:
        """Return a digest that is the same for files that differ only in comments, layout, or defaults spelled out."""
        stated = self.model_dump(exclude_defaults=True, by_alias=True, exclude={"id"})
        return files.digest([self.id, stated])
