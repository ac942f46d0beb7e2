"""`donewhen log`, `diff` and `restore`."""

import contextlib
import sys
from collections.abc import Iterator
from json import dumps
from typing import Annotated

from cyclopts import Parameter

from donewhen.agents.action import MESSAGE_FILE
from donewhen.cli import steering
from donewhen.cli.arguments import GOAL, GoalPath, Json, Yes
from donewhen.cli.connection import open_reader, open_store
from donewhen.cli.outcome import ask
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.report import beats as shown
from donewhen.report.console import console, print_markdown
from donewhen.report.folder import BEATS_AUDIT
from donewhen.report.markup import code
from donewhen.report.terminal import Terminal, as_argument, print_patch
from donewhen.state.history import History
from donewhen.state.loop.cursor import Beat
from donewhen.state.sites import site_of
from donewhen.system import text
from donewhen.workspace.history import patch_to_apply


@contextlib.contextmanager
def _history(goal: GoalPath) -> Iterator[History]:
    with open_reader(site_of(load(goal))) as state:
        state.load()
        with state.workspace() as workspace:
            yield History(state, workspace.read_only())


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
    repo: steering.Repo = "",
    json: Json = False,
) -> None:
    """Show each beat: its agent, time and tokens, the files that it changed, and what was open afterwards."""
    if [beat is not None, follow, json].count(True) > 1 or (repo and not follow):
        raise UsageError("give only one of --beat, --follow and --json. --repo goes with --follow")
    if follow:
        return steering.follow(goal, repo)
    with _history(goal) as history:
        beats, out = history.beats(), console(stderr=False)
    if beat is not None:
        _show_beat(history.state.file, beats, beat)
    elif json:
        print(dumps({"beats": [shown.as_json(each) for each in beats]}))
    else:
        out.print("\n".join(shown.log_entries(beats, history.state.cursor.remarks)) or "No beat has ended yet.")
    return None


def _show_beat(file: GoalFile, beats: list[Beat], number: int) -> None:
    found = next((beat for beat in beats if beat.number == number), None)
    if not found:
        raise UsageError(
            f"there is no beat {number}. " + (f"The last is {beats[-1].number}" if beats else "None has ended")
        )
    out, folder = console(stderr=False), file.reports / "beats" / str(number)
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
    goal: GoalPath = GOAL, /, *, beat: Annotated[int | None, Parameter(help="Only what this beat changed.")] = None
) -> None:
    """Print the work since the baseline, as a patch that `git apply` takes."""
    with _history(goal) as history:
        if beat is None:
            old, new = history.after(0), history.workspace.survey().whole
        else:
            old, new = history.before(beat), history.after(beat)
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
            standing = store.cursor.checklist
            if standing and beat is not None and (not standing.current or beat <= standing.began_at):
                raise UsageError("that would undo tasks which are recorded as proved. `donewhen reset` the list first")
            history = History(store, workspace)
            if beat is not None:
                target, what = history.after(beat), f"the tree after beat {beat}" if beat else "the baseline"
            elif kept in history.kept:
                target, what = history.kept[kept], f"the kept tree {kept}"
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
            store.save(history.unproved(now, what))
            try:
                restoration.carry_out()
            finally:
                store.save(*history.restored(target, restoration.paths, what, beat))
    if restoration.submodules:
        terminal.warn(f"these submodules differ, and were left: {text.safe(text.listing(restoration.submodules))}")
    terminal.say(f"Restored {what}: {text.counted(len(restoration.paths), 'file')} changed.")
