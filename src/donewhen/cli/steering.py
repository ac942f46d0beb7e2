"""`donewhen tell`, `stop` and `log --follow`, for a goal that is running here or on a worker."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath, Task
from donewhen.cli.connection import open_reader, open_store
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.report.beats import log_entries
from donewhen.report.console import console
from donewhen.report.terminal import as_argument, print_result
from donewhen.state.loop import checklist
from donewhen.state.reader import Reader
from donewhen.state.sites import site_of
from donewhen.state.sites.clone import OnAWorker
from donewhen.system import cancel, text
from donewhen.workspace.git import Git

if TYPE_CHECKING:
    from donewhen.state.prefect.store import Store

Repo = Annotated[str, Parameter(help="For a goal on a worker: the URL that it was given, if no remote has it.")]


def _where_it_runs(here: Reader, repo: str) -> Reader:
    """Return the goal's state on this machine, unless it runs on a worker from one of the project's remotes."""
    if not repo and here.holder():
        return here
    settings = Git(here.file.root)("config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1))
    urls = [repo] if repo else [line.partition(" ")[2] for line in settings.splitlines()]
    elsewhere = [Reader(OnAWorker(here.file, url), here.source, here.prefect_home) for url in urls]
    return next(filter(Reader.holder, elsewhere), elsewhere[0] if repo else here)


@contextlib.contextmanager
def _running(goal: Path, repo: str, command: str) -> Iterator["Store"]:
    with open_store(site_of(load(goal))) as here:
        from donewhen.state.prefect.store import store_of

        with store_of(_where_it_runs(here, repo).site) as store:
            store.refuse_from_inside(command)
            yield store


def tell(
    goal: Annotated[
        str, Parameter(help="The goal file. Given alone, this is the text, for goal.yaml.", allow_leading_hyphen=True)
    ],
    words: Annotated[
        str | None, Parameter(name="TEXT", help="Advice for the agent.", allow_leading_hyphen=True)
    ] = None,
    /,
    *,
    task: Task = "",
    repo: Repo = "",
) -> None:
    """Give guidance to a goal that is running. Its next envelope has it."""
    if words is None and goal.endswith((".yaml", ".yml", ".json")) and " " not in goal:
        raise UsageError(f"say what to tell the agent: donewhen tell {goal} TEXT")
    path, guidance = (GOAL, goal) if words is None else (Path(goal), words)
    if not guidance.strip():
        raise UsageError("the text is empty")
    with _running(path, repo, "tell") as store:
        if store.status().outcome != "running":
            raise UsageError(
                f"this goal is not running. `donewhen resume{as_argument(path)} --guidance` goes on with it"
            )
        for key in _to_tell(store, task):
            store.mailbox.tell(text.safe(guidance).strip(), key)
    console(stderr=False).print("The agent will be told once its beat has ended.")


def _to_tell(state: Reader, task: str) -> list[str]:
    """Return the keys of the tasks that are to hear it. An empty key stands for whichever agent comes next."""
    if not task:
        running = [each.task_key for each in _running_tasks(state)]
        return running if len(running) > 1 else [""]
    key = state.key_of(task)
    if key in checklist.done(state.checklist, state.tasks):
        raise UsageError(f"task {task} is finished, so no agent would hear that")
    return [key]


def _running_tasks(state: Reader) -> list[Reader]:
    return [task for task in map(state.of_task, state.checklist.keys_at("open")) if task.holder()]


def stop(goal: GoalPath = GOAL, /, *, repo: Repo = "") -> None:
    """End a running goal once its beat is audited. `run` goes on from there."""
    with _running(goal, repo, "stop") as store:
        if claim := store.live_claim():
            store.mailbox.ask_to_stop(claim.name)
    console(stderr=False).print(
        "The goal will stop once its beat is audited." if claim else "This goal is not running."
    )


def follow(goal: Path, repo: str, task: str) -> None:
    """Print each beat as it ends, and what the agents are doing, until the goal stops."""
    out = console(stderr=False)
    printed = set[tuple[str, str]]()
    activities: dict[str, str] = {}
    finished = set[str]()
    with open_reader(site_of(load(goal))) as here:
        state = _where_it_runs(here, repo)
        while True:
            result = state.status()
            keys = [state.key_of(task)] if task else [key for key in state.tasks if key in state.checklist.records]
            tasks = [state.of_task(key) for key in keys if key not in finished]
            finished.update(state.checklist.keys_at("proved", "unsigned"))
            for each in tasks if task else [*tasks, state]:
                for entry in log_entries(each.cursor.beats, each.cursor.remarks):
                    if (each.key, entry) not in printed:
                        out.print(entry)
                        printed.add((each.key, entry))
                claim = each.live_claim()
                if claim and claim.value.get("activity", "") not in ("", activities.get(each.key)):
                    activities[each.key] = claim.value["activity"]
                    whose = f"task {state.tasks[each.task_key].id} · " if each.task_key else ""
                    out.print(f"  … {text.one_line(whose + activities[each.key])}", style="dim")
            if result.outcome != "running":
                return print_result(out, result)
            cancel.sleep(1)
