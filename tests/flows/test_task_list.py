"""Task lists, end to end. The checks are plain commands, which keeps each task quick."""

import sqlite3

import pytest

from support import PYTEST, ended

pytestmark = [pytest.mark.served, pytest.mark.slow]

LIST = "\ufeff* [x] Old\r\n* [ ] One\r\n* [ ] Two\r\n"
SOUND = "! test -e broken"


def statuses(result):
    return [task.status for task in result.tasks]


def test_an_agents_ticks_prove_nothing_and_a_persons_edit_redoes_no_proved_task(repo):
    agent = """echo $DONEWHEN_TASK >> done; [ $N != 2 ] || { touch broken; sed -i.bak 's/\\[ \\]/[x]/' tasks.md; rm *.bak; }"""
    repo.write({"tasks.md": LIST}).goal(SOUND, agent=agent, tasks="tasks.md", limits={"runs": 1}).commit()
    assert statuses(ended(repo.run(), "exhausted")) == ["ticked", "proved", "stopped"]
    assert ended(repo.audit(), "unproved") and (repo.root / "tasks.md").read_text().count("[x]") == 2
    repo.sh('printf "* [ ] Three\\r\\n" >> tasks.md; rm broken')
    assert "`Three` was added" in ended(repo.run(), "needs-approval").reason
    assert statuses(ended(repo.run(amend=True), "proved")) == ["ticked", "proved", "proved", "proved"]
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
    assert (
        "which way?" in said
        and "it waits for task hard" in said
        and "for task hard: donewhen resume --task hard" in said
    )
    assert repo.sh("git status --short") == "?? free\n"
    result = ended(repo.run(guidance="This way."), "proved")
    assert [task.beats for task in result.tasks] == [2, 2, 1] and result.iteration == 5
    assert "This way." in repo.envelope(3) and "This way." not in repo.envelope(4)
    assert [beat["task"] for beat in repo.json("log")["beats"]] == ["hard", "hard", "then", "then", "free"]
    assert "+half" in repo.cli("diff", "--task", "hard", code=0).stdout


def test_on_a_branch_each_task_is_a_commit_and_an_ignored_list_is_ticked_when_they_land(shop):
    shop.write({"tasks.md": LIST, ".gitignore": "tasks.md\n__pycache__/\n"})
    agent = """case $N in 1) sed -i.bak 's/\\[:-1\\]//' shop.py; rm shop.py.bak;; *) echo hi > GUIDE; echo 'NO TEST: prose';; esac"""
    shop.goal(PYTEST | {"fail_to_pass": True}, agent=agent, tasks="tasks.md").commit()
    assert "donewhen signoff 3" in shop.cli("run", "--yes", "--branch", code=5).stdout
    shop.cli("land", code=1)
    shop.cli("signoff", "3", code=0)
    assert (shop.root / "tasks.md").read_bytes() == LIST.encode()
    shop.cli("land", code=0)
    assert shop.sh("git log -2 --format=%s --name-only; git status --short").split() == [
        "Two",
        "GUIDE",
        "One",
        "shop.py",
    ]
    assert (shop.root / "tasks.md").read_bytes() == LIST.replace("[ ]", "[x]").encode()


def free(*ids, **more):
    return [{"id": id, "objective": id.title(), "after": [], **more} for id in ids]


def test_a_signature_for_one_task_proves_no_other(repo):
    repo.goal(SOUND, {"signoff": "I read it"}, agent="touch $DONEWHEN_TASK", tasks=free("a", "b")).commit()
    assert statuses(ended(repo.run(), "escalated")) == ["stopped", "stopped"]
    assert "--task" in repo.cli("signoff", "r", code=2).stderr
    repo.cli("signoff", "r", "--task", "a", code=0)
    assert statuses(ended(repo.run(), "escalated")) == ["proved", "stopped"] and len(repo.calls) == 2


def test_a_change_of_a_task_that_is_put_aside_can_be_accepted(repo):
    agent = "touch $DONEWHEN_TASK; [ $N != 1 ] || { echo new > rules; echo 'BLOCKED: the rules must change'; }"
    repo.write({"rules": "old\n"}).goal(SOUND, agent=agent, tasks=free("a", "b"), protect=["rules"]).commit()
    assert statuses(ended(repo.run(), "escalated")) == ["stopped", "proved"]
    assert "+new" in repo.cli("accept", "--path", "rules", "--yes", code=0).stderr
    assert ended(repo.run(), "proved").iteration == 2 and (repo.root / "rules").read_text() == "new\n"


MEET = """touch "$SIDE/up-$DONEWHEN_TASK"; until [ $(ls "$SIDE" | grep -c '^up-') -ge 2 ]; do sleep 0.1; done"""


def test_tasks_side_by_side_join_in_a_line_and_a_conflict_goes_back_to_its_agent(repo):
    agent = f"{MEET}; pwd > where-$DONEWHEN_TASK; if grep -q '<<<' NAMES; then printf 'a\\nb\\n' > NAMES; else echo $DONEWHEN_TASK > NAMES; fi"
    repo.write({"NAMES": ""}).goal(SOUND, agent=agent, tasks=free("a", "b")).commit()
    repo.cli("run", "--yes", "--branch", "--jobs", "2", code=0)
    assert len(repo.calls) == 3 and "conflict in NAMES" in repo.envelope(3)
    repo.cli("land", code=0)
    assert repo.sh("git log --format=%p | wc -w; cat NAMES where-*").split() == ["3", "a", "b", *[str(repo.root)] * 2]
    assert not list((repo.side.parent / "home/donewhen/checkouts").glob("*/"))


def test_a_lists_agent_settles_a_conflict_at_landing_and_its_commits_stay(repo):
    agent = "if grep -q '<<<' NOTE; then echo both > NOTE; else echo $DONEWHEN_TASK | tee NOTE > $DONEWHEN_TASK; fi"
    repo.write({"NOTE": "old\n", "tasks.md": "- [ ] One\n"}).goal(
        SOUND, agent=agent.replace("both", "1 and mine"), tasks="tasks.md"
    )
    repo.commit().cli("run", "--yes", "--branch", code=0)
    repo.write({"NOTE": "mine\n"}).commit()
    assert "donewhen resume" in repo.cli("land", code=1).stderr
    ended(repo.run(resume=True), "proved")
    repo.cli("land", code=0)
    assert repo.sh("cat NOTE tasks.md; git status --short") == "1 and mine\n- [x] One\n"
    assert "One" in repo.sh("git log --format=%s").splitlines()


def test_with_no_server_landing_frees_the_room_of_its_own_tasks_runs(repo):
    del repo.env["PREFECT_API_URL"]
    database = repo.side.parent / "home/prefect.db"
    for id in "gh":
        repo.goal(SOUND, agent="touch $DONEWHEN_TASK", tasks=free(f"{id}1", f"{id}2"), id=id).commit()
        repo.cli("run", "--yes", "--branch", code=0)
    repo.cli("land", code=0)
    rows = sqlite3.connect(database).execute
    assert sorted(name for (name,) in rows("select name from flow_run")) == ["g", "h", "task g1 · G1", "task g2 · G2"]
    assert not rows("select 1 from artifact where key like '%task-h%' union select 1 from events").fetchall()
    assert rows("pragma freelist_count").fetchone() == (0,)
