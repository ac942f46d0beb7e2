"""`donewhen accept`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from donewhen.cli.arguments import GOAL, GoalPath, Task, Yes
from donewhen.cli.connection import open_store
from donewhen.cli.outcome import ask
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.proof.examination import Examination, is_named, source_of
from donewhen.proof.patch import patch
from donewhen.report.terminal import Terminal, as_argument, print_dispute, print_patch
from donewhen.result import Disputed
from donewhen.state.loop.cursor import Decision
from donewhen.state.reader import Reader
from donewhen.state.sites import site_of
from donewhen.system import files, text

if TYPE_CHECKING:
    from donewhen.flows.run import Run


def accept(
    goal: GoalPath = GOAL,
    /,
    *,
    path: Annotated[list[str] | None, Parameter(help="A changed file, or a folder of them.")] = None,
    test: Annotated[
        list[str] | None, Parameter(help="A failing test of the examiner's, which is to be dismissed.")
    ] = None,
    task: Task = "",
    yes: Yes = False,
) -> None:
    """Accept changes to tests as they stand now, or dismiss a test of the examiner's. It lifts the stop."""
    if not (path or test):
        raise UsageError("give --path PATH or --test NAME")
    terminal = Terminal()
    with open_store(site_of(load(goal))) as store:
        from donewhen.flows.run import Run
        from donewhen.flows.task_views import view_of
        from donewhen.flows.upgrade import split_the_shared_cursor

        store.refuse_from_inside("accept")
        with store.held() as workspace:
            if not store.baseline:
                raise UsageError(f"{store.file.goal.id} has not been run, so there is nothing to accept")
            run = Run.of(store, workspace)
            split_the_shared_cursor(run)
            key = store.key_of(task) if task else _task_that_fits(store, path or [], test or [])
            with view_of(run, key) as view:
                said = _accept(view, path or [], test or [], terminal, yes=yes)
            if key:
                store.save(
                    store.cursor.with_decision(Decision("unproved", f"{said}, and no audit has followed", "audit"))
                )
    terminal.say(f"{said}.\nnext: donewhen run{as_argument(goal)}")


def _task_that_fits(state: Reader, paths: list[str], tests: list[str]) -> str:
    """Return the key of the one unfinished task that has such a change or such a failing test, or "" for the goal."""
    unfinished = [key for key in state.checklist.keys_at("open", "stopped") if key in state.tasks]
    fitting = []
    for key in unfinished:
        cursor = state.of_task(key).cursor
        changed = {*cursor.drift, *(change.path for change in cursor.last_audit.changes)}
        has_test = any(is_named(name, given) for name in cursor.examination.failing for given in tests)
        if has_test or any(_below(state.file, given, changed) for given in paths):
            fitting.append(key)
    if len(fitting) > 1:
        ids = text.listing([state.tasks[key].id for key in fitting], 20)
        raise UsageError(f"that fits the tasks {ids}. Say which is meant, with --task ID")
    return fitting[0] if fitting else state.checklist.occupant or state.checklist.shown


def _accept(run: "Run", given_paths: list[str], given_tests: list[str], terminal: Terminal, *, yes: bool) -> str:
    """Show what is to be accepted, ask, and save it. Returns what was done, in words."""
    store = run.state
    workspace = run.workspace
    baseline = run.baseline
    changes = store.cursor.last_audit.changes
    found = baseline.compare(workspace.read_only(), workspace.survey())
    paths = _chosen(
        store.file, given_paths, {*found.diff, *found.drift, *found.added_tests, *(c.path for c in changes)}
    )
    tests = _failing(store.cursor.examination, given_tests)
    who = store.person()
    # Taken before it is shown, so that an edit made while the person reads is not accepted.
    accepted = baseline.accepting(workspace.root, paths, who, changes)
    print_patch(terminal.console, patch(workspace, baseline.commit, paths))
    _show_tests(terminal, store.cursor.examination, tests)
    ask(terminal, "", "Accept this?" if paths else "Dismiss this test?", yes=yes)
    done = [f"accepted {text.listing(paths)}"] if paths else []
    done += [f"dismissed {text.listing(tests)}"] if tests else []
    said = text.safe(f"{who} {' and '.join(done)}")
    store.save(store.cursor.dismiss_tests(tests, who).record_ruling(said), accepted)
    return said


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
    for each in given:
        if not _below(file, each, differing):
            those = text.listing(sorted(differing), 10)
            raise UsageError(f"{each} does not differ from the baseline. These do: {those}")
    return sorted({path for each in given for path in _below(file, each, differing)})


def _below(file: GoalFile, given: str, paths: set[str]) -> set[str]:
    """Return the paths that a person means. They name one from the workspace, or else from the current folder."""
    for name in (files.relative(Path(given), file.root), files.relative(Path(given).absolute(), file.root), given):
        if inside := {path for path in paths if name and (name in (path, ".") or path.startswith(f"{name}/"))}:
            return inside
    return set()
