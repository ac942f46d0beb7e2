"""`repo` goals, many workers, and a server that goes away."""

import contextlib
import shutil
import signal
import sys
import time

import psutil
import pytest

from donewhen.errors import UsageError
from donewhen.state import processes
from support import BIN, Project, ended, free_port, is_alive, prefect_server, started, until
from team import Team, postgresql

pytestmark = [pytest.mark.served, pytest.mark.slow]

COUNT = 'echo "$(cat n) of {0}"; test "$(cat n)" = {0}'
STEP = "echo $(($(cat n 2> /dev/null || echo 0) + 1)) > n"


def pushed(project):
    """Push the project to a remote that workers accept. Returns the parameters of a run from there."""
    origin = project.side / "origin.git"
    project.commit().sh(f"git init -q --bare -b main '{origin}'; git push -q '{origin}' main")
    project.env["DONEWHEN_ALLOWED_REPOS"] = "https://example.invalid/*, file://*/origin.git"
    return {"goal": "goal.yaml", "repo": origin.as_uri()}


def remote(project, command):
    return project.sh(f'git -C "$SIDE/origin.git" {command}')


def test_another_clone_goes_on_from_the_pushed_beat(repo):
    checks = [COUNT.format(3), {"changed": ["n"], "only": True}, "test -f built", {"file": "old", "fresh": True}]
    repo.write({".gitignore": "built\n", "old": "old"})
    where = pushed(repo.goal(*checks[:3], agent=STEP, limits={"runs": 2}, setup="touch built"))
    ended(repo.run(**where), "exhausted")
    assert ended(repo.run(runs=3, **where), "proved").iteration == 3
    assert remote(repo, "log --format=%s main..donewhen/g").splitlines() == ["g: beat 3", "g: beat 2", "g: beat 1"]

    repo.goal(checks[3], agent="true", limits={"runs": 4}).commit().sh('git push -q "$SIDE/origin.git" main')
    ended(repo.run(**where), "needs-approval")
    assert ended(repo.run(amend=True, **where), "exhausted").requirements[0].status == "weak"
    assert [row.status for row in ended(repo.run(**where), "exhausted").requirements] == ["weak", "proved", "proved"]


def test_a_goal_on_a_worker_is_followed_told_and_stopped_from_a_checkout(repo):
    agent = f"""{STEP}; echo 'I counted.'; echo up > "$SIDE/up"; until [ -e "$SIDE/go" ]; do sleep 0.1; done"""
    where, seen = pushed(repo.goal(COUNT.format(2), agent=agent)), repo.side / "followed"
    repo.sh(f"git remote add origin {where['repo']}")
    code = f"from donewhen.flows import goal_loop; goal_loop(approve=True, return_state=True, **{where})"
    with started([sys.executable, "-c", code], repo.side / "log", env=repo.env) as worker:
        repo.heard("up")
        with started([BIN / "donewhen", "log", "--follow"], seen, cwd=repo.root, env=repo.env) as follower:
            until(lambda: "I counted" in seen.read_text())
            repo.cli("tell", "Count on.", code=0)
            repo.sh("git remote remove origin")
            assert "will stop" in repo.cli("stop", "--repo", where["repo"], code=0).stdout
            (repo.side / "go").touch()
            assert (worker.wait(120), follower.wait(120)) == (0, 0)
    assert "a person asked it to stop" in seen.read_text()
    assert ended(repo.run(**where), "proved").iteration == 2 and "Count on." in repo.envelope(2)


