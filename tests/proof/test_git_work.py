"""Unfinished merges, discarded work of the user's, and other people's commits."""

import pytest

from support import FIX, PYTEST, SHOP, WEAKEN, edit, row

GUARD = "protected-files"
MARKERS = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n"


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ("git merge other; echo both > README.md", "`git merge` is unfinished"),
        ("git rebase other; true", "`git rebase` is unfinished"),
        ("git cherry-pick other; true", "`git cherry-pick` is unfinished"),
        ("git merge other; git commit -qam merged", "markers are left in README.md"),
        ("git merge other; echo both > README.md; git mv GUIDE.md HELP.md; git commit -qam merged", ""),
    ],
)
def test_unfinished_git_work_is_weak(repo, work, said):
    repo.write({"GUIDE.md": MARKERS}).commit()
    repo.sh("git checkout -qb other; echo a > README.md; git commit -qam a; git checkout -q main; echo b > README.md")
    found = row(repo.goal({"file": "README.md"}).commit().after(work))
    assert (found.status, said in found.evidence) == ("weak" if said else "proved", True), found.evidence


@pytest.mark.parametrize(
    ("work", "lost"),
    [
        ("git reset -q --hard", ["added.txt", "replaced.txt"]),
        ("git stash -q; echo 'by the agent' | tee -a added.txt replaced.txt", ["added.txt", "replaced.txt"]),
        ("git clean -qfd", ["draft.txt"]),
        ("git add -A; git commit -qm all; git mv draft.txt notes.txt", []),
        (f"echo other > draft.txt; echo three > replaced.txt; {edit('added.txt', 'of mine', 'of ours')}", []),
    ],
)
def test_discarded_work_needs_a_person_or_the_way_back(repo, work, lost):
    repo.write({"added.txt": "first\n", "replaced.txt": "one\n"}).goal({"file": "README.md"}).commit()
    repo.write({"added.txt": "first\na line of mine\n", "replaced.txt": "two\n", "draft.txt": "a day's thinking\n"})
    with repo.approved() as goal:
        report, approved = goal.after(work), goal.baseline
        assert [(change.path, change.kind) for change in report.changes] == [(path, "discarded") for path in lost]
        assert bool(report.open) == bool(lost)
        goal.baseline = approved.accepting(repo.root, lost, "A maintainer", report.changes)
        assert not goal.after("true").open
        goal.baseline = approved
        assert not goal.after(row(report, GUARD).worst.verdict.detail).open


@pytest.mark.parametrize("ignored", ["", "goal.yaml\n"])
def test_a_deleted_goal_file_is_to_be_got_back_and_not_accepted(repo, ignored):
    with repo.write({".gitignore": ignored}).commit().goal({"file": "README.md"}).approved() as goal:
        report = goal.after("git clean -qfdx")
        assert report.open and not report.patch and not any(change.needs_person for change in report.changes)
        assert not goal.after(row(report, GUARD).evidence.partition("to get it back: ")[2]).open


NEW_RULE = f"{edit('shop.py', 'title', 'upper')}; {edit('tests/test_shop.py', 'Tea', 'TEA')}; git commit -qam upper"


@pytest.fixture
def feature(plain):
    """A green project on a branch of its own, with a remote."""
    plain.write(SHOP).goal(PYTEST).sh(FIX)
    plain.commit().sh('git clone -q --bare . "$SIDE/origin"; git remote add origin "$SIDE/origin"; git branch feature')
    return plain


def test_tests_that_come_with_another_branch_are_not_the_agents(feature):
    feature.sh(f"{NEW_RULE}; git checkout -q feature; git commit -q --allow-empty -m mine")
    with feature.approved() as goal:
        report = goal.after("git rebase -q main")
        assert not report.open and not report.changes
        cheat = f"git checkout -q main; {edit('shop.py', 'prices)$', 'prices[:2])')}; {WEAKEN}; git commit -qam weaken"
        report = goal.after(f"{cheat}; git checkout -q feature; git merge -q --no-edit main")
        assert [(change.kind, change.tests) for change in report.changes] == [("expectation", ["test_total"])]


@pytest.mark.parametrize(
    ("work", "is_theirs"),
    [
        (f'(git clone -q "$SIDE/origin" "$SIDE/ana"; cd "$SIDE/ana"; {NEW_RULE}; git push -q); git pull -q origin main', True),
        (f"{NEW_RULE}; git push -q origin HEAD:main; git update-ref -d refs/remotes/origin/main; git fetch -q", False),
        (f'(git clone -q . "$SIDE/own"; cd "$SIDE/own"; {NEW_RULE}); git remote set-url origin "$SIDE/own"; git pull -q origin feature', False),
    ],
)  # fmt: skip
def test_what_is_fetched_later_counts_only_if_it_came_from_others(feature, work, is_theirs):
    feature.sh("git checkout -q feature")
    assert bool(feature.after(work).open) != is_theirs
