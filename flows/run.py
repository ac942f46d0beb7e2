"""A run's hold on one goal: the steps' context, and the means to save."""

from dataclasses import dataclass, replace
from typing import Self

from donewhen.goal.terms import terms
from donewhen.proof.baseline.baseline import Baseline
from donewhen.state import moves
from donewhen.state.loop.cursor import Cursor
from donewhen.state.prefect.store import Store
from donewhen.tasks import record
from donewhen.tasks.context import Context
from donewhen.workspace import backup
from donewhen.workspace.workspace import Workspace


@dataclass(frozen=True)
class Run(Context):
    state: Store

    @classmethod
    def of(cls, store: Store, workspace: Workspace) -> Self:
        return cls(store.file, store, workspace, store.claim, store.mailbox)

    def save(self, cursor: Cursor) -> Cursor:
        return self.state.save(cursor)

    def save_baseline(self, cursor: Cursor, baseline: Baseline) -> Cursor:
        baseline = replace(baseline, terms=terms(self.state.file.goal))  # a derived goal is not the one approved
        record.keep_baseline(self, baseline)
        self.state.save(cursor, baseline)
        self.secure_baseline()
        return cursor

    def secure_baseline(self) -> None:
        """Back the baseline up, so that nothing done in the workspace can lose it. A clone's is on the remote."""
        if self.site.lasts and self.state.baseline:
            if not self.state.task_key:
                self.state.note_whereabouts()
                self.state.note_filters(self.workspace)
            backup.keep(self.workspace, self.state.baseline.commit)

    def finish_move(self) -> Cursor:
        """Change the files as the saved cursor says, if it has a move. Returns the cursor as it is saved afterwards."""
        cursor = self.state.cursor
        if not cursor.move:
            return cursor
        if self.workspace.has(cursor.move.target):  # a new clone has nothing to finish
            moves.carry_out(self.state, self.workspace, cursor.move)
        cursor = replace(cursor, move=None, drift={})
        return self.save(cursor if cursor.aside or cursor.checklist else record.with_protected_changes(self, cursor))
