"""Runs the goal's `notify` command."""

from donewhen.errors import DonewhenError
from donewhen.goal import confinement
from donewhen.result import Result
from donewhen.state.prefect.store import Store
from donewhen.system import process, text
from donewhen.system.output import Log
from donewhen.tasks.step import warn

TIME_LIMIT = 60


def notify(store: Store, result: Result) -> None:
    """Only an approved goal's command runs, and its failure changes no outcome."""
    goal = store.file.goal
    if not (goal.notify and store.baseline and store.cursor.contract.meaning == goal.meaning):
        return
    try:
        fault = _run(store, goal.notify, result)
    except (DonewhenError, OSError) as error:
        fault = str(error)
    if fault:
        warn(f"`notify` failed: {text.one_line(fault, 600)}")


def _run(store: Store, command: str, result: Result) -> str | None:
    """It is confined like an external check, since it may run a file that an agent has written."""
    log = Log()
    with store.workspace() as workspace:
        place = confinement.for_checks(store.file, workspace, store.environment(result.iteration, "notify"))
        place, said = place.confined(place.sandbox.showing_credentials()), workspace.scratch / "result.json"
        said.write_text(result.model_dump_json() + "\n", "utf-8")
        ended = process.run(process.bash(command), place, timeout=TIME_LIMIT, stdin=said, stdout=log.write)
    log.close()
    if not ended.code:
        return None
    output = log.excerpt(2000)
    return place.sandbox.refused_write(output) or ended.stopped or f"exit {ended.code}: {text.last_line(output)}"
