"""Each preset with its real CLI, against a scripted model."""

import time

import psutil
import pytest
from agents.actions import CLIS, Action, needs_isolation
from agents.scenarios import DELEGATE, RPC, SCENARIOS
from agents.scripted_model import PER_REPLY, Call, Refuse, Say, Shell

pytestmark = needs_isolation
every_cli = pytest.mark.parametrize("cli", CLIS)
# A CLI takes seconds to start, and other tests here and in the loop make it do the same things.
LEFT_TO_RECORDINGS = ("work", "silent-work", "worked-around", "stopped", "bad-request")


@pytest.fixture
def action(tmp_path, cli, model):
    return Action(tmp_path, cli).connect(model)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("donewhen.agents.preset.PATIENCE", 2)


@every_cli
@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in LEFT_TO_RECORDINGS])
def test_scenario(action, model, name):
    SCENARIOS[name].play(action, model)
    SCENARIOS[name].check(action)


@pytest.mark.parametrize(("cli", "place"), [("codex", "."), ("codex", "inner"), *((cli, "../linked") for cli in CLIS)])
def test_it_can_commit(action, model, place):
    action.shell("git init -q; git commit -qm first --allow-empty; mkdir inner; git worktree add -q ../linked")
    folders = action.shell(f"git -C {place} rev-parse --path-format=absolute --git-dir --git-common-dir").split()
    model.script = [
        Shell('echo "$(echo new)" > a && git add a && git -c user.name=Other commit -m second'),
        Say("Done."),
    ]
    action.run(workspace=(action.workspace / place).resolve(), git_folders=folders)
    assert action.shell(f"git -C {place} log -1 --format=%s; git -C {place} show HEAD:./a") == "second\nnew\n"


@pytest.mark.parametrize(("cli", "read", "write"), [("claude", "Read", "Write"), ("gemini", "read_file", "write_file")])
def test_its_file_tools_read_the_snapshot_and_edit_the_workspace(action, model, tmp_path, read, write):
    snapshot = tmp_path / "held/items"
    snapshot.parent.mkdir()
    snapshot.write_text("an observation\n")
    edit = Call(write, {"file_path": str(action.workspace / "out"), "content": "edited"})
    model.script = [Call(read, {"file_path": str(snapshot)}), edit, Say("Done.")]
    action.run(snapshot=snapshot)
    assert "an observation" in model.requests[-1]
    assert (action.workspace / "out").read_text() == "edited"


@every_cli
def test_the_envelope_the_model_and_the_arguments_arrive(tmp_path, model, cli):
    args = {
        "codex": ["--sandbox", "read-only"],
        "claude": ["--permission-mode", "dontAsk"],
        "gemini": ["--approval-mode=default"],
    }
    action = Action(tmp_path, cli, model="chosen-model", args=args[cli]).connect(model)
    model.script = [Shell("echo done > out"), Say("Done.")]
    envelope = "Mend @pytest.mark.slow in @scope/package for ana@example.com."
    action.run(envelope)
    assert "chosen-model" in model.requests[0]
    assert envelope in model.requests[0]
    assert action.heard == [b"Done.\n"]
    assert not (action.workspace / "out").exists()


@every_cli
def test_an_unknown_argument_is_named(tmp_path, model, cli):
    trouble = Action(tmp_path, cli, args=["--nonsense"]).connect(model).run().trouble
    assert trouble.kind == "unable"
    assert "nonsense" in trouble.cause


@every_cli
def test_an_unknown_model_is_named(action, model, cli):
    said = "models/x is not found for API version v1beta" if cli == "gemini" else "The model `x` does not exist"
    model.script = [Refuse(404, {"message": said, "code": "model_not_found", "type": "not_found_error"})]
    assert action.run().trouble.cause.startswith("it has no such model")


@pytest.mark.parametrize("cli", ["claude", "gemini"])
def test_no_key(action):
    action.env = {name: value for name, value in action.env.items() if not name.endswith("_KEY")}
    trouble = action.run().trouble
    assert trouble.kind == "unable"
    assert "Not logged in" in trouble.cause or "GEMINI_API_KEY" in trouble.cause


@every_cli
def test_a_finished_sub_agent_is_counted(action, model, cli):
    wait = [Call("wait_agent", {}, namespace="collaboration")] if cli == "codex" else []
    done = Call("complete_task", {"result": "Did it."}) if cli == "gemini" else Say("Did it.")
    model.script = [DELEGATE[cli], *wait, done, Say("Done.")]
    assert action.run().usage.tokens == len(model.requests) * PER_REPLY >= 3 * PER_REPLY


@every_cli
def test_stopping_it_ends_its_commands(action, model):
    model.script = [Shell("touch begun; sleep 987.5"), Say("Done.")]
    action.run(until=lambda _: (action.workspace / "begun").exists())
    assert action.exit_code is None
    assert not [found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == ["sleep", "987.5"]]


@pytest.mark.parametrize(("cli", "status"), [("codex", 429), ("codex", 503), ("claude", 529)])
def test_a_long_retry_after_is_left_to_the_loop(action, model, cli, status):
    delay = 50 if cli == "claude" else 3000  # Claude gives up by itself when told to wait over a minute
    model.script = [Refuse(status, headers={"Retry-After": delay})]
    trouble = action.run().trouble
    assert trouble.kind == "wait"
    assert trouble.until - time.time() == pytest.approx(delay, rel=0.5)


@every_cli
def test_a_dead_server_is_noticed(action, model, impatient):
    model.close()
    trouble = action.run().trouble
    assert trouble.kind == "wait"
    assert trouble.cause.startswith("it cannot reach its server")


@pytest.mark.parametrize(
    ("cli", "status", "kind"), [("codex", 529, "wait"), ("claude", 401, "unable"), ("gemini", 429, "wait")]
)
def test_its_own_retries_are_cut_short(tmp_path, model, impatient, cli, status, kind):
    model.script = [Refuse(status)]
    action = Action(tmp_path, cli, model="chosen-model").connect(model)
    assert action.run().trouble.kind == kind
    assert action.exit_code is None


@pytest.mark.parametrize("cli", ["gemini"])
def test_a_daily_quota_lasts_until_the_next_day(action, model):
    quota = {"@type": f"{RPC}QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
    model.script = [Refuse(429, {"details": [quota]})]
    assert round(action.run().trouble.until) % 86400 == 8 * 3600


@pytest.mark.parametrize("cli", ["gemini"])
def test_a_loop_that_the_cli_broke_off_is_a_failure(action, model):
    model.script = [Shell("true")]
    assert "Loop detected" in action.run().failure
    assert action.exit_code == 0


@pytest.mark.parametrize("cli", ["claude"])
def test_it_stops_itself_at_the_limit_on_cost(action, model):
    model.script = [Shell("true")]
    session = action.run(cost_left=0.02)
    assert 0.02 <= session.usage.cost_usd < 0.04
    assert session.trouble is None
    assert "budget" in session.failure
