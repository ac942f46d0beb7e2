"""Each release is installed and leaves goals unfinished. Today's code finishes each, with no new approval."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest

from support import FIX, PYTEST, RECORD, REPOSITORY, WEAKEN, ended, row, started

pytestmark = [pytest.mark.slow, pytest.mark.served, pytest.mark.xdist_group("release")]

HANG = 'echo up > "$SIDE/up"; sleep 300'


def installed(commit, home):
    """Return a release's command. It has a virtual environment of its own, which borrows the dependencies of ours."""
    source = subprocess.run(["git", "archive", "--prefix=source/", commit], cwd=REPOSITORY, capture_output=True)
    if source.returncode:
        pytest.skip(f"this clone lacks the commit {commit}")
    subprocess.run(["tar", "-x"], cwd=home, input=source.stdout, check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", home / "source"], check=True)
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output([home / "bin/python", "-c", "import donewhen; print(donewhen.__file__)"], text=True)
    assert where.startswith(os.fspath(home))
    return os.fspath(home / "bin/donewhen")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return installed("062aa82", tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    return installed("62b4eb5", tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def third_release(tmp_path_factory):
    return installed("25753d3", tmp_path_factory.mktemp("release"))


def killed_in_an_action(project, *argv):
    with started(argv, project.side / "log", cwd=project.root, env=project.env) as runner:
        project.heard("up")
        runner.kill()


def test_in_mid_loop_the_beat_counts_and_the_tests_stay_protected(release, shop):
    shop.goal(PYTEST, agent=f"case $N in 1) {WEAKEN}; {HANG};; 2) git checkout -q tests; {FIX};; esac").commit()
    killed_in_an_action(shop, release, "run", "--yes")
    assert ended(shop.run(approve=False), "proved").iteration == 2
    assert "tests/test_shop.py" in shop.envelope(2).partition("protected-files is contradicted")[2]


def test_a_stop_stays_until_it_is_lifted_and_its_beats_can_be_read(release, shop):
    shop.goal(PYTEST, agent=f"echo $N > notes; [ $N != 3 ] || {{ {FIX}; }}", limits={"stall": 2}).commit()
    shop.sh(f"{release} run --yes || test $? = 4")
    assert ended(shop.run(approve=False), "stalled").iteration == len(shop.calls) == 2
    assert [beat["files"] for beat in shop.json("log", code=0)["beats"]] == [["notes"], ["notes"]]
    assert ended(shop.run(approve=False, guidance="Look at the slice."), "proved").iteration == 3


def test_a_signature_holds(release, shop):
    shop.goal(PYTEST, {"signoff": "Read"}, agent=FIX).commit()
    shop.sh(f"{release} run --yes || test $? = 5; {release} signoff r")
    result = ended(shop.run(approve=False), "proved")
    assert "signed for this tree" in row(result).evidence and result.iteration == 1


@pytest.mark.parametrize(
    ("inbox", "loses_them"), [({"in/1": "one\n", "in/2": "two\n"}, "rm in/1"), ({"in": "one\ntwo\n"}, ": > in")]
)
def test_in_mid_drain_no_item_is_lost(release, repo, inbox, loses_them):
    work = f"find \"$DONEWHEN_SNAPSHOT\" -type f -exec cat {{}} + | sort > out; echo '{RECORD}'"
    repo.goal({"file": "out"}, agent=f"[ $N != 1 ] || {{ {loses_them}; {HANG}; }}; {work}", inbox="in").commit()
    killed_in_an_action(repo.write(inbox), release, "drain", "--yes")
    assert ended(repo.flow("drain_inbox"), "proved").acknowledged == 2
    assert (repo.root / "out").read_text() == "one\ntwo\n"


def test_in_place_an_accepted_change_holds(second_release, shop):
    agent = f"case $N in 1) {WEAKEN}; echo 'BLOCKED: it is 3 now';; *) echo done > notes;; esac"
    shop.goal(PYTEST, {"file": "notes"}, agent=agent).commit()
    shop.sh(f"{second_release} run --yes || test $? = 5; {second_release} accept --path tests --yes")
    assert "accepted by" in ended(shop.run(approve=False), "proved").changes[0].note


def test_on_a_branch_the_work_goes_on_and_lands_without_the_secret(second_release, shop):
    shop.goal(PYTEST, agent=f"case $N in 1) echo half > notes; {HANG};; *) {FIX};; esac").write({".env": "A=secret"})
    killed_in_an_action(shop, second_release, "run", "--yes", "--branch")
    assert ended(shop.run(approve=False), "proved").iteration == 2
    assert shop.sh("git log --format= --name-only main..donewhen/g").split() == ["notes", "shop.py"]
    shop.cli("land", code=0)
    assert shop.sh("git status --short") == "?? .env\n?? goal.yaml\n"


def test_a_list_goes_on_with_a_task_that_was_put_aside_and_one_that_was_unsigned(third_release, shop):
    listed = [
        {"id": n, "title": title, "status": "pending", "dependencies": []}
        for n, title in enumerate(["Fix", "Hard", "Guide"], 1)
    ]
    test = "printf 'import shop\\ndef test_tax():\\n    assert shop.tax == 2\\n' > tests/test_tax.py"
    agent = f"""case $N in 1) {FIX};; 2) {test}; echo 'BLOCKED: how much?';; 3) echo hi > GUIDE; echo 'NO TEST: prose';;
        4) echo 'tax = 2' >> shop.py;; esac"""
    shop.write({"tasks.json": json.dumps({"tasks": listed})}).goal(
        PYTEST | {"fail_to_pass": True}, agent=agent, tasks="tasks.json"
    )
    shop.commit().sh(f"{third_release} run --yes --branch || test $? = 5")
    assert [task["status"] for task in shop.json("status")["tasks"]] == ["proved", "stopped", "unsigned"]
    shop.cli("signoff", "3", code=0)
    assert ended(shop.run(approve=False, guidance="Two."), "proved").iteration == len(shop.calls) == 4
    assert [beat["task"] for beat in shop.json("log")["beats"]] == ["2", "1", "2", "3"]
    shop.cli("land", code=0)
    assert shop.sh("git status --short; grep -o done tasks.json; ls GUIDE tests/test_tax.py").split() == [
        *["done"] * 3,
        "GUIDE",
        "tests/test_tax.py",
    ]


def test_a_tasks_open_dispute_can_be_dismissed_and_its_examiner_is_not_asked_again(third_release, shop):
    unfair = "printf 'import shop\\ndef test_text():\\n    assert shop.total(\"12\") == 3\\n' > tests/test_exam.py"
    examiner = shop.agent(
        f"""if [ -n "$DONEWHEN_DISPUTE" ]; then echo '{{"withdraw": []}}'; else {unfair}; fi""", "examiner"
    )
    shop.write({"tasks.md": "# Plan\n\n## Sums\n\n- [ ] Mend total()\n"})
    shop.goal(
        PYTEST,
        agent=f"{FIX}; [ $N = 1 ] || echo 'DISPUTE: test_text: nobody asked'",
        tasks="tasks.md",
        examiner=examiner,
    )
    shop.commit().sh(f"{third_release} run --yes || test $? = 5")
    calls = shop.calls
    shop.cli("accept", "--test", "test_text", "--yes", code=0)
    assert ended(shop.run(approve=False), "proved").iteration == 2 and shop.calls == calls
    assert "[x] Mend" in (shop.root / "tasks.md").read_text()


@pytest.mark.parametrize("name", ["second_release", "third_release"])
def test_an_attached_session_is_still_gated(request, name, shop):
    shop.goal(PYTEST).commit().sh(f"{request.getfixturevalue(name)} attach --agent claude --yes")
    (shop.side / "event").write_text(json.dumps({"session_id": "one", "hook_event_name": "Stop"}))
    hook = json.loads((shop.root / ".claude/settings.local.json").read_text())["hooks"]["Stop"][0]["hooks"][0][
        "command"
    ]
    upgraded = hook.replace(hook.split()[0], sys.executable)  # an upgrade leaves the new code where the old was
    for command in (hook, upgraded):
        assert '"block"' in shop.sh(f'exec < "$SIDE/event"; {command}')
    assert "proved: every" in shop.sh(f'{FIX}; exec < "$SIDE/event"; {upgraded}')
    assert shop.json("status")["iteration"] == 3
