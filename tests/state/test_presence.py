"""Whether a finished task's work is still in the tree."""

import pytest

from donewhen.state import presence
from donewhen.state.loop.cursor import Checklist, TaskRecord
from donewhen.workspace.workspace import look_at

FIRST = (
    "echo 'Refunds take a day.' >> README.md; echo 'def refund(): pass' > refund.py; rm old.txt; printf '\\0' > logo"
)
SECOND = "echo 'Loans last a month.' >> README.md"


@pytest.mark.parametrize(
    ("change", "gone"),
    [
        ("true", []),
        ("echo more >> README.md; echo new > other", []),
        ("sed -i.bak 's/a day/two days/' README.md", []),
        ("git mv refund.py refunds.py", []),
        ("git revert --no-edit HEAD", ["second"]),
        ("git checkout HEAD~2 -- README.md", ["first", "second"]),
        ("git checkout HEAD~2 -- README.md; echo 'Another branch entirely.' >> README.md", ["first", "second"]),
        ("rm refund.py", ["first"]),
        ("rm logo", ["first"]),
        ("git checkout HEAD~2 -- old.txt", ["first"]),
    ],
)
def test_work_that_was_undone_is_gone_and_work_that_was_edited_is_not(repo, change, gone):
    repo.write({"old.txt": "old\n"}).commit()
    records = {}
    for key, script in (("first", FIRST), ("second", SECOND)):
        repo.sh(script)
        records[key] = TaskRecord("proved", commit=repo.commit().sh("git rev-parse HEAD").strip())
    repo.sh(change)
    with look_at(repo.root) as workspace:
        seen = records["second"].commit
        assert presence.gone(workspace, Checklist(records), seen, workspace.survey().whole, None) == gone


def test_work_that_cannot_be_looked_up_counts_as_gone(repo):
    progress = Checklist({"first": TaskRecord("proved", commit="1" * 40)})
    with look_at(repo.root) as workspace:
        assert presence.gone(workspace, progress, "2" * 40, workspace.survey().whole, None) == ["first"]


@pytest.mark.parametrize(("settled", "gone"), [("both\n", []), ("the user's\n", ["first"])])
def test_a_conflict_may_be_settled_in_any_way_but_by_dropping_the_tasks_side(repo, settled, gone):
    users = (
        repo.write({"README.md": "the user's\n"}).commit().sh("git rev-parse HEAD; git reset -q --hard HEAD^").strip()
    )
    work = repo.write({"README.md": "the task's\n"}).commit().sh("git rev-parse HEAD").strip()
    progress = Checklist({"first": TaskRecord("proved", commit=work)}, conflicted={"README.md": users})
    with look_at(repo.write({"README.md": settled}).root) as workspace:
        assert presence.gone(workspace, progress, work, workspace.survey().whole, None) == gone
