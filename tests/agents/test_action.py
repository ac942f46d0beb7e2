"""One action of a command: what is kept of its answer, and when it counts as idle."""

import os
import time

import pytest

from donewhen import Goal
from donewhen.agents import Custom, idle, message
from donewhen.agents.action import Action, run_agent
from donewhen.agents.base import Setting
from donewhen.agents.consult import Allowance, Consultations
from donewhen.agents.handshake import Ending, without_signals
from donewhen.agents.presets.codex import Codex
from donewhen.proof.planning.prompt import prompt
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox, best_kind
from support import unconfined


@pytest.fixture
def act(tmp_path):
    def run(script, sandbox=None, **options):
        (tmp_path / "work").mkdir(exist_ok=True)
        (tmp_path / "prompt.md").write_text("Go.")
        setting = Setting(Place(tmp_path / "work", os.environ, sandbox or Sandbox()), tmp_path / "usage.json", [], None)
        return run_agent(Custom(run=script, **options), Action("id", "agent"), tmp_path / "prompt.md", setting)

    return run


@pytest.mark.parametrize(
    ("said", "headline"),
    [
        ("I fixed add(). Also changed:\n- tests\n- docs\n", "I fixed add()."),
        ("Run this:\n```sh\nmake\n```\n", "Run this:"),
        ("````md\n```\nquoted\n```\n````\nThe fix is above.", "The fix is above."),
        ("## Summary\n\n---\n- **Fixed** v1.2 of calc.py, e.g. Add. Then more.", "Fixed v1.2 of calc.py, e.g. Add."),
        ("**Summary**\nIt takes **kwargs, and 2**8 of src/**/*.py", "It takes **kwargs, and 2**8 of src/**/*.py"),
        ("**Done.** All pass.", "Done."),
        ("```\nonly code\n```", "only code"),
        ("修好了。测试通过。", "修好了。"),
        ("```\n```\n", ""),
    ],
)
def test_the_headline_is_the_first_sentence(said, headline):
    assert message.headline(said) == headline


def test_the_whole_message_is_kept_beside_the_logs(act, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "not-a-real-key")
    action = act(r"printf '\xef\xbb\xbfI used %s. It works.\r\n- docs\r\n' $SOME_KEY")
    assert (action.headline, action.last_line) == ("I used ***.", "- docs")
    assert (tmp_path / "message.md").read_text() == "I used ***. It works.\n- docs\n"


def test_a_huge_message_loses_its_middle(act, tmp_path):
    act("seq 100000")
    kept = (tmp_path / "message.md").read_text()
    assert kept.startswith("1\n2\n") and kept.endswith("100000\n") and "left out" in kept
    assert len(kept) < message.LONGEST + 100


@pytest.mark.parametrize(
    ("said", "no_test", "disputes"),
    [
        ("Done.\n**NO TEST:** only prose\r\n\n", "only prose", ()),
        ("NO TEST:", "no reason given", ()),
        ("NO TEST: prose\nOn second thought, I added one.", None, ()),
        ("DISPUTE: old: x\nBut:\nDISPUTE: a.py::T::t: no\n\n- DISPUTE: b: nor", None, ("a.py::T::t: no", "b: nor")),
        ("1. **DISPUTE**: __tests__/a.js: no\nNO TEST: prose\nRECORD", "prose", ("__tests__/a.js: no",)),
        ("DISPUTE: a: no\nDISPUTE: a: no\nDISPUTE:\nBLOCKED: stuck", None, ("a: no",)),
        ("I could say DISPUTE: a: no", None, ()),
    ],
)
def test_signals_count_only_at_the_end(said, no_test, disputes):
    ending = Ending("RECORD")
    ending.hear(said.encode() + b"\n")
    assert (ending.no_test, ending.disputes) == (no_test, disputes)


@pytest.mark.parametrize(
    ("said", "reason"), [("**TESTS FIRST:** red\nDISPUTE: a: no", "red"), ("TESTS FIRST: red\nOr not.", None)]
)
def test_tests_first_counts_only_at_the_end(act, said, reason):
    assert act(f"echo '{said}'").tests_first == reason


