"""`donewhen log`, `diff` and `restore`."""

import contextlib
import sys
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from donewhen.agents.action import MESSAGE_FILE
from donewhen.cli import steering
from donewhen.cli.arguments import GOAL, GoalPath, Json, Task, Yes
from donewhen.cli.connection import open_reader, open_store
from donewhen.cli.outcome import ask
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.report import beats as shown
from donewhen.report.console import console, print_markdown
from donewhen.report.folder import BEATS_AUDIT
from donewhen.report.markup import code
from donewhen.report.terminal import Terminal, as_argument, print_patch
from donewhen.state.history import History, states_of_the_list
from donewhen.state.loop.cursor import Beat
from donewhen.state.sites import site_of
from donewhen.system import text
from donewhen.workspace.history import patch_to_apply
from donewhen.workspace.workspace import Workspace

if TYPE_CHECKING:
    from donewhen.state.prefect.store import Store


@contextlib.contextmanager
def _histories(goal: GoalPath, task: str) -> Iterator[list[History]]:
    """Yield the history of the one task that is named, or else that of each task and, last, the goal's own."""
    with open_reader(site_of(load(goal))) as state:
        state.load()
        states = [state.of_task(state.key_of(task))] if task else [*states_of_the_list(state), state]
        with state.workspace() as workspace:
            workspace.read_only()
            yield [History(each, workspace) for each in states]


def _having_beat(histories: list[History], number: int) -> History:
    found = [each for each in histories if number in {*each.commits, *(b.number for b in each.state.cursor.beats)}]
    if len(found) > 1:
        raise UsageError(f"more than one task has a beat {number}. Say which is meant, with --task ID")
    return found[0] if found else histories[-1]


def log(
    goal: GoalPath = GOAL,
    /,
    *,
    beat: Annotated[
        int | None, Parameter(help="Show this beat's envelope, the agent's last message, and its audit.")
    ] = None,
    follow: Annotated[
        bool, Parameter(help="Show each beat and what the agent is doing, until the goal stops.", alias="-f")
    ] = False,
    task: Task = "",
    repo: steering.Repo = "",
    json: Json = False,
) -> None:
    """Show each beat: its agent, time and tokens, the files that it changed, and what was open afterwards."""
    if [beat is not None, follow, json].count(True) > 1 or (repo and not follow):
        raise UsageError("give only one of --beat, --follow and --json. --repo goes with --follow")
    if follow:
        return steering.follow(goal, repo, task)
    with _histories(goal, task) as histories:
        if beat is not None:
            history = _having_beat(histories, beat)
            return _show_beat(history.state.reports, history.beats(), beat)
        logs = [(each.beats(), each.state.cursor.remarks) for each in histories]
    if json:
        print(dumps({"beats": [shown.as_json(each) for beats, _ in logs for each in beats]}))
    else:
        entries = [entry for beats, remarks in logs for entry in shown.log_entries(beats, remarks)]
        console(stderr=False).print("\n".join(entries) or "No beat has ended yet.")
    return None


def _show_beat(reports: Path, beats: list[Beat], number: int) -> None:
    found = next((beat for beat in beats if beat.number == number), None)
    if not found:
        raise UsageError(
            f"there is no beat {number}. " + (f"The last is {beats[-1].number}" if beats else "None has ended")
        )
    out = console(stderr=False)
    folder = reports / "beats" / str(number)
    out.print(shown.as_lines(found))
    parts = {"The envelope": "envelope.md", "The agent's last message": MESSAGE_FILE, "The audit": BEATS_AUDIT}
    for title, name in parts.items():
        out.print(f"\n── {title} ──\n", style="bold")
        if not (folder / name).is_file():
            out.print(text.printable(f"There is no {folder / name}."))
        elif name == BEATS_AUDIT:
            print_markdown(out, text.safe((folder / name).read_bytes()))
        else:
            out.print(text.safe((folder / name).read_bytes()).rstrip())


def diff(
    goal: GoalPath = GOAL,
    /,
    *,
    beat: Annotated[int | None, Parameter(help="Only what this beat changed.")] = None,
    task: Task = "",
) -> None:
    """Print the work since the baseline, as a patch that `git apply` takes."""
    with _histories(goal, task) as histories:
        history = histories[-1] if beat is None else _having_beat(histories, beat)
        old, new = history.work() if beat is None else (history.before(beat), history.after(beat))
        patch = patch_to_apply(history.workspace, old, new)
    if sys.stdout.isatty():
        print_patch(console(stderr=False), text.safe(patch))
    else:
        with contextlib.suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as out:
            out.write(patch)


def restore(
    goal: GoalPath = GOAL,
    /,
    *,
    beat: Annotated[int | None, Parameter(help="The beat after which the tree was so. 0 is the baseline.")] = None,
    kept: Annotated[int | None, Parameter(help="A tree that an earlier restore kept.")] = None,
    yes: Yes = False,
) -> None:
    """Make the tree what it was after a beat. The tree as it stands is kept first."""
    if (beat is None) == (kept is None):
        raise UsageError("give either --beat N or --kept N")
    terminal = Terminal()
    with open_store(site_of(load(goal))) as store:
        store.refuse_from_inside("restore")
        with store.held() as workspace:
            state = _at_hand(store, workspace, is_for_a_beat=beat is not None)
            history = History(state, workspace)
            if beat is not None:
                target = history.after(beat)
                what = f"the tree after beat {beat}" if beat else "the baseline"
            elif kept in history.kept:
                target = history.kept[kept]
                what = f"the kept tree {kept}"
            else:
                raise UsageError(f"no restore has kept a tree {kept}")
            paths = history.restoration(workspace.survey().whole, target, kept).paths
            changed = text.listing(list(map(code, paths)), 20) or "no file"
            consequence = f"Restoring {what} changes {changed}. The tree as it stands is kept first."
            ask(terminal, consequence, "Restore it?", yes=yes)

            now = workspace.survey().whole  # the person may have gone on editing
            restoration = history.restoration(now, target, kept)
            number = history.keep(restoration)
            terminal.say(f"The tree as it stood is kept as {store.refs}/kept-{number}.")
            terminal.say(f"To get it back: donewhen restore{as_argument(goal)} --kept {number}")
            state.save(history.unproved(now, what))
            try:
                restoration.carry_out()
            finally:
                state.save(*history.restored(target, restoration.paths, what, beat))
    if restoration.submodules:
        terminal.warn(f"these submodules differ, and were left: {text.safe(text.listing(restoration.submodules))}")
    terminal.say(f"Restored {what}: {text.counted(len(restoration.paths), 'file')} changed.")


def _at_hand(store: "Store", workspace: Workspace, *, is_for_a_beat: bool) -> "Store":
    """Return the state whose beats can be restored. In a list, that is the task whose work is in the tree."""
    from donewhen.flows.run import Run
    from donewhen.flows.upgrade import split_the_shared_cursor

    split_the_shared_cursor(Run.of(store, workspace))
    if (key := store.checklist.occupant) and (task := store.of_task(key)).baseline and not task.cursor.aside:
        return task
    if store.cursor.checklist and is_for_a_beat and not store.cursor.effort.iteration:
        raise UsageError("no unfinished task has its work in the tree, so there is no beat to go back to")
    return store
