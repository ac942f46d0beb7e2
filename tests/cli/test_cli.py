"""The command, as a person or a script meets it."""

import os
import pty
import subprocess
import sys

import httpx
import pytest

from support import BIN, SHOP, Patient, Project, is_alive, until

pytestmark = pytest.mark.served

KEYS = [
    "format",
    "goal",
    "outcome",
    "reason",
    "basis",
    "iteration",
    "completed_steps",
    "tokens",
    "cost_usd",
    "tree",
    "requirements",
    "changes",
    "sandbox",
]


@pytest.mark.slow
def test_a_goals_life_in_exit_codes_and_json(repo):
    repo.goal({"file": "out"}, agent="[ $N = 1 ] || echo a > out", limits={"runs": 1})
    assert repo.json("run", code=7)["outcome"] == "needs-approval"
    assert repo.json("status", code=0)["outcome"] == "new"
    assert "next: donewhen resume --runs 2" in repo.cli("run", "--yes", code=3).stdout
    assert repo.json("audit", code=1)["outcome"] == "unproved"
    result = repo.json("resume", "--runs", "2", "--tokens", "1.5M", code=0)
    assert list(result) == KEYS and "1,500,000 tokens" in repo.envelope(2)
    assert list(result["requirements"][0]) == ["id", "status", "required", "owner", "evidence", "next_action"]
    repo.cli("reset", code=7)
    repo.cli("reset", "--yes", code=0)
    assert repo.json("status", code=0)["outcome"] == "new"
    assert (repo.root / "out").exists() and not repo.sh("git for-each-ref refs/donewhen")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["run", "absent.yaml", "--json"], "absent.yaml"),
        (["run", "--force"], "--force"),
        (["resume", "--runs", "0"], "above 0"),
        (["signoff", "r"], "has none"),
        (["init", "again"], "never overwritten"),
        (["audit", "--base", "nowhere", "--json"], "names no commit"),
        (["serve", "--audit-cron", "often"], "cron"),
    ],
)
def test_bad_usage_exits_2_with_nothing_on_stdout(repo, args, said):
    done = repo.goal({"file": "out"}).cli(*args, code=2)
    assert said in done.stderr and not done.stdout


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"\n", 7)])
def test_at_a_terminal_the_contract_is_shown_and_a_yes_approves(repo, answer, code):
    repo.goal(
        {"file": "out"},
        agent=r"printf '\033]0;title\007[/bold]\n'; sleep 1; echo a > out",
        objective="[red]Write[/] it",
    )
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [BIN / "donewhen", "run"],
        cwd=repo.root,
        env=repo.env | {"TERM": "xterm"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        os.write(ours, answer)
        screen = b""
        try:
            while chunk := os.read(ours, 4096):
                screen += chunk
        except OSError:  # how Linux says that the other end has closed
            os.close(ours)
    assert process.returncode == code and len(repo.calls) == (code == 0)
    assert b"[red]Write[/] it" in screen and b"]0;title" not in screen
    assert (b"beat 1 of 20" in screen) == (code == 0)


def test_check_shows_the_contract_without_prefect_and_runs_nothing(tmp_path):
    project = Project(tmp_path).write(SHOP).goal('touch "$SIDE/ran"; pytest', agents=["codex"], limits={"cost": 1})
    done = subprocess.run(
        [sys.executable, "-X", "importtime", BIN / "donewhen", "check"],
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and " prefect" not in done.stderr and not (project.side / "ran").exists()
    for said in ("tests/test_shop.py", "Write tests: instead", "codex does not report cost"):
        assert said in done.stdout


def test_version_and_completion(tmp_path):
    project = Project(tmp_path)
    assert project.cli("--version", code=0).stdout.startswith("donewhen 0.")
    project.cli(
        "--install-completion",
        "--shell",
        "bash",
        code=0,
        env=project.env | {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)},
    )
    assert "signoff" in next(path for path in tmp_path.rglob("donewhen*") if path.is_file()).read_text()


def test_sigterm_ends_serve_and_the_run_that_it_started(repo, server):
    repo.goal({"file": "out"}, agent='echo $$ > "$SIDE/pid"; exec sleep 600').commit()
    repo.env |= {"PREFECT_API_URL": server, "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    with repo.start("serve") as serving, httpx.Client(base_url=server, transport=Patient(), timeout=60) as api:
        deployment = until(lambda: api.get("/deployments/name/goal-loop/run").json().get("id"), pause=0.5)
        run = api.post(f"/deployments/{deployment}/create_flow_run", json={"parameters": {"approve": True}}).json()
        agent = repo.heard("pid")
        serving.terminate()
        assert serving.wait(120) == 143
        until(lambda: not is_alive(agent))
        assert api.get(f"/flow_runs/{run['id']}").json()["state_type"] == "CANCELLED"
