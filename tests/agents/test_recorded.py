"""The presets on streams that the real CLIs printed. No CLI is needed."""

import json
import time

import pytest
from agents.actions import CLIS, Action, recording
from agents.scenarios import CASES, RESET, SCENARIOS
from agents.scripted_model import PER_REPLY

from donewhen.agents import PRESETS, refusals
from donewhen.agents.events import Event

every_cli = pytest.mark.parametrize("cli", CLIS)


@pytest.fixture
def action(tmp_path, cli):
    return Action(tmp_path, cli)


@pytest.fixture(autouse=True)
def recorded_time_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def stdout(cli, name):
    return [event for source, event in recording(cli, name) if source == "stdout"]


def feed(session, *events):
    session.read(b"".join(json.dumps(event).encode() + b"\n" for event in events))


@pytest.mark.parametrize(("cli", "name"), CASES)
def test_scenario(tmp_path, cli, name):
    action = Action(tmp_path, cli, args=SCENARIOS[name].args)
    action.replay(name)
    SCENARIOS[name].check(action)


@every_cli
def test_the_command_is_shown_while_it_runs(action):
    action.replay("work")
    assert any("echo done > out" in activity for activity in action.activities)


@every_cli
def test_a_limit_stops_it_only_before_its_result(action, cli):
    session, (*working, result) = action.start(), stdout(cli, "work")
    feed(session, *working)
    assert session.interruptible
    feed(session, result)
    assert not session.interruptible


@every_cli
def test_a_stream_without_a_result_is_a_failure(action, cli):
    session = action.start()
    feed(session, *stdout(cli, "work")[:-1])
    session.finish(0, "")
    assert session.failure == "it ended without giving a result"


@every_cli
def test_a_crash_is_not_diagnosed_from_stderr(action, cli):
    session = action.start()
    feed(session, *stdout(cli, "decoy")[:-1])
    session.finish(1, "Error executing tool: 429 usage limit, API key not valid")
    assert session.trouble is None
    assert session.failure.startswith("exit 1")


@every_cli
def test_a_missing_program_is_named(action, cli):
    session = action.start()
    session.finish(127, f"{cli}: command not found\n")
    assert session.trouble.kind == "unable"
    assert f"{cli}: command not found" in session.trouble.cause


@pytest.mark.parametrize("cli", ["codex", "gemini", "qwen"])
def test_without_transcripts_it_warns_and_counts_at_the_end(action):
    session = action.replay("work", transcripts=False)
    assert "only checked between beats" in session.warning
    assert session.usage.tokens == 2 * PER_REPLY


@pytest.mark.parametrize("cli", ["copilot"])
def test_without_transcripts_or_a_total_it_says_that_nothing_was_counted(action):
    session = action.replay("work", transcripts=False)
    assert "does not count towards the limit" in session.warning
    assert session.usage.tokens is None


@pytest.mark.parametrize("cli", ["codex", "gemini"])
def test_a_transcript_is_counted_as_it_grows_and_other_conversations_are_not(action, cli):
    entries = recording(cli, "work")
    name, record = next(entry for entry in entries if entry[0] not in ("stdout", "exit"))
    line, path = json.dumps(record) + "\n", action.home / name
    path.parent.mkdir(parents=True)
    path.write_text(line[:40])
    path.with_name(path.name.replace("0000000", "9999999")).write_text(line.replace("-", "9"))
    session = action.start()
    feed(session, entries[0][1])
    session.poll()
    assert session.usage.tokens is None
    path.write_text(line * 2)
    session.poll()
    assert session.usage.tokens == PER_REPLY


def mutations(value):
    """The value, with each of its parts in turn replaced by things of other types."""
    yield from (None, True, -1, float("inf"), 10**400, "\ud800\0", [], [[]], {})
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: odd} for odd in mutations(item))
    elif isinstance(value, list) and value:
        yield from ([odd] for odd in mutations(value[0]))


