"""`run --branch`: a checkout of the goal's own, and the branch that it ends in."""

import pytest

from donewhen.goal.load import load
from donewhen.state.sites import checkout, site_of
from donewhen.system.sandbox import best_kind
from support import FIX, PYTEST, ended

pytestmark = [pytest.mark.served, pytest.mark.slow]

FIXED = "! grep -q -- -1 shop.py"


def branched(project):
    """Returns the checkout's workspace."""
    with project.environment():
        checkout.make(load(project.goal_file))
        return site_of(load(project.goal_file)).file.root


def test_the_branch_holds_uncommitted_work_and_then_the_proved_tree_with_the_ignored_file_that_was_asked_for(shop):
    agent = f"{FIX}; mkdir dist; echo a > dist/report.md; echo b > dist/junk"
    shop.write({".gitignore": "dist/\n"}).goal(f"cd {shop.root} && {FIXED}", {"file": "dist/report.md"}, agent=agent)
    shop.commit().write({"draft": "mine"})
    asked = shop.cli("run", "--branch", code=7)
    assert "run --branch --yes" in asked.stdout and "draft" in asked.stderr
    assert not list(shop.side.parent.glob("home/donewhen/checkouts/*/"))
    assert not shop.sh("git for-each-ref refs/donewhen")
    assert "next: donewhen land" in shop.cli("run", "--branch", "--yes", code=0).stdout
    changed = shop.sh("git log --format= --name-only main..donewhen/g").split()
    assert (changed, shop.sh("git status --short --ignored")) == (["dist/report.md", "shop.py", "draft"], "?? draft\n")
    tip = shop.sh("git rev-parse donewhen/g")
    assert ended(shop.run(), "proved") and shop.sh("git rev-parse donewhen/g") == tip


def test_the_goal_is_amended_from_the_users_folder_and_reset_keeps_unproved_work(shop):
    root = branched(shop.goal("test -e never", agent="echo $N > work", limits={"runs": 1}).commit())
    ended(shop.run(), "exhausted")
    ended(shop.goal("test -e never", agent="echo $N > work", limits={"runs": 2}).run(), "needs-approval")
    assert ended(shop.run(amend=True), "exhausted").iteration == 2
    shop.sh("git checkout -q .; " + shop.cli("reset", "--yes", code=0).stderr.partition("is kept: ")[2].split("\n")[0])
    assert (root.exists(), (shop.root / "work").read_text()) == (False, "2\n")


def test_a_second_goal_in_one_folder_is_warned_and_a_goal_that_ran_in_place_takes_no_branch(shop):
    shop.goal(FIXED, agent='echo a > "$SIDE/began"; sleep 300')
    (shop.side / "other.yaml").write_text(f"{{objective: o, workspace: {shop.root}, requirements: [{{id: r}}]}}")
    with shop.start("run", "--yes"):
        shop.heard("began")
        assert "another goal is running" in shop.cli("run", str(shop.side / "other.yaml")).stderr
    assert "your own folder" in shop.cli("run", "--branch", code=2).stderr


def test_a_goal_is_audited_where_its_work_is_and_lands_only_if_the_merged_tree_passes(shop):
    shop.goal(PYTEST, agent=FIX).cli("run", "--branch", "--yes", code=0)
    assert "the branch donewhen/g" in shop.json("audit", code=0)["reason"]
    assert [(goal["goal"], goal["state"]) for goal in shop.json("list")["goals"]] == [("g", "proved")]
    shop.sh("git switch -q donewhen/g; echo 'label = str' >> shop.py; git commit -qam broken; git switch -q main")
    assert shop.json("audit", code=1) and shop.json("status")["outcome"] == "unproved"
    shop.sh("git branch -f donewhen/g donewhen/g~")

    shop.write({"tests/test_old.py": "import shop\ndef test_old():\n    assert shop.total([1]) == 0\n"})
    shop.sh("git add tests; git commit -qm moved")
    assert "test_old" in shop.cli("land", code=1).stderr and shop.sh("git status --short") == "?? goal.yaml\n"
    shop.sh("git rm -q tests/test_old.py; echo new > NEWS; git add NEWS; git commit -qm moved")
    assert "exists" in shop.cli("init", "Next", "--until", "false", code=2).stderr
    shop.cli("land", "-m", "Mend total()", code=0)
    assert shop.sh("git show --name-only --format=%s; git for-each-ref '**/donewhen/**'") == "Mend total()\n\nshop.py\n"
    assert shop.json("status")["outcome"] == shop.json("audit")["outcome"] == "proved"
    assert [(goal["state"], goal["beats"]) for goal in shop.json("list")["goals"]] == [("landed", 1)]
    shop.cli("init", "Next", "--until", "false", code=0)
    assert "Next" in shop.goal_file.read_text()


@pytest.mark.served
@pytest.mark.skipif(best_kind() != "bubblewrap", reason="needs bubblewrap")
def test_a_check_that_only_the_checkout_fails_stops_the_goal_before_any_agent(repo):
    repo.goal(
        f'touch cache; test "$(pwd | wc -c)" -le {len(str(repo.root)) + 1}', {"file": "out"}, agent="true"
    ).commit()
    assert "passes in your folder" in repo.json("run", "--yes", "--branch", code=70)["reason"]
    assert not repo.calls and repo.sh("git status --short --ignored") == ""
