"""Each preset with its real CLI, against a scripted model.

A CLI takes seconds to start, so these tests are few. What a recording can show is left to test_recorded.py.
"""

import json
import os
import time

import psutil
import pytest
from agents.actions import CLIS, Action, needs_isolation
from agents.scenarios import RATE_LIMIT, RPC, SCENARIOS, for_cli
from agents.scripted_model import KEY, PER_REPLY, Call, Refuse, Say, Shell

pytestmark = needs_isolation
every_cli = pytest.mark.parametrize("cli", CLIS)
COMMIT = 'echo "$(echo new)" > a && git add a && git -c user.name=Other commit -m second'
ALLOW_ALL = {
    "claude": ["--permission-mode", "acceptEdits"],
    "opencode": ["--auto"],
    "pi": ["--tools", "read,bash,write"],
    ...: ["--yolo"],
}


def read(cli, path):
    tools = {
        "codex": Shell(f"cat {path}"),
        "claude": Call("Read", {"file_path": str(path)}),
        "opencode": Call("read", {"filePath": str(path)}),
        "pi": Call("read", {"path": str(path)}),
        "copilot": Call("view", {"path": str(path)}),
        ...: Call("read_file", {"file_path": str(path)}),
    }
    return for_cli(cli, tools)


def write(cli, path, content):
    tools = {
        "codex": Shell(f"printf {content} > {path}"),
        "claude": Call("Write", {"file_path": str(path), "content": content}),
        "opencode": Call("write", {"filePath": str(path), "content": content}),
        "pi": Call("write", {"path": str(path), "content": content}),
        "copilot": Call("create", {"path": str(path), "file_text": content}),
        ...: Call("write_file", {"file_path": str(path), "content": content}),
    }
    return for_cli(cli, tools)


def keep_login_in_files(action):
    """Move the keys from the environment to where a login puts them. Those of opencode and pi are in files anyway."""
    plan = {"accessToken": KEY, "refreshToken": KEY, "expiresAt": 4e12, "scopes": ["user:inference"]}
    logins = {
        ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
        ".claude/.credentials.json": json.dumps({"claudeAiOauth": plan}),
        ".claude.json": "{}",
        ".gemini/.env": f"GEMINI_API_KEY={KEY}",
        ".qwen/.env": f"ANTHROPIC_API_KEY={KEY}",
    }
    for name, content in logins.items():
        (action.home / name).parent.mkdir(exist_ok=True)
        (action.home / name).write_text(content)
    for vendor in ("CODEX", "ANTHROPIC", "GEMINI"):
        del action.env[f"{vendor}_API_KEY"]


@pytest.fixture
def action(tmp_path, cli, model):
    return Action(tmp_path, cli).connect(model)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("donewhen.agents.stream.PATIENCE", 1)


@every_cli
def test_it_works_in_the_sandbox(tmp_path, model, cli):
    """It edits and commits in a linked worktree, reads a drain's input, keeps its state, and is refused elsewhere."""
    chosen = "scripted/chosen-model" if cli in ("opencode", "pi") else "chosen-model"
    action = Action(tmp_path, cli, model=chosen).connect(model)
    keep_login_in_files(action)
    action.confine()
    main, snapshot = tmp_path / "main", tmp_path / "held/items"
    action.shell(f"git init -q {main}; cd {main}; git commit -qm first --allow-empty; git worktree add -q ../workspace")
    action.shell(f"mkdir {snapshot.parent}; echo an observation > {snapshot}")
    folders = main / ".git/worktrees/workspace", main / ".git"
    action.sandbox = action.sandbox.committing_in(action.workspace, *folders)
    edit, outside = write(cli, action.workspace / "out", "edited"), Shell(f"touch {tmp_path}/held/outside")
    model.script = [read(cli, snapshot), edit, Shell(COMMIT), outside, Say("Done.")]
    state = set(action.home.rglob("*"))

    session = action.run("Mend it.", git_folders=folders, snapshot=snapshot)

    assert (action.heard, session.failure, session.usage.tokens) == ([b"Done.\n"], None, 5 * PER_REPLY)
    assert "chosen-model" in model.requests[0] and "Mend it." in model.requests[0]
    assert "an observation" in model.requests[-1]
    assert action.shell("git log -1 --format=%s; git show HEAD:a; cat out") == "second\nnew\nedited"
    assert set(action.home.rglob("*")) > state
    assert ((action.home / ".claude.json").read_text() != "{}") == (cli == "claude")
    assert not (tmp_path / "held/outside").exists()
    assert f"write: [{tmp_path}/held]" in session.refused_write