@pytest.mark.parametrize(
    ("cli", "name"), [case for case in CASES if case[1] in ("denied", "usage-limit", "rate-limit")]
)
def test_odd_fields_never_raise(action, cli, name):
    first, events = stdout(cli, "work")[0], stdout(cli, name)
    for odd in (odd for event in events for odd in mutations(event)):
        session = action.start()
        feed(session, odd, first)
        session.finish(1, "")
        assert session.failure or session.trouble
        assert 0 <= (session.usage.tokens or 0) < 10**16


@every_cli
def test_lines_that_are_not_events_are_passed_over(action, cli):
    session = action.start()
    for event in stdout(cli, "work"):
        feed(session, event, {"type": "new.event"})
        session.read(b"plain text\n\xff\xfe\n\n" + b"[" * 100_000 + b'\n{"type": "resu\n')
    session.finish(0, "")
    assert (session.failure, session.trouble, action.heard) == (None, None, [b"Wrote it.\nBLOCKED: no more\n"])


@pytest.mark.parametrize("cli", ["codex"])
@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("exceeded retry limit, last status: 429 Too Many Requests", "wait"),
        ("unexpected status 529 <unknown status code>: busy", "wait"),
        ("We’re currently experiencing high demand, which may cause temporary errors.", "wait"),
        ("stream disconnected before completion: connection reset", "wait"),
        ("You’ve hit your usage limit. Try again at Feb 31st, 2033 3:33 AM.", "wait"),
        ("Your workspace is out of credits. Add credits to continue.", "unable"),
        ("Your access token could not be refreshed. Please log out and sign in again.", "unable"),
        ('{"error": {"code": "billing_hard_limit_reached"}}', "unable"),
        (json.dumps({"error": {"message": 'bad input: {"code": "insufficient_quota"} Quota exceeded'}}), None),
        ("Codex ran out of room in the model's context window.", None),
    ],
)
def test_codex_wordings(action, said, kind):
    session = action.start()
    feed(session, {"type": "turn.failed", "error": {"message": said}})
    session.finish(1, "")
    assert (session.trouble and session.trouble.kind) == kind
    assert bool(session.failure) == (kind is None)


@pytest.mark.parametrize("cli", ["codex"])
def test_codex_waits_out_the_whole_minute_that_it_names(action):
    assert action.replay("usage-limit").trouble.until == RESET
    session = action.start()
    feed(session, {"type": "turn.failed", "error": {"message": "You’ve hit your usage limit. Try again at 12:05 AM."}})
    session.finish(1, "")
    assert session.trouble.until % 86400 == 6 * 60


@pytest.mark.parametrize("cli", ["codex"])
def test_codex_is_not_stopped_by_an_old_log_that_it_quotes(action):
    session = action.start()
    entry = ' TRACE codex_otel.trace_safe: event.name="codex.retry" retry.attempt=1 retry.delay_ms=2999999\n'
    session.read_stderr(f"2020-01-01T00:00:00.000000Z{entry}".encode())
    assert session.trouble is None
    session.read_stderr(time.strftime(f"%Y-%m-%dT%H:%M:%S.000000Z{entry}").encode())
    assert session.trouble.until == pytest.approx(time.time() + 3000, abs=600)


@pytest.mark.parametrize("cli", ["codex"])
def test_codex_names_a_refused_write_that_is_only_in_its_transcript(action, tmp_path):
    def refused(turn, name):
        output = f"touch: cannot touch '{tmp_path}/{name}/file': Read-only file system"
        payload = {"output": output, "internal_chat_message_metadata_passthrough": {"turn_id": turn}}
        session.take_record(Event({"type": "response_item", "payload": payload}))

    session = action.confine().start()
    feed(session, {"type": "thread.started", "thread_id": "ours"})
    session.take_record(Event({"type": "token_usage_record", "payload": {"session_id": "ours", "turn_id": "1"}}))
    refused("2", "theirs")
    refused("1", "held")
    assert f"write: [{tmp_path}/held]" in session.refused_write


