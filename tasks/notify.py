"""Runs the goal's `notify` command."""

from donewhen.errors import DonewhenError
from donewhen.goal import confinement
from donewhen.result import Result
from donewhen.state.reader import Reader
from donewhen.system import process, text
from donewhen.system.output import Log
from donewhen.tasks.step import warn

TIME_LIMIT = 60


def notify(state: Reader, result: Result) -> None:
    """Run the goal's `notify` command, if the goal is as it was approved. Its failure changes no outcome."""
    goal = state.file.goal
    if not (goal.notify and state.baseline and state.cursor.contract.meaning == goal.meaning):
        return
    try:
        fault = _run(state, goal.notify, result)
    except (DonewhenError, OSError) as error:
        fault = str(error)
    if fault:
        warn(f"`notify` failed: {text.one_line(fault, 600)}")


def _run(state: Reader, command: str, result: Result) -> str | None:
    """Return what went wrong. It is confined like an external check, since it may run a file that an agent wrote."""
    log = Log()
    with state.workspace() as workspace:
        place = confinement.for_checks(state.file, workspace, state.environment(result.iteration, "notify"))
        place = place.confined(place.sandbox.showing_credentials())
        said = workspace.scratch / "result.json"
        said.write_text(result.model_dump_json() + "\n", "utf-8")
        ended = process.run(process.bash(command), place, timeout=TIME_LIMIT, stdin=said, stdout=log.write)
    log.close()
    if not ended.code:
        return None
    output = log.excerpt(2000)
    return place.sandbox.refused_write(output) or ended.stopped or f"exit {ended.code}: {text.last_line(output)}"
