"""`donewhen accept`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath, Yes
from donewhen.cli.connection import open_store
from donewhen.cli.outcome import ask
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.proof.examination import Examination, is_named, source_of
from donewhen.proof.patch import patch
from donewhen.report.terminal import Terminal, as_argument, print_dispute, print_patch
from donewhen.result import Disputed
from donewhen.state.sites import site_of
from donewhen.system import files, text


def accept(
    goal: GoalPath = GOAL,
    /,
    *,
    path: Annotated[list[str] | None, Parameter(help="A changed file, or a folder of them.")] = None,
    test: Annotated[
        list[str] | None, Parameter(help="A failing test of the examiner's, which is to be dismissed.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Accept changes to tests as they stand now, or dismiss a test of the examiner's. It lifts the stop."""
    if not (path or test):
        raise UsageError("give --path PATH or --test NAME")
    site, terminal = site_of(load(goal)), Terminal()
    file = site.file
    with open_store(site) as store:
        store.refuse_from_inside("accept")
        with store.held() as workspace:
            if not store.baseline:
                raise UsageError(f"{file.goal.id} has not been run, so there is nothing to accept")
            baseline, changes = store.baseline_in(workspace.read_only()), store.cursor.last_audit.changes
            found = baseline.compare(workspace, workspace.survey())
            paths = _chosen(
                file, path or [], {*found.diff, *found.drift, *found.added_tests, *(c.path for c in changes)}
            )
            tests, who = _failing(store.cursor.examination, test or []), store.person()
            # Taken before it is shown, so that an edit made while the person reads is not accepted.
            accepted = store.baseline.accepting(file.root, paths, who, changes)
            print_patch(terminal.console, patch(workspace, baseline.commit, paths))
            _show_tests(terminal, store.cursor.examination, tests)
            ask(terminal, "", "Accept this?" if paths else "Dismiss this test?", yes=yes)
            done = [f"accepted {text.listing(paths)}"] if paths else []
            done += [f"dismissed {text.listing(tests)}"] if tests else []
            said = text.safe(f"{who} {' and '.join(done)}")
            store.save(store.cursor.dismissing(tests, who).accepted(said), accepted)
    terminal.say(f"{said}.\nnext: donewhen run{as_argument(goal)}")


def _failing(exam: Examination, given: list[str]) -> list[str]:
    for each in given:
        if not any(is_named(name, each) for name in exam.failing):
            those = f"These do: {text.listing(list(exam.failing), 10)}" if exam.failing else "None does"
            raise UsageError(f"no test of the examiner's that is named {each} fails. {those}")
    return [name for name in exam.failing if any(is_named(name, each) for each in given)]


def _show_tests(terminal: Terminal, exam: Examination, tests: list[str]) -> None:
    disputed = {each.test: each for each in exam.disputed}
    for name in tests:
        terminal.say(text.safe("\n".join(source_of(exam, [name]))))
        print_dispute(
            terminal.console,
            disputed.get(name) or Disputed(test=name, failure=exam.failing[name], agent="", examiner=""),
        )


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