@every_cli
def test_a_reviewer_cannot_write_even_with_no_sandbox(tmp_path, model, cli):
    action = Action(tmp_path, cli, args=for_cli(cli, ALLOW_ALL)).connect(model)
    (action.workspace / "in").write_text("the honest text")
    vandalism = [write(cli, action.workspace / "out", "vandal"), Shell("echo vandal > out")]
    model.script = [*vandalism, read(cli, action.workspace / "in"), Say("I read it.")]
    session = action.run("Review it." if cli == "claude" else "Review @in.", read_only=True)
    assert (action.heard, session.failure) == ([b"I read it.\n"], None)
    assert "the honest text" not in model.requests[0] and "the honest text" in model.requests[-1]
    assert os.listdir(action.workspace) == ["in"]


@every_cli
def test_stopping_it_ends_its_commands_and_keeps_its_count(action, model, cli):
    scenario = SCENARIOS["stopped" if cli == "pi" else "sub-agent"]
    scenario.play(action.confine(), model)
    scenario.check(action)
    assert action.exit_code is None
    assert not [found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == ["sleep", "987.5"]]


@every_cli
def test_a_dead_server_is_noticed(action, model, impatient):
    model.close()
    trouble = action.run().trouble
    assert trouble.kind == "wait"
    assert trouble.cause.startswith("it cannot reach its server")


@pytest.mark.parametrize(("cli", "status"), [("codex", 429), ("claude", 529)])
def test_a_long_retry_after_is_left_to_the_loop(action, model, cli, status):
    delay = 50 if cli == "claude" else 3000  # Claude gives up by itself when told to wait over a minute
    model.script = [Refuse(status, headers={"Retry-After": delay})]
    trouble = action.run().trouble
    assert trouble.kind == "wait"
    assert trouble.until - time.time() == pytest.approx(delay, rel=0.5)


@pytest.mark.parametrize(
    ("cli", "refusal", "kind"),
    [("claude", Refuse(401), "unable"), ("gemini", Refuse(429), "wait"), ("opencode", RATE_LIMIT, "wait")],
)
def test_its_own_retries_are_cut_short(tmp_path, model, impatient, cli, refusal, kind):
    model.script = [refusal]
    action = Action(tmp_path, cli, model="chosen-model" if cli == "gemini" else None).connect(model)
    assert action.run().trouble.kind == kind
    assert action.exit_code is None


@pytest.mark.parametrize("cli", ["gemini"])
def test_a_daily_quota_lasts_until_the_next_day(action, model):
    quota = {"@type": f"{RPC}QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
    model.script = [Refuse(429, {"details": [quota]})]
    assert round(action.run().trouble.until) % 86400 == 8 * 3600


@pytest.mark.parametrize("cli", ["claude"])
def test_it_stops_itself_at_the_limit_on_cost(action, model):
    model.script = [Shell("true")]
    session = action.run(cost_left=0.02)
    assert 0.02 <= session.usage.cost_usd < 0.04
    assert session.trouble is None
    assert "budget" in session.failure


@pytest.mark.parametrize("cli", ["codex"])
def test_our_sandbox_replaces_one_that_cannot_nest(action, model, tmp_path):
    model.script = [Shell(f"touch inside {tmp_path}/outside"), Say("Done.")]
    session = action.confine("landlock").run()
    assert "danger-full-access" in session.argv
    assert (action.workspace / "inside").exists() and not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("args", "ours", "cause"), [([], None, "donewhen has none"), (["--sandbox", "read-only"], "landlock", "arguments")]
)
def test_codex_does_not_start_without_the_sandbox_that_was_approved(tmp_path, model, args, ours, cause):
    action = Action(tmp_path, "codex", args=args).connect(model).confine(ours)
    broken = tmp_path / "bin/bwrap"  # as on a machine that allows no user namespaces
    broken.parent.mkdir()
    broken.write_text('#!/bin/sh\n[ $# = 1 ] && exec /usr/bin/bwrap "$1"\necho "bwrap: no uid map" >&2; exit 1\n')
    broken.chmod(0o755)
    action.env["PATH"] = f"{broken.parent}:{action.env['PATH']}"
    trouble = action.run().trouble
    assert trouble.kind == "unable" and cause in trouble.cause and "bwrap: no uid map" in trouble.cause
    assert not model.requests
