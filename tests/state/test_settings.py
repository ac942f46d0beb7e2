"""A goal's hooks go into an agent's settings and come out again, and the rest stays the user's."""

import json
import subprocess
import sys

import pytest

from donewhen.agents.hooks import HOOKS
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.state.session_files import SessionFiles
from donewhen.state.settings import Settings

MINE = {"model": "é", "hooks": {"Stop": [{"matcher": "", "hooks": [{"type": "command", "command": "echo mine"}]}]}}


def settings_of(project, content=None, agent="claude"):
    project.goal("true").write({} if content is None else {HOOKS[agent].settings: content})
    return Settings(load(project.goal_file), agent, project.side / "it's $HOME")


def call(settings, event, **env):
    command = settings.read()["hooks"]["Stop"][-1]["hooks"][0]["command"]
    return subprocess.run(["sh", "-c", command], input=json.dumps(event), env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    "content", [json.dumps(MINE), "\ufeff" + json.dumps(MINE, indent="\t").replace("\n", "\r\n"), '{"hooks": {}}', "{}"]
)
def test_the_file_gets_its_bytes_back(plain, content):
    settings = settings_of(plain, content)
    settings.path.chmod(0o640)
    settings.add()
    settings.add()
    assert settings.has_hook and settings.path.read_text().count("donewhen.hook") == 2
    assert settings.remove() and not settings.has_hook
    assert settings.path.read_bytes() == content.encode() and settings.path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("agent", HOOKS)
def test_a_file_that_was_not_there_goes(plain, agent):
    settings = settings_of(plain, agent=agent)
    settings.add()
    assert settings.remove() and not settings.path.parent.exists() and not settings.remove()


def test_later_edits_a_link_and_another_goals_hooks_stay(plain):
    settings = settings_of(plain)
    settings.path.parent.mkdir()
    settings.path.symlink_to(plain.side / "dotfile")
    settings.add()
    (plain.root / "other.yaml").write_bytes(plain.goal_file.read_bytes())
    other = Settings(load(plain.root / "other.yaml"), "claude", plain.side / "other")
    other.add()
    settings.path.write_text(json.dumps(settings.read() | {"model": "new"}))
    settings.remove()
    assert settings.path.is_symlink() and settings.read()["model"] == "new" and other.has_hook and not settings.has_hook


@pytest.mark.parametrize(
    "content", ["{", "// mine\n{}", "[]", '{"hooks": []}', '{"hooks": {"Stop": 1}}', '{"a": 1, "a": 2}', b"\xff{}"]
)
def test_what_cannot_be_parsed_is_refused_untouched(plain, content):
    settings = settings_of(plain, content)
    before = plain.read(".")
    with pytest.raises(UsageError, match="left as it is"):
        settings.add()
    assert plain.read(".") == before


def test_an_uninstalled_donewhen_lets_the_agent_stop(plain, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(plain.side / "gone/python"))
    settings = settings_of(plain)
    settings.add()
    done = call(settings, {"session_id": "one"})
    assert done.returncode == 0 and list(json.loads(done.stdout)) == ["systemMessage"] and "not proved" in done.stdout


def test_only_the_first_session_is_told_and_the_hook_stands_aside_without_its_libraries(plain):
    settings, note = settings_of(plain), SessionFiles(plain.side / "it's $HOME")
    settings.add()
    note.folder.mkdir()
    note.contract.write_text("the contract")
    start = {"hook_event_name": "SessionStart", "session_id": "one"}
    assert call(settings, start | {"session_id": "an action"}, DONEWHEN_INSIDE_1="1").stdout == ""
    assert "the contract" in call(settings, start).stdout
    aside = call(settings, {"hook_event_name": "Stop", "session_id": "two"}, PYTHONPROFILEIMPORTTIME="1")
    assert aside.stdout == "" and "donewhen.state.session_files" in aside.stderr and "pydantic" not in aside.stderr
    note.close()
    assert call(settings, start).stdout == ""