def test_the_account_is_the_masked_message_less_its_signals(act, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up-value")
    action = act(r"printf 'Fixed made-up-value.\r\n\r\n  - one\n\nNO TEST: prose\n\nDISPUTE: a: no\n'")
    assert action.account == "Fixed ***.\n\n  - one"


def test_the_account_lacks_the_record():
    assert without_signals("Done.\nTESTS FIRST: red\nRECORD\n", "RECORD") == "Done."


def test_a_long_account_is_cut(act):
    assert act("printf 'é%.0s' {1..3000}").account == "é" * 1999 + "…"


def test_a_consulted_agent_gets_only_the_objective_unmasked(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up-value")
    words = prompt("Rename made-up-value.\n", None, held_out=False, attempt=2, objection="It printed made-up-value.")
    Consultations(Allowance(tokens=1)).ask(Custom(run="cat > got"), unconfined(tmp_path, os.environ), words, tmp_path)
    got = (tmp_path / "got").read_text()
    assert "Rename made-up-value." in got and "It printed ***." in got


def test_a_preset_that_cannot_start_names_the_credentials_that_it_did_not_get(tmp_path):
    (tmp_path / "prompt.md").touch()
    env = {"PATH": str(tmp_path), "HOME": str(tmp_path), "GH_TOKEN": "made-up"}
    setting = Setting(Place(tmp_path, env, Sandbox(credentials=(tmp_path / "keys",))), tmp_path / "usage", [], None)
    action = run_agent(Codex(use="codex"), Action("run", "codex"), tmp_path / "prompt.md", setting)
    assert "The sandbox withheld GH_TOKEN" in action.trouble.cause


def test_signals_reach_the_action_and_are_stored(act):
    action = act("echo 'DISPUTE: t: no'; echo 'NO TEST: prose'")
    assert (action.no_test, action.disputes) == ("prose", ("t: no",))
    assert Action.read(action.dump()) == action


@pytest.mark.skipif(not best_kind(), reason="no sandbox works here")
def test_a_refused_write_is_named_with_the_line_that_allows_it(act, tmp_path):
    action = act(f"touch {tmp_path}/outside; echo Done.", Sandbox(best_kind()).writing(tmp_path / "work"))
    assert f"{tmp_path}/outside" in action.warning and f"write: [{tmp_path}]" in action.warning


def test_a_silent_action_is_ended_as_a_failure(act):
    action = act("sleep 600", idle=0.3)
    assert action.failure == "it was stopped as idle: it printed nothing and changed no file for 0.3s"
    assert action.trouble is None


@pytest.mark.parametrize(("change", "is_idle"), [("deep/er/file", False), (".donewhen/log", True), (None, True)])
def test_only_a_change_of_the_agents_files_puts_off_the_end(tmp_path, monkeypatch, change, is_idle):
    paths = [tmp_path / "deep/er/file", tmp_path / ".donewhen/log"]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    clock, before = idle.IdleClock(600, tmp_path), paths[1].stat().st_ctime
    while change and (tmp_path / change).stat().st_ctime < before + 0.02:
        (tmp_path / change).touch()
    later = time.monotonic() + 601
    monkeypatch.setattr(time, "monotonic", lambda: later)
    monkeypatch.setattr(time, "time", lambda: before + 600.01)
    assert clock.has_run_out() == is_idle


def test_files_are_not_looked_at_before_the_silence_has_lasted(act, monkeypatch):
    monkeypatch.setattr(idle, "_last_change", lambda root: pytest.fail("it walked the folder"))
    assert act("sleep 0.5", idle=600).failure is None


def test_the_default_limits_leave_the_meaning_of_a_goal_alone():
    goal = Goal(objective="x", agents=["codex", {"run": "true"}], requirements=[{"id": "a", "checks": ["true"]}])
    assert [agent.idle for agent in goal.agents] == [600, None]
    assert list(goal.model_dump(exclude_defaults=True)["agents"]) == [{"use": "codex"}, {"run": "true"}]
