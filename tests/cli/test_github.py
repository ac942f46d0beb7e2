"""The gate on GitHub: what `audit` prints there, and the steps of action.yml."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml

from donewhen.cli import github_event
from donewhen.report import github
from donewhen.result import Change, RequirementResult, Result
from support import BIN, FIX, PYTEST, REPOSITORY, WEAKEN

STEPS = {step.get("id"): step for step in yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"]}
LABEL = {"name": "tests-accepted"}
OTHER = {"name": "docs"}


def commands(output):
    """The lines that GitHub's runner would take as commands."""
    return [line for line in output.splitlines() if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.parametrize("line", ["::error::a", " \xa0::::error::a", "a\r::error::a", "a ###[error]b"])
def test_text_is_no_command_and_json_keeps_its_meaning(line):
    assert commands(line) and not commands(github.inert(line))
    assert json.loads(github.inert(json.dumps({"said": line}))) == {"said": line}


def test_annotations_stand_at_the_files_that_findings_name(tmp_path):
    (tmp_path / "a.py").touch()
    row = RequirementResult(
        id="lint", status="weak", required=True, owner="", evidence="./a.py:3: 5% of gone.py", next_action="Mend it."
    )
    changes = [
        Change(path="t,1.py", kind="removed", tests=["test_a"], note="x\n::stop-commands::x", needs_person=True),
        Change(path="new.py", kind="added"),
    ]
    result = Result(goal="g", outcome="unproved", reason="", requirements=[row], changes=changes)
    assert list(github.annotations(result, tmp_path, "app/")) == [
        "::error file=app/t%2C1.py,title=removed%3A needs a maintainer::test_a; x%0A: :stop-commands::x",
        "::error file=app/a.py,line=3,title=lint is weak::./a.py:3: 5%25 of gone.py%0AMend it.",
    ]


def test_only_annotations_are_commands_and_json_stays_one_object(shop):
    shop.goal("echo '##[error]mine'; false").commit().sh("echo '::warning::mine' >> tests/test_shop.py")
    shop.env["GITHUB_ACTIONS"] = "true"
    done = shop.cli("audit", "--base", "main", "--json", code=1)
    assert "##[error]mine" in json.loads(done.stdout)["requirements"][0]["evidence"]
    assert not commands(done.stdout)
    assert commands(done.stderr) and all(re.match("::(error|notice) (file|title)=", c) for c in commands(done.stderr))


def test_a_failing_test_is_annotated_at_its_file_unless_it_may_fail(shop):
    shop.write({"tests/test_red.py": "def test_known():\n    assert False\n"})
    shop.goal(PYTEST | {"may_fail": "test_known"})
    with shop.approved() as goal:
        [command] = github.failed_tests(goal.first, "app/")
    assert command.startswith("::error file=app/tests/test_shop.py,title=") and "test_total::assert 3 == 7" in command


def test_a_goal_for_one_objective_says_how_to_gate_without_it(shop):
    shop.sh(FIX)
    shop.cli("init", "Add refunds", "--agent", "true", code=0)
    shop.commit().write({"README.md": "A shop.\n"})
    assert "written for one objective" in shop.cli("audit", "--base", "main", code=1).stdout
    shop.cli("audit", "--base", "main", "--without-goal", code=0)


def test_the_audit_step_deepens_a_checkout_annotates_and_accepts(shop):
    shop.goal(PYTEST).commit().sh(f"git checkout -qb pr; {WEAKEN}; git commit -qam weaken")
    shop.sh('git clone -q --depth 1 "file://$PWD" "$SIDE/checkout"')
    (shop.side / "donewhen").symlink_to(BIN.parent)
    summary = shop.side / "summary"
    env = shop.env | {"GITHUB_ACTIONS": "true", "GITHUB_SHA": shop.sh("git rev-parse HEAD").strip(), "GOAL": ""}
    env |= {"RUNNER_TEMP": str(shop.side), "GITHUB_STEP_SUMMARY": str(summary), "BASE": "origin/main"}

    def step(accepted):
        argv = ["bash", "-eo", "pipefail", "-c", STEPS["audit"]["run"]]
        given = env | {"ACCEPTED": accepted}
        return subprocess.run(argv, cwd=shop.side / "checkout", env=given, capture_output=True, text=True)

    refused = step("false")
    assert refused.returncode == 1 and "\n::error file=tests/test_shop.py," in refused.stdout, refused.stderr
    assert summary.read_text().startswith("# g: not proved")
    assert step("true").returncode == 0 and "# g: proved" in summary.read_text()


def pull(sha="read", labels=(LABEL, OTHER)):
    return {
        "number": 7,
        "labels": labels,
        "base": {"ref": "main"},
        "head": {"sha": sha, "ref": "fix", "repo": {"id": 1}},
    }


def run(minute, sha, repository=1):
    return {"created_at": f"2025-01-01T10:0{minute}:00Z", "head_sha": sha, "head_repository": {"id": repository}}


class Api(BaseHTTPRequestHandler):
    """The commit `read` was labelled in minute 3. `later` was pushed after that."""

    def do_GET(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        runs = [run(4, "later"), run(2, "of another fork", repository=2), run(1, "read"), run(0, "first")]
        events = [{"event": "labeled", "label": LABEL, "created_at": "2025-01-01T10:03:00Z"}]
        answers = {
            "/repos/a/b/pulls/7": pull(),
            "/repos/a/b/pulls/8": pull("later") | {"number": 7},
            "/repos/a/b/issues/7/events": events if "page" in query else [{"event": "assigned"}],
            "/repos/a/b/actions/runs": {
                "workflow_runs": [r for r in runs if r["created_at"] < query.get("created", "")[1:]]
            },
        }
        self.send_response(200 if self.headers["Authorization"] == "Bearer good" else 403)
        if address.path.endswith("events") and "page" not in query:
            self.send_header("Link", f'<http://{self.headers["Host"]}{address.path}?page=2>; rel="next"')
        self.end_headers()
        self.wfile.write(json.dumps(answers[address.path]).encode())


@pytest.fixture
def outputs_for(tmp_path, monkeypatch):
    """Runs the step that reads the event. Returns its outputs, or None if it fails."""

    def step(name, event, token="good"):
        (tmp_path / "event").write_text(json.dumps(event))
        env = {"EVENT_NAME": name, "EVENT_PATH": tmp_path / "event", "OUTPUT": tmp_path / "output", "TOKEN": token}
        env |= {"API_URL": f"http://127.0.0.1:{server.server_port}", "REPOSITORY": "a/b"}
        for key, value in env.items():
            monkeypatch.setenv(f"GITHUB_{key}", str(value))
        monkeypatch.setenv("DONEWHEN_ACCEPT_LABEL", LABEL["name"])
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return None if github_event.main() else (tmp_path / "output").read_text().split()

    with HTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield step
        server.shutdown()


@pytest.mark.parametrize(
    ("action", "label", "request_", "accepted"),
    [
        ("opened", None, pull(labels=[]), "false"),
        ("labeled", LABEL, pull(), "true"),
        ("labeled", OTHER, pull(), "true"),
        ("reopened", None, pull(), "true"),
        ("synchronize", None, pull("later"), "false"),
        ("labeled", OTHER, pull("later"), "false"),
        ("unlabeled", LABEL, pull(labels=[OTHER]), "false"),
    ],
)
def test_the_label_accepts_the_commit_that_got_it(outputs_for, action, label, request_, accepted):
    event = {"action": action, "label": label, "pull_request": request_}
    assert outputs_for("pull_request", event) == ["base=origin/main", f"accepted={accepted}"]


@pytest.mark.parametrize(("number", "accepted"), [(7, "true"), (8, "false")])
def test_a_merge_queue_goes_by_its_pull_requests_label(outputs_for, number, accepted):
    group = {"base_sha": "abc", "head_ref": f"refs/heads/gh-readonly-queue/main/pr-{number}-abc"}
    event = {"action": "checks_requested", "merge_group": group}
    assert outputs_for("merge_group", event) == ["base=abc", f"accepted={accepted}"]


def test_a_label_that_cannot_be_checked_accepts_nothing(outputs_for, capsys):
    assert "accepted=false" in outputs_for("pull_request", {"action": "reopened", "pull_request": pull()}, token="bad")
    assert "`actions: read`" in capsys.readouterr().out


def test_an_event_that_checks_out_no_change_is_refused(outputs_for):
    assert outputs_for("pull_request_target", {"action": "opened", "pull_request": pull()}) is None
