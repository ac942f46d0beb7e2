"""Task lists, end to end. The checks are plain commands, which keeps each task quick."""

import pytest

from support import PYTEST, ended

pytestmark = [pytest.mark.served, pytest.mark.slow]

LIST = "\ufeff* [x] Old\r\n* [ ] One\r\n* [ ] Two\r\n"
SOUND = "! test -e broken"


def statuses(result):
    return [task.status for task in result.tasks]


def test_an_agents_ticks_prove_nothing_and_a_persons_edit_redoes_no_proved_task(repo):
    agent = """echo $DONEWHEN_TASK >> done; case $N in
        2) cp tasks.md "$SIDE/list"; sed -i.bak 's/\\[ \\]/[x]/' tasks.md;; esac"""
    repo.write({"tasks.md": LIST}).goal(SOUND, agent=agent, tasks="tasks.md", limits={"runs": 1}).commit()
    assert statuses(ended(repo.run(), "exhausted")) == ["ticked", "proved", "stopped"]
    assert statuses(ended(repo.run(amend=True), "exhausted")) == ["ticked", "proved", "stopped"]
    assert ended(repo.audit(), "unproved") and len(repo.calls) == 2
    repo.sh('cp "$SIDE/list" tasks.md; printf "* [ ] Three\\r\\n" >> tasks.md')
    ended(repo.run(), "needs-approval")
    assert statuses(ended(repo.run(amend=True, runs=5), "proved")) == ["ticked", "proved", "proved", "proved"]
    assert (repo.root / "done").read_text().split() == ["2", "3", "4"]
    assert (repo.root / "tasks.md").read_bytes() == (LIST + "* [ ] Three\r\n").replace("[ ]", "[x]").encode()


def test_a_stuck_task_is_put_aside_and_comes_back_on_top_of_later_work(repo):
    tasks = [
        {"id": "hard", "objective": "Hard", "checks": ["test -e hard"]},
        {"id": "then", "objective": "Then"},
        {"id": "free", "objective": "Free", "after": [], "checks": ["test -e free"]},
    ]
    agent = """case $N in 1) touch broken; echo half > draft; echo 'BLOCKED: which way?';;
        3) test -e draft && test -e free && mv broken hard;; 4) mv free then;; 5) touch free;; *) touch $DONEWHEN_TASK;; esac"""
    said = repo.goal(SOUND, agent=agent, tasks=tasks).commit().cli("run", "--yes", code=5).stdout
    assert "which way?" in said and "it waits for task hard" in said and "for task hard: donewhen resume" in said
    assert repo.sh("git status --short") == "?? free\n"
    result = ended(repo.run(guidance="This way."), "proved")
    assert [task.beats for task in result.tasks] == [2, 2, 1] and result.iteration == 5
    assert "This way." in repo.envelope(3) and "This way." not in repo.envelope(4)
    assert [beat["task"] for beat in repo.json("log")["beats"]] == ["hard", "free", "hard", "then", "then"]


def test_on_a_branch_each_task_is_a_commit_and_an_ignored_list_is_ticked_when_they_land(shop):
    shop.write({"tasks.md": LIST, ".gitignore": "tasks.md\n__pycache__/\n"})
    agent = """case $N in 1) sed -i.bak 's/\\[:-1\\]//' shop.py; rm shop.py.bak;; *) echo hi > GUIDE; echo 'NO TEST: prose';; esac"""
    shop.goal(PYTEST | {"fail_to_pass": True}, agent=agent, tasks="tasks.md").commit()
    assert "donewhen signoff 3" in shop.cli("run", "--yes", "--branch", code=5).stdout
    shop.cli("land", code=1)
    shop.cli("signoff", "3", code=0)
    ended(shop.run(), "proved")
    assert (shop.root / "tasks.md").read_bytes() == LIST.encode()
    shop.cli("land", code=0)
    assert shop.sh("git log -2 --format=%s --name-only; git status --short").split() == [
        "Two",
        "GUIDE",
        "One",
        "shop.py",
    ]
    assert (shop.root / "tasks.md").read_bytes() == LIST.replace("[ ]", "[x]").encode()
