"""A goal's beats, from its cursor and from the commits kept under its refs."""

from dataclasses import replace

from donewhen.errors import DonewhenError, UsageError
from donewhen.proof.baseline.baseline import Baseline
from donewhen.state.loop.cursor import Beat, Cursor, Decision, LastAudit
from donewhen.state.reader import Reader
from donewhen.system import files, text
from donewhen.workspace.originals import Originals
from donewhen.workspace.restoration import Restoration
from donewhen.workspace.workspace import Workspace


class History:
    def __init__(self, state: Reader, workspace: Workspace) -> None:
        """`state` has been loaded."""
        self.state = state
        self.workspace = workspace
        self.commits = self._numbered(f"{state.refs}/beat")
        self.kept = self._numbered(f"{state.top.refs}/kept")

    def _numbered(self, prefix: str) -> dict[int, str]:
        lines = self.workspace.git("for-each-ref", "--format=%(objectname) %(refname)", f"{prefix}-*")
        return {int(line.rpartition("-")[2]): line.split()[0] for line in lines.splitlines()}

    @property
    def baseline(self) -> Baseline:
        return self.state.baseline_in(self.workspace)

    def beats(self) -> list[Beat]:
        """Return every beat. Git supplies those, and the files, for which the cursor has no room."""
        recorded = {beat.number: beat for beat in self.state.cursor.beats}
        beats = [recorded.get(number, Beat(number)) for number in sorted({*recorded, *self.commits})]
        if task := self.state.tasks.get(self.state.task_key):  # its id may have shifted since
            beats = [replace(beat, task=task.id) for beat in beats]
        return [beat if beat.changed == len(beat.files) else self._with_files(beat) for beat in beats]

    def _with_files(self, beat: Beat) -> Beat:
        commit = self.commits.get(beat.number)
        if not commit or not self.workspace.has(f"{commit}^"):
            return beat
        changed = sorted(self.workspace.diff(f"{commit}^", commit))
        return replace(beat, files=tuple(changed), changed=len(changed))

    def after(self, beat: int) -> str:
        if beat == 0:  # a list takes a new baseline after each task
            return self.workspace.git.resolve(f"{self.state.refs}/start") or self.baseline.commit
        if beat in self.commits:
            return self.commits[beat]
        last = max([0, *self.commits, *(each.number for each in self.state.cursor.beats)])
        if 0 < beat <= last:
            raise DonewhenError(f"git no longer holds the tree after beat {beat}")
        raise UsageError(f"there is no beat {beat}. " + (f"The last is {last}" if last else "None has ended yet"))

    def before(self, beat: int) -> str:
        if beat == 0:
            raise UsageError("the baseline is no beat, and has no patch. Beats count from 1")
        commit = f"{self.after(beat)}^"
        if not self.workspace.has(commit):
            raise DonewhenError(f"git no longer holds the tree before beat {beat}")
        return commit

    def work(self) -> tuple[str, str]:
        """Return the trees before and after all the work of the goal, or of the task, wherever that work is now."""
        state = self.state
        commit = state.checklist.record(state.task_key).commit or state.cursor.aside
        if commit:
            return f"{commit}^", commit
        if not state.task_key or (state.baseline and state.task_key == state.checklist.occupant):
            return self.after(0), self.workspace.survey().whole
        began = state.baseline.commit if state.baseline else state.checklist.tip
        return began, state.cursor.commit or began

    def restoration(self, now: str, target: str, kept: int | None = None) -> Restoration:
        """Plan the way to a beat's tree, or to the one kept under a number. A goal file that is as approved stays."""
        protected = self.baseline.protected
        is_approved = protected.goal_path not in protected.drift(self.workspace.root, [])
        originals = Originals(self.workspace, f"kept-{kept}") if kept else Originals(self.workspace)
        return Restoration(self.workspace, now, target, [protected.goal_path] if is_approved else [], originals)

    def keep(self, restoration: Restoration) -> int:
        """Keep the tree that is about to be replaced, with the exact files that will change. Returns its number."""
        number = max(self.kept, default=0) + 1
        tree = restoration.tree_at_stake()
        files.remove(self.workspace.home / "originals" / f"kept-{number}")
        Originals(self.workspace, f"kept-{number}").remember(tree, restoration.at_stake, every=True)
        began = self.state.baseline.commit if self.state.baseline else None
        commit = self.workspace.commit(tree, f"{self.state.file.goal.id}: before a restore", began)
        self.workspace.set_refs({f"{self.state.top.refs}/kept-{number}": commit})
        self.kept[number] = commit
        return number

    def unproved(self, now: str, what: str) -> Cursor:
        """Return the cursor for a tree that is about to be replaced. A stop stays."""
        cursor = replace(self.state.cursor, last_audit=LastAudit())
        pending = self.state.cursor.effort.pending
        if pending:
            return cursor.finish_action(replace(pending, ended_on=pending.ended_on or now))
        if cursor.decision.outcome != "proved":
            return cursor
        return cursor.with_decision(Decision("unproved", f"{what} was restored, and no audit has followed", "audit"))

    def restored(self, target: str, paths: list[str], what: str, beat: int | None) -> tuple[Cursor, Baseline]:
        """Return the cursor and the baseline after a restore.

        An agent's edit that has come back is still the agent's, and a file is not fresh for being put back.
        """
        baseline = self.baseline
        cursor = self.state.cursor
        file = self.state.file
        stamps = baseline.restamped(file, self.workspace).stamps
        put_back = {
            path: stamp for path, stamp in stamps.items() if files.relative(file.root / path, file.root) in paths
        }
        drift = baseline.changed_digests(self.workspace, self.workspace.survey())
        undone = [str(each.number) for each in cursor.beats if beat is not None and each.number > beat]
        words = f"A person restored {what}"
        if undone:
            words += f", which undid {'beats' if undone[1:] else 'beat'} {text.listing(undone, 20)}"
        cursor = cursor.add_remark("restore", f"{words}.")
        if beat is not None or not file.goal.tasks:  # a list must go on seeing that its tasks' work has gone
            cursor = replace(cursor, commit=target)
        if beat is not None or not cursor.checklist:
            cursor = replace(cursor, drift=drift)
        return cursor, replace(baseline, stamps=baseline.stamps | put_back)


def states_of_the_list(state: Reader) -> list[Reader]:
    """Return the state of each task that has been begun, in the list's order."""
    return [state.of_task(key) for key in state.tasks if key in state.checklist.records]


def beats_of_the_list(state: Reader) -> list[Beat]:
    """Return the beats of all the tasks, each under its task's id of today, and those of the last tree."""
    of_tasks = [
        replace(beat, task=state.tasks[task.task_key].id)
        for task in states_of_the_list(state)
        for beat in task.cursor.beats
    ]
    return [
        *(beat for beat in state.cursor.beats if beat.task),
        *of_tasks,
        *(b for b in state.cursor.beats if not b.task),
    ]
