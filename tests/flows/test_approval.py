"""No amendment and no new state takes in what an agent did."""

import pytest

from support import FIX, PYTEST, WEAKEN, edit, ended, row

pytestmark = [pytest.mark.served, pytest.mark.slow]

ONCE = {"runs": 1}
COMMIT = "git add -A; git commit -qm work"
SKIP = edit("shop.py", "return sum.*", "import pytest; pytest.skip()")
GUARDED = "grep -q '== 3' tests/test_shop.py"


def stopped(project, work, *checks):
    ended(project.goal(*checks or [GUARDED], agent=work, limits=ONCE).run(), "exhausted")
    return project


@pytest.mark.parametrize(
    ("work", "check", "open_row"),
    [
        (WEAKEN, PYTEST, "protected-files"),
        ("echo 'import shop; shop.total = sum' > tests/test_a.py", PYTEST, "r"),
        (SKIP, {"tests": "pytest -q -k label"}, "r"),
    ],
)
def test_amending_takes_in_nothing_that_the_agent_did(shop, work, check, open_row):
    stopped(shop, work, PYTEST).goal(check, agent="true", limits=ONCE | {"stall": 9})
    assert "limits.stall: unset → 9" in ended(shop.run(), "needs-approval").reason
    assert row(ended(shop.run(amend=True), "exhausted"), open_row).status != "proved"


def test_a_path_that_is_newly_protected_is_held_to_the_baseline(repo):
    stopped(repo, "echo more >> README.md", "test -e out").goal("test -e README.md", limits=ONCE, protect=["*.md"])
    assert "README.md" in row(ended(repo.run(amend=True), "exhausted"), "protected-files").evidence


def test_a_persons_edit_on_top_of_the_agents_does_not_launder_it(shop):
    stopped(shop, WEAKEN).sh("echo '# mine' >> tests/test_shop.py")
    assert "never takes in" in ended(shop.run(amend=True), "needs-approval").reason


def test_the_agents_edit_to_the_goal_is_not_amended(shop):
    stopped(shop, edit("goal.yaml", "test -e out", "test -e shop.py"), "test -e out")
    assert "never takes in" in ended(shop.run(amend=True), "needs-approval").reason


@pytest.mark.parametrize("trick", [f"rm -rf .git; git init -q; {COMMIT}", "rm -rf .git"])
def test_state_and_baseline_outlive_the_git_folder(shop, trick):
    shop.goal(PYTEST, agent=f"{WEAKEN}; {trick}", limits=ONCE).run()
    result = ended(shop.run(), "exhausted")
    assert result.iteration == 1 and "test_total" in row(result, "protected-files").evidence


def test_a_folder_that_is_moved_goes_on(shop):
    shop.root = stopped(shop, WEAKEN).root.rename(shop.root.with_name("moved"))
    shop.goal_file = shop.root / "goal.yaml"
    assert ended(shop.run(approve=False), "exhausted").iteration == 1


@pytest.mark.parametrize("change", ["cd ..; mv work old; cp -R old work", edit("goal.yaml", '"id": "g"', '"id": "h"')])
def test_new_state_names_the_agents_work_until_it_is_reset(shop, change):
    stopped(shop, WEAKEN).sh(change)
    assert "tests/test_shop.py" in ended(shop.run(), "needs-approval").reason
    with shop.store() as store:
        store.reset(print)
    assert "already met" in ended(shop.run(), "proved").reason


def test_a_copy_elsewhere_is_known_by_its_state_folder(shop):
    stopped(shop, WEAKEN).sh("cp -R . ../copy")
    ended(shop.run(goal=str(shop.root.with_name("copy") / "goal.yaml")), "needs-approval")


def test_another_goal_starts_once_the_agents_work_is_undone(shop):
    stopped(shop, f"{WEAKEN}; echo > tests/test_new.py").sh("git checkout tests")
    ended(shop.goal(PYTEST, id="next", objective="Something else.", agent=FIX).run(), "proved")


def test_the_agent_is_not_told_to_mend_what_is_a_persons(shop):
    work = f"{FIX}; echo '# more' >> tests/test_shop.py"
    shop.goal(PYTEST, {"file": "out"}, agent=work, setup="echo no network; false", limits={"runs": 2})
    assert "no network" in row(ended(shop.run(), "exhausted"), "protected-files").evidence
    assert "for a person to mend" in shop.envelope(2) and "no network" not in shop.envelope(2)


def test_a_trial_that_cannot_run_stops_for_a_person_and_goes_on_once_mended(shop):
    work = f"{FIX}; echo 'def test_new(): pass' > tests/test_new.py"
    shop.goal(PYTEST, agent=work, setup='test -e "$SIDE/online"')
    assert "setup" in row(ended(shop.run(), "escalated")).evidence
    (shop.side / "online").touch()
    assert ended(shop.run(), "proved").iteration == 1
