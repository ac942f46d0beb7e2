"""`donewhen accept`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.connection import open_store
from donewhen.cli.outcome import GOAL, GoalPath, Yes, ask
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.proof.patch import patch
from donewhen.report.terminal import Terminal, print_patch
from donewhen.sites import site_of
from donewhen.system import files, text


def accept(
    goal: GoalPath = GOAL,
    /,
    *,
    path: Annotated[list[str], Parameter(help="A changed file, or a folder of them.")],
    yes: Yes = False,
) -> None:
    """Accept changes to tests, as they stand now, and lift the stop."""
    site, terminal = site_of(load(goal)), Terminal()
    file = site.file
    with open_store(site) as store:
        store.refuse_from_inside("accept")
        with store.held() as workspace:
            if not store.baseline:
                raise UsageError(f"{file.goal.id} has not been run, so there is nothing to accept")
            baseline, changes = store.baseline.revived(workspace.read_only()), store.cursor.last_audit.changes
            found = baseline.compare(workspace, workspace.survey())
            paths = _chosen(file, path, {*found.diff, *found.drift, *found.added_tests, *(c.path for c in changes)})
            # Taken before it is shown, so that an edit made while the person reads is not accepted.
            accepted = store.baseline.accepting(file.root, paths, store.person(), changes)
            print_patch(terminal.console, patch(workspace, baseline.commit, paths))
            ask(terminal, "", "Accept this?", yes=yes)
            store.save(store.cursor.accepted(text.listing(paths)), accepted)
    terminal.say(f"{store.person()} accepted {text.printable(text.listing(paths))}. `donewhen run` audits again.")


def _chosen(file: GoalFile, given: list[str], differing: set[str]) -> list[str]:
    """Each path is named from the workspace, as reports name it, or else from the current folder."""
    chosen: set[str] = set()
    for each in given:
        for name in (files.relative(Path(each), file.root), files.relative(Path(each).absolute(), file.root), each):
            inside = {path for path in differing if name and (name in (path, ".") or path.startswith(f"{name}/"))}
            if inside:
                break
        else:
            raise UsageError(
                f"{each} does not differ from the baseline. These do: {text.listing(sorted(differing), 10)}"
            )
        chosen |= inside
    return sorted(chosen)
