"""Lets a person look at a task's work and rule on it, wherever that work is."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from donewhen.flows.joining import task_run
from donewhen.flows.run import Run
from donewhen.goal import confinement
from donewhen.workspace.copies.copy import copy_of


@contextlib.contextmanager
def view_of(run: Run, key: str) -> Iterator[Run]:
    """Yield a run whose workspace holds this task's work. That is a copy, if the work has been put aside."""
    if not key:
        yield run
        return
    task = task_run(run, key)
    cursor = task.state.cursor
    commit = None if key == run.state.checklist.occupant and not cursor.aside else cursor.aside or cursor.commit
    if not commit:
        yield task
        return
    place = confinement.for_checks(run.file, run.workspace, run.site.environment())
    with copy_of(run.workspace, run.workspace.survey(), place, commit=commit, ignored=False) as copy:
        yield replace(task, file=replace(task.file, root=copy.root), workspace=copy.workspace)