@pytest.mark.parametrize("cli", ["claude"])
def test_work_done_buys_more_time_for_retries(action, cli):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 529, "retry_delay_ms": 30_000}
    fresh, working = action.start(), action.start()
    feed(fresh, retry)
    feed(working, *stdout(cli, "work")[:-1], retry)
    assert fresh.trouble.kind == "wait"
    assert working.trouble is None
    assert working.activity.startswith("retrying: its server is overloaded")


@pytest.mark.parametrize("cli", ["gemini"])
def test_a_timeout_spent_on_retries_spends_no_run(action):
    session = action.start()
    session.read_stderr(b"Attempt 1 failed with status 503. Retrying with backoff...\n")
    assert session.trouble is None
    session.finish(None, "")
    assert session.trouble.kind == "wait"


@pytest.mark.parametrize("cli", ["gemini"])
def test_a_loop_that_the_cli_broke_off_is_a_failure(action, cli):
    session, (*working, result) = action.start(), stdout(cli, "work")
    feed(session, *working, {"type": "error", "message": "Loop detected, stopping execution"}, result)
    session.finish(0, "")
    assert "Loop detected" in session.failure


@pytest.mark.parametrize("cli", ["opencode"])
@pytest.mark.parametrize("asks_again", [False, True])
def test_a_silent_wait_is_cut_short_but_a_slow_answer_is_not(action, monkeypatch, asks_again):
    session, log = action.start(), "timestamp=now level=INFO run=1 message="
    session.read_stderr(f'{log}"stream error" error.error="AI_APICallError: Slow down."\n'.encode())
    session.read_stderr(f"{log}stream modelID=model\n".encode() if asks_again else b"")
    later = time.monotonic() + 11
    monkeypatch.setattr(time, "monotonic", lambda: later)
    session.poll()
    assert (session.trouble is None) == asks_again


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("OpenAI API error (401): Incorrect API key", "it cannot log in"),
        ('429: {"code": "insufficient_quota"}', "it has no credit"),
        ("429 Please try again in 20s", "it is rate-limited"),
        ("Connection error.", "it cannot reach its server"),
        ("400 the prompt says: Connection error 429", None),
        ("The reply had 429 lines", None),
    ],
)
def test_errors_that_are_passed_on_from_a_provider(said, cause):
    trouble = refusals.of_api_error(said)
    assert (trouble and trouble.cause.partition(" (")[0]) == cause


@pytest.mark.parametrize(
    ("cli", "env", "paths"),
    [
        ("claude", {}, ["~/.claude", "~/.claude.json"]),
        ("claude", {"CLAUDE_CONFIG_DIR": "/moved"}, ["/moved"]),
        ("gemini", {"GEMINI_CLI_HOME": "/moved"}, ["/moved/.gemini"]),
        ("copilot", {"XDG_CACHE_HOME": "/moved"}, ["~/.copilot", "/moved/copilot"]),
        ("qwen", {"QWEN_HOME": "/moved"}, ["/moved"]),
    ],
)
def test_its_own_paths_follow_its_variables(action, tmp_path, env, paths):
    (tmp_path / ".claude.json").touch()
    found = action.agent.own_paths({"HOME": str(tmp_path), **env})
    assert [str(path).replace(str(tmp_path), "~") for path in found] == paths


@every_cli
def test_approval_shows_the_arguments_and_what_they_allow(cli, tmp_path):
    agent = Action(tmp_path, cli).agent
    assert agent.may in agent.describe()
    loosened = agent.model_copy(update={"model": "big", "args": (agent.overrides[0], "anything")})
    assert f"{cli} --model big {agent.overrides[0]} anything" in loosened.describe()
    assert agent.may not in loosened.describe()


def test_gemini_is_kept_from_attaching_what_follows_an_at_sign():
    gemini = PRESETS["gemini"].model_validate({"use": "gemini"})
    assert gemini.literal("Fix @param.").endswith("Fix \\@param.") and gemini.literal("Fix it.") == "Fix it."
