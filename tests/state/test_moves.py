"""Work leaves the workspace and comes back, with no server and no agent."""

import contextlib
from dataclasses import replace

import pytest

from donewhen.state import list_guard, moves
from donewhen.state.loop.cursor import Cursor
from donewhen.workspace import history


class Desk:
    def __init__(self, goal):
        self.project, self.workspace = goal.project, goal.workspace
        self.state, self.baseline = goal.project.reader(), goal.baseline.commit
        self.state.baseline = goal.baseline
        self.cursor = Cursor.new(goal.file.goal)

    def beat(self, script):
        before = self.workspace.survey().whole
        self.project.sh(script)
        parent = self.cursor.commit or self.baseline
        commit = history.commit_beat(self.workspace, parent, before, self.workspace.survey().whole, "beat")
        self.cursor = replace(self.cursor, commit=commit)

    def put_aside(self, *ignored):
        self._move(moves.taken_out(self.workspace, self.baseline, self.cursor, ignored))

    def bring_back(self):
        self.baseline = self.workspace.commit(self.workspace.survey().whole, "baseline", None)
        self._move(moves.brought_back(self.workspace, self.baseline, self.cursor))

    def _move(self, cursor):
        for _ in "12":  # as after a crash
            moves.carry_out(self.state, self.workspace, cursor.move)
        self.cursor = replace(cursor, move=None)


@contextlib.contextmanager
def desk_of(project, **fields):
    with project.goal("test -e done", **fields).commit().approved() as goal:
        yield Desk(goal)


def test_a_persons_edit_between_beats_stays_when_the_work_leaves(repo):
    with desk_of(repo) as desk:
        desk.beat("echo one > draft")
        repo.sh("echo mine > notes")
        desk.beat("echo two >> README.md")
        desk.put_aside()
    assert repo.sh("git status --short") == "?? notes\n"


def test_work_that_leaves_twice_takes_its_first_files_along(repo):
    with desk_of(repo) as desk:
        desk.beat("echo half > draft")
        desk.put_aside()
        desk.bring_back()
        assert (repo.root / "draft").read_text() == "half\n"
        desk.beat("true")
        desk.put_aside()
    assert repo.sh("git status --short") == ""


def test_a_conflict_comes_back_with_markers_and_is_named(repo):
    with desk_of(repo) as desk:
        desk.beat("echo mine >> README.md")
        desk.put_aside()
        repo.sh("echo theirs >> README.md")
        desk.bring_back()
    assert desk.cursor.conflicts == ("README.md",)
    assert (repo.root / "README.md").read_text().count("<<<<<<<") == 1


def test_an_ignored_deliverable_leaves_and_returns_with_its_work(repo):
    with desk_of(repo.write({".gitignore": "out\n"})) as desk:
        desk.beat("echo result > out")
        desk.put_aside("out")
        assert not (repo.root / "out").exists()
        desk.bring_back()
    assert (repo.root / "out").read_text() == "result\n"


def test_a_change_that_git_cannot_undo_is_refused(repo):
    with desk_of(repo.write({".gitignore": "conftest.py\n"})) as desk:
        desk.beat("echo hook > conftest.py")
        desk.cursor = replace(desk.cursor, drift={"conftest.py": "digest"})
        with pytest.raises(moves.OutOfReach, match="conftest"):
            desk.put_aside()


@pytest.mark.parametrize(
    "script", ["echo '- [x] One' > plans/a.md", "rm -r plans", "mkdir plans/done; mv plans/a.md plans/done"]
)
def test_what_an_agent_does_to_the_list_is_undone(repo, script):
    with (
        desk_of(repo.write({"plans/a.md": "- [ ] One\n"}), tasks="plans/a.md") as desk,
        list_guard.watching(desk.state, desk.workspace),
    ):
        list_guard.keep(desk.state)
        repo.sh(script)
    assert repo.read("plans") == {"a.md": b"- [ ] One\n"}


def test_a_change_to_the_list_that_may_be_the_users_is_saved(repo):
    with (
        desk_of(repo.write({"tasks.md": "- [ ] One\n"}), tasks="tasks.md") as desk,
        list_guard.watching(desk.state, desk.workspace),
    ):
        list_guard.keep(desk.state)
        repo.sh("echo '- [ ] Two' >> tasks.md")
    assert b"- [ ] One\n- [ ] Two\n" in repo.read(".donewhen").values()
