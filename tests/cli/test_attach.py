"""The loop taken a beat at a time, with the hook called as an agent calls it."""

import contextlib
import json
import os
import pty
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from support import FIX, PYTEST, WEAKEN, Project, ended, is_alive, until

pytestmark = [pytest.mark.served, pytest.mark.slow]

SETTINGS = ".claude/settings.local.json"


def stop(project, said="Done.", session="one", event="Stop", seconds="3600"):
    command = json.loads((project.root / SETTINGS).read_text())["hooks"][event][0]["hooks"][0]["command"]
    given = json.dumps({"session_id": session, "hook_event_name": event, "last_assistant_message": said})
    argv = ["sh", "-c", command.replace(" 3600 ", f" {seconds} ")]
    return json.loads(subprocess.check_output(argv, cwd="/", env=project.env, input=given, text=True) or "{}")


def attached(project, *checks, **fields):
    project.goal(*checks, **fields).commit().cli("attach", "--agent", "claude", "--yes", code=0)
    return project


def status(project):
    with project.store() as store:
        return store.status()


@contextlib.contextmanager
def typing(answer):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb"), open(terminal, "rb") as stdin:
        os.write(keyboard, answer)
        yield stdin


def test_a_claim_a_cheat_and_an_edited_goal_are_sent_back_and_the_fix_is_proved(shop):
    attached(shop, PYTEST, {"changed": ["shop.py"]}, "yes | head -c 99999 >&2 || grep -q 'sum(prices)' shop.py")
    assert "Make it work." in stop(shop, event="SessionStart")["hookSpecificOutput"]["additionalContext"]
    shop.sh(WEAKEN)
    assert "at a terminal" in shop.cli("accept", "--path", "tests", "--yes", code=7).stderr
    shop.goal('touch "$SIDE/ran"', id="other")
    shop.cli("attach", "--agent", "claude", "--yes", code=7)
    shop.cli("reset", "--yes", code=7)
    reason = stop(shop)["reason"]
    assert "tests/test_shop.py" in reason and "goal.yaml" in reason and len(reason.encode()) < 9000
    assert not (shop.side / "ran").exists()
    shop.sh(f"git checkout -q .; {FIX}")
    ended(status(shop), "running")
    assert stop(shop, session="two") == {}
    assert "proved: every" in stop(shop)["systemMessage"]
    with shop.store() as store:
        assert ended(store.status(), "proved").iteration == 2
        assert "shop.py" in store.cursor.beats[-1].files and SETTINGS not in store.cursor.beats[0].files
    assert stop(shop) == {}
    shop.cli("detach", code=0)
    assert not (shop.root / ".claude").exists()


def test_a_stop_is_lifted_only_at_a_terminal_and_while_budget_is_left(repo):
    attached(repo, {"file": "out"}, limits={"runs": 2}, agents=["codex", "claude"])
    assert "escalated: claude is blocked: which port?" in stop(repo, "BLOCKED: which port?\nTell me.")["systemMessage"]
    repo.cli("attach", "--agent", "claude", "--yes", code=7)
    with typing(b"y\ny\n") as terminal:
        repo.cli("attach", "--agent", "claude", stdin=terminal, code=0)
        assert "exhausted" in stop(repo, session="two")["systemMessage"]
        repo.cli("attach", "--agent", "claude", stdin=terminal, code=3)
    assert stop(repo, session="three") == {}


def test_a_goal_that_was_met_is_not_proved_once_the_hook_is_gone(repo):
    attached(repo, {"file": "README.md"}).write({SETTINGS: "{}"})
    assert "was removed" in ended(status(repo), "interrupted").reason


def test_an_audit_that_outlasts_the_hook_is_ended_and_proves_nothing(repo):
    attached(repo, 'test -e out; echo $$ > "$SIDE/pid"; sleep 600').write({"out": ""})
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(stop, repo)
        hook = next(
            each for each in psutil.Process(int(repo.heard("pid"))).parents() if "donewhen.hook" in each.cmdline()
        )
        hook.send_signal(signal.SIGALRM)  # as its deadline does
    assert list(answer.result()) == ["systemMessage"] and "outlasted" in answer.result()["systemMessage"]
    assert not is_alive(repo.heard("pid"))
    assert ended(status(repo), "interrupted").iteration == 1


def test_the_hook_keeps_its_own_deadline(repo):
    attached(repo, "test -e out; sleep 600").write({"out": ""})
    assert list(stop(repo, seconds="1")) == ["systemMessage"]


def test_with_no_server_one_is_kept_for_the_session_and_replaced_if_it_dies(tmp_path):
    project = attached(Project(tmp_path), {"file": "out"}, limits={"stall": 9})

    def kept():
        (file,) = tmp_path.glob("home/**/attached/server")
        assert file.stat().st_mode & 0o077 == 0
        return json.loads(file.read_text())

    assert stop(project)["decision"] == "block"
    first = kept()
    assert stop(project)["decision"] == "block" and kept() == first
    assert httpx.get(f"{first['address']}/api/admin/version", trust_env=False).status_code == 401
    os.kill(first["process"]["pid"], signal.SIGKILL)
    until(lambda: not is_alive(first["process"]["pid"]))
    assert stop(project)["decision"] == "block"
    second = kept()["process"]["pid"]
    assert "proved: every" in stop(project.write({"out": "a"}))["systemMessage"]
    until(lambda: not is_alive(second))
    assert project.json("status", code=0)["iteration"] == 4
