"""Crashes, signals, rivals, and a machine that lets the run down."""

import json
import resource
import signal
import sqlite3
import subprocess
import sys

import psutil
import pytest

from support import BIN, FIX, PYTEST, WEAKEN, Project, ended, free_port, is_alive, row, until

pytestmark = [pytest.mark.served, pytest.mark.slow]

WROTE = {"file": "out"}
HANG_ONCE = """
    echo '{"tokens": 10}' > "$DONEWHEN_USAGE"
    echo a > out
    [ $N = 1 ] || exit 0
    python -c 'import os; os.setsid(); os.execvpe("sleep", ["sleep", "300"], {})' &
    echo $! > "$SIDE/pid"; wait
"""


@pytest.mark.parametrize(("signum", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_beat_that_is_cut_counts_and_leaves_nothing_running(repo, signum, code):
    with repo.goal(WROTE, agent=HANG_ONCE).start("run", "--yes", "--json") as runner:
        pid = repo.heard("pid")
        ended(repo.run(), "busy")
        runner.send_signal(signum)
        assert runner.wait(60) == code
    until(lambda: not is_alive(pid))
    assert signum == signal.SIGKILL or '"outcome":"interrupted"' in (repo.side / "log").read_text()
    result = ended(repo.run(), "proved")
    assert (result.iteration, result.tokens) == (2, 20)


def test_sigterm_has_its_own_exit_code_in_a_command_that_prints_no_result(repo):
    with repo.start("plan", "Add sub()", "--agent", repo.agent('echo $$ > "$SIDE/pid"; sleep 300')["run"]) as planner:
        pid = repo.heard("pid")
        planner.terminate()
        assert planner.wait(60) == 143
    assert not is_alive(pid)


def test_an_action_that_ended_well_is_not_repeated_after_a_crash_in_its_audit(repo):
    check = 'test -f out; [ -e "$SIDE/pid" ] || { echo $$ > "$SIDE/pid"; sleep 300; }'
    with repo.goal(check, agent="touch out").start("run", "--yes") as runner:
        repo.heard("pid")
        runner.kill()
    assert ended(repo.run(), "proved").iteration == 1


def test_a_killed_agents_edit_to_a_test_stays_the_agents(shop):
    with shop.goal(PYTEST, agent=f'{WEAKEN}; echo up > "$SIDE/up"; sleep 300', limits={"runs": 1}).start(
        "run", "--yes"
    ) as runner:
        shop.heard("up")
        runner.kill()
    assert row(ended(shop.run(), "exhausted"), "protected-files").status == "contradicted"


PRUNE = "git for-each-ref --format='delete %(refname)' refs/donewhen | git update-ref --stdin; git gc -q --prune=now"


def test_a_pruned_baseline_still_protects_and_can_be_put_back(shop):
    follow = 'grep -E "^git " "$DONEWHEN_ENVELOPE" | bash -e'
    shop.goal(PYTEST, agent=f"if [ $N = 1 ]; then {PRUNE}; {WEAKEN}; else {follow}; {FIX}; fi")
    assert ended(shop.run(), "proved").iteration == 2
    shop.sh("git fsck")


@pytest.mark.parametrize(("agent", "said"), [('rm -rf "$PWD"', "work"), ("echo a > out; rm -rf .git", "git")])
def test_a_workspace_or_repository_that_is_deleted_in_mid_beat(repo, agent, said):
    assert said in ended(repo.goal(WROTE, agent=agent, sandbox="off").run(), "error").reason
    assert repo.root.exists() == (said == "git")


def in_own_mounts(project, mount, *args):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("needs unshare, to mount a file system")
    script = f'{mount}; cd "$PWD"; exec donewhen "$@" --json'
    done = subprocess.run(
        ["unshare", "-rm", "bash", "-ec", script, "-", *args],
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 70 and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)["reason"]


def test_a_read_only_workspace(plain):
    plain.goal(WROTE, agent="echo a > out")
    assert "Read-only" in in_own_mounts(plain, 'mount --bind -o ro "$PWD" "$PWD"', "run", "--yes")
    assert not plain.calls


def test_a_disk_that_fills_in_mid_beat_loses_no_beat(repo):
    repo.goal(WROTE, agent="echo a > out; head -c 2000000 /dev/zero > .donewhen/fill || true")
    assert "No space left" in in_own_mounts(
        repo, "mkdir .donewhen; mount -t tmpfs -o size=1m none .donewhen", "run", "--yes"
    )
    assert ended(repo.run(), "proved").iteration == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory")
def test_floods_and_inputs_past_the_limits_fit_under_a_cap_on_memory_and_time(repo):
    bomb = '<!DOCTYPE a [<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    repo.write(
        {"bomb.xml": bomb + ']><testsuite><testcase name="&e12;"/></testsuite>', "a.json": "1", ".gitignore": "big"}
    )
    repo.sh("echo 1 > big; truncate -s 5G big")
    checks = [
        {"command": "head -c 1500000000 /dev/zero; echo; echo end", "expect": "^end$"},
        {"json": "big"},
        {"tests": 'ln -s "$PWD/big" "$DONEWHEN_JUNIT"'},
        {"tests": 'cp bomb.xml "$DONEWHEN_JUNIT"'},
        {"json": "a.json", "jq": "[repeat(1)]", "timeout": 2},
    ]
    repo.goal(requirements=[{"id": f"r{n}", "checks": [check]} for n, check in enumerate(checks)])

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (800 << 20, 800 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    result = repo.json("audit", code=1, preexec_fn=cap)
    assert [found["status"] for found in result["requirements"]] == ["proved", *["missing"] * 4]
    for content in ("#" * 50_000_000, json.dumps({"objective": "x", "requirements": [{"id": "a"}] * 1001})):
        assert "over the limit" in repo.write({"goal.yaml": content}).cli("check", code=2, preexec_fn=cap).stderr


def test_a_server_that_cannot_be_reached_is_named(tmp_path):
    url = f"http://127.0.0.1:{free_port()}/api"
    project = Project(tmp_path, url).goal(WROTE, agent="true")
    assert url in project.json("run", "--yes", code=70)["reason"] and not project.calls


def test_two_first_ever_starts_share_one_embedded_database_and_leave_no_server(tmp_path):
    projects = [Project(tmp_path / name).goal(WROTE, agent="echo a > out") for name in "ab"]
    home = tmp_path / "home"
    env = {"PREFECT_HOME": str(home)}
    runners = [subprocess.Popen([BIN / "donewhen", "run", "--yes"], cwd=p.root, env=p.env | env) for p in projects]
    assert [runner.wait(300) for runner in runners] == [0, 0]
    assert not [
        p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("PREFECT_HOME") == str(home)
    ]
    with sqlite3.connect(home / "prefect.db") as database:
        states = [
            state for (state,) in database.execute("select state_name from task_run where name = 'beat 1 · decide'")
        ]
    assert states == ["Proved", "Proved"]
    assert projects[0].json("status", code=0, env=projects[0].env | env)["iteration"] == 1