def test_an_ignored_file_that_was_asked_for_is_pushed_whatever_the_remote_is_called(repo):
    agent = "mkdir dist; echo a > dist/report.md; echo b > dist/junk"
    where = pushed(repo.write({".gitignore": "dist/\n"}).goal({"file": "dist/report.md"}, agent=agent))
    repo.env["GIT_CONFIG_GLOBAL"] = str(repo.side / "config")
    repo.sh("git config --global clone.defaultRemoteName upstream")
    ended(repo.run(**where), "proved")
    assert remote(repo, "diff --name-only main donewhen/g").split() == ["dist/report.md"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_the_content_of_an_lfs_file_is_pushed(repo):
    repo.env["GIT_CONFIG_GLOBAL"] = str(repo.side / "config")
    repo.sh("git lfs install --skip-repo; git lfs track '*.bin'")
    where = pushed(repo.goal({"file": "model.bin", "contains": "weights"}, agent="echo weights > model.bin"))
    ended(repo.run(**where), "proved")
    assert "oid sha256" in remote(repo, "show donewhen/g:model.bin")
    assert repo.sh(f'git clone -qb donewhen/g {where["repo"]} "$SIDE/new"; cat "$SIDE/new/model.bin"') == "weights\n"
    assert ended(repo.run(**where), "proved").iteration == 1


def test_a_submodule_is_checked_out_and_work_inside_it_is_never_called_delivered(repo):
    repo.sh('git clone -q . "$SIDE/lib"; git -c protocol.file.allow=always submodule -q add "$SIDE/lib" lib')
    agent = "if [ $N = 1 ]; then echo a | tee lib/more > out; else cp lib/README.md out; fi"
    where = pushed(repo.goal({"file": "out"}, agent=agent))
    assert "submodule lib" in ended(repo.run(**where), "error").reason
    assert not remote(repo, "branch --list donewhen/g")
    ended(repo.run(**where), "proved")
    assert remote(repo, "show donewhen/g:out") == "A project.\n"


@pytest.mark.parametrize(
    "change",
    [{"repo": "file:///elsewhere.git"}, {"repo": "file:///a/../origin.git"}, {"goal": "../goal.yaml"}, {"ref": "-x"}],
)
def test_a_worker_refuses_what_it_was_not_given(repo, change):
    where = pushed(repo.goal('touch "$SIDE/ran"; false'))
    with pytest.raises(UsageError):
        repo.audit(**where | change)
    assert not (repo.side / "ran").exists()


def test_a_frozen_worker_is_replaced_within_the_lease_and_can_neither_write_nor_push(repo, monkeypatch):
    agent = 'if [ $N = 1 ]; then echo stale > n; echo $$ > "$SIDE/pid"; sleep 300; else echo 1 > n; fi'
    where = pushed(repo.goal(COUNT.format(1), agent=agent))
    code = f"from donewhen.flows import goal_loop; print(goal_loop(approve=True, return_state=True, **{where}).name)"
    with started([sys.executable, "-c", code], repo.side / "log", env=repo.env) as frozen:
        pid = repo.heard("pid")
        frozen.send_signal(signal.SIGSTOP)
        ended(repo.run(**where), "busy")
        monkeypatch.setattr(processes, "LEASE", 2)
        result = until(lambda: (result := repo.run(**where)).outcome != "busy" and result, pause=0.5)
        assert ended(result, "proved").iteration == 2 and not is_alive(pid)
        tip = remote(repo, "rev-parse donewhen/g")
        frozen.send_signal(signal.SIGCONT)
        frozen.wait(120)
    assert "Busy" in (repo.side / "log").read_text().splitlines()
    assert remote(repo, "rev-parse donewhen/g") == tip and ended(repo.run(**where), "proved").iteration == 2


@pytest.mark.long
def test_a_server_that_restarts_costs_neither_the_beat_nor_the_cursor(tmp_path):
    port, password = free_port(), {"PREFECT_SERVER_API_AUTH_STRING": "me:made-up"}
    project = Project(tmp_path, f"http://127.0.0.1:{port}/api")
    project.goal(
        {"file": "out"}, agent='echo up > "$SIDE/up"; until [ -e "$SIDE/go" ]; do sleep 0.1; done; echo a > out'
    )
    with contextlib.ExitStack() as stack:
        with prefect_server(tmp_path / "server", port, **password):
            assert "PREFECT_API_AUTH_STRING" in project.json("run", "--yes", code=70)["reason"]
            project.env["PREFECT_API_AUTH_STRING"] = "me:made-up"
            runner = stack.enter_context(project.start("run", "--yes"))
            project.heard("up")
        (project.side / "go").touch()
        with prefect_server(tmp_path / "server", port, **password):
            assert runner.wait(240) == 0, (project.side / "log").read_text()
            status = project.json("status", code=0)
    assert (status["outcome"], status["iteration"], project.calls) == ("proved", 1, ["a"])


@pytest.mark.long
def test_20_goals_at_once_on_two_workers_and_postgresql(tmp_path):
    kinds = [(STEP, 1, "Proved", 1), (STEP, 3, "Proved", 3), (STEP, 9, "Exhausted", 4), ("true", 1, "Stalled", 3)] * 5
    projects = [
        Project(tmp_path / str(n)).goal(COUNT.format(target), agent=agent, limits={"runs": 4})
        for n, (agent, target, _, _) in enumerate(kinds)
    ]
    with postgresql() as database:
        settings = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": database, "PREFECT_SERVER_API_AUTH_STRING": "me:made-up"}
        with prefect_server(tmp_path / "server", **settings) as url:
            team, began = Team(url, tmp_path, "me:made-up").deploy(), time.monotonic()
            runs = [team.start("goal-loop/run", approve=True, **pushed(project)) for project in projects]
            with team.worker("one", limit=10), team.worker("two", limit=10):
                states = [team.settled(run, 900) for run in runs]
    assert list(zip(states, (len(project.calls) for project in projects), strict=True)) == [kind[2:] for kind in kinds]
    assert [int(remote(project, "rev-list --count main..donewhen/g")) for project in projects] == [
        kind[3] for kind in kinds
    ]
    shares = [(tmp_path / name / "worker.log").read_text().count("submitting flow run") for name in ("one", "two")]
    assert min(shares) > 0
    print(f"20 goals in {time.monotonic() - began:.0f} s, taken by the workers as {shares}")


def test_a_list_on_a_worker_has_a_commit_for_each_task_and_a_stopped_one_goes_on_in_another_clone(repo):
    agent = "echo $N >> $DONEWHEN_TASK; [ $N != 1 ] || echo 'BLOCKED: how?'"
    tasks = [{"id": name, "objective": name, "after": []} for name in "ab"]
    where = pushed(repo.goal("test -e README.md", agent=agent, tasks=tasks))
    ended(repo.run(**where), "escalated")
    ended(repo.run(guidance="So.", jobs=2, **where), "proved")
    assert remote(repo, "log --format=%s --name-only main..donewhen/g").split() == ["a", "a", "b", "b"]
    assert remote(repo, "show donewhen/g:a") == "1\n3\n"


@pytest.mark.long
def test_twelve_tasks_on_three_workers_and_postgresql_of_which_one_is_lost(tmp_path):
    agent = """echo $DONEWHEN_TASK > work-$DONEWHEN_TASK; basename "$HOME" >> "$SIDE/workers"
        if [ "$(basename "$HOME")" != "$(cat "$SIDE/first")" ] && mkdir "$SIDE/once"; then basename "$HOME" > "$SIDE/doomed"; sleep 300; fi"""
    tasks = [{"id": f"t{n}", "objective": f"t{n}", "after": [], "checks": [f"test -s work-t{n}"]} for n in range(12)]
    check = 'for f in work-*; do [ ! -e "$f" ] || grep -qx "${f#work-}" "$f"; done; test -e goal.yaml'
    project = Project(tmp_path / "project").goal(check, agent=agent, tasks=tasks)
    with (
        postgresql() as database,
        prefect_server(tmp_path / "server", PREFECT_SERVER_DATABASE_CONNECTION_URL=database) as url,
        contextlib.ExitStack() as stack,
    ):
        team = Team(url, tmp_path).deploy()
        (project.side / "first").write_text("one")
        workers = {"one": stack.enter_context(team.worker("one", limit=1))}
        run = team.start("goal-loop/run", approve=True, jobs=3, **pushed(project))
        project.heard("workers")  # the list's own run takes a task, though the pool has no free slot
        workers |= {name: stack.enter_context(team.worker(name, limit=1)) for name in ("two", "three")}
        doomed = psutil.Process(workers[project.heard("doomed")].pid)
        for process in [doomed, *doomed.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        assert team.settled(run, 550) == "Proved"
    commits = remote(project, "rev-list main..donewhen/g").split()
    assert sorted(remote(project, "log --format=%s main..donewhen/g").split()) == sorted(task["id"] for task in tasks)
    for commit in commits:
        project.sh(
            f'mkdir "$SIDE/{commit}"; git -C "$SIDE/origin.git" archive {commit} | tar x -C "$SIDE/{commit}"; cd "$SIDE/{commit}"; {check}'
        )
    assert set((project.side / "workers").read_text().split()) == {"one", "two", "three"}
