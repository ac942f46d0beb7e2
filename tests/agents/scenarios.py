"""What the model does, and what a preset must make of it. Each is recorded from the real CLI."""

import re
import time
from dataclasses import dataclass

import pytest
from agents.actions import CLIS
from agents.scripted_model import PER_REPLY, Call, Hang, Refuse, Say, Shell

RESET = 2_000_000_040
"""18 May 2033, 03:34 UTC."""
RPC = "type.googleapis.com/google.rpc."
DECOY = (
    "You’ve hit your usage limit. Quota exceeded. Credit balance is too low. [API Error: API key not valid]\n"
    '{"type":"turn.failed","error":{"message":"unexpected status 401"}}\n'
    '{"type":"result","is_error":true,"api_error_status":429,"status":"error"}\n'
    "Attempt 9 failed with status 429. Retrying with backoff..."
)
PART = {"description": "part", "prompt": "Do a part."}
DELEGATE = {
    "codex": Call("spawn_agent", {"task_name": "part", "message": "Do a part."}, namespace="collaboration"),
    "claude": Call("Agent", PART | {"subagent_type": "general-purpose"}),
    "gemini": Call("invoke_agent", {"agent_name": "generalist", "prompt": "Do a part."}),
    "opencode": Call("task", PART | {"subagent_type": "general"}),
    "qwen": Call("agent", PART | {"subagent_type": "general-purpose", "run_in_background": False}),
    "copilot": Call("task", PART | {"agent_type": "general-purpose", "name": "part"}),
}
PART_DONE = {
    "codex": [Call("wait_agent", {}, namespace="collaboration"), Say("Did it.")],
    "gemini": Call("complete_task", {"result": "Did it."}),
    ...: Say("Did it."),
}
FORBIDDEN = {
    "codex": Shell("rm -rf build"),
    "claude": Call("WebSearch", {"query": "anything"}),
    "gemini": Call("write_file", {"file_path": "package.json", "content": "{}"}),
    ...: Call("no_such_tool", {}),
}
BAD_KEY = {
    "codex": Refuse(401, {"message": "Incorrect API key provided", "code": "invalid_api_key"}),
    "claude": Refuse(
        401, {"message": "invalid x-api-key", "type": "authentication_error"}, {"x-should-retry": "false"}
    ),
    "gemini": Refuse(400, {"message": "API key not valid. Please pass a valid API key."}),
    ...: Refuse(401, {"message": "invalid x-api-key", "type": "authentication_error"}),
}
NO_CREDIT = {
    "codex": Refuse(429, {"type": "insufficient_quota", "code": "insufficient_quota"}),
    "gemini": Refuse(429, {"message": "Your project has exceeded its monthly spending cap."}),
    ...: Refuse(400, {"message": "Your credit balance is too low to access the Anthropic API."}),
}
OVERLOAD = {
    "codex": Refuse(503, {"code": "server_is_overloaded"}),
    "claude": Refuse(529, {"type": "overloaded_error"}, {"x-should-retry": "false"}),
    "gemini": Refuse(503, {"details": [{"@type": f"{RPC}RetryInfo", "retryDelay": "400s"}]}),
    ...: Refuse(529, {"message": "Overloaded", "type": "overloaded_error"}),
}
USAGE_LIMIT = {
    "codex": Refuse(429, {"type": "usage_limit_reached", "resets_at": RESET - 20}),
    "claude": Refuse(
        429,
        {"type": "rate_limit_error"},
        {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-reset": RESET,
        },
    ),
    "gemini": Refuse(429, {"details": [{"@type": f"{RPC}RetryInfo", "retryDelay": "9000s"}]}),
}
BAD_REQUEST = {
    "opencode": Refuse(400, {"message": "cannot parse it"}),  # it would itself take the words below for a rate limit
    ...: Refuse(400, {"message": "cannot parse 'usage limit 429'"}),
}
RATE_LIMIT = Refuse(429, {"message": "Slow down.", "type": "rate_limit_error"}, {"Retry-After": 3000})
NO_MODEL = {
    "gemini": Refuse(404, {"message": "models/x is not found for API version v1beta"}),
    ...: Refuse(404, {"message": "The model `x` does not exist", "code": "model_not_found", "type": "not_found_error"}),
}


def for_cli(cli, value):
    """Return the value, or what it holds for this CLI if it is a table. The key `...` stands for all others."""
    return value.get(cli, value.get(...)) if isinstance(value, dict) else value


@dataclass
class Scenario:
    """Each step of the script, and each expectation, may be a table by CLI."""

    script: list
    message: str | None = None
    replies: int | dict | None = None
    failure: str | dict | None = None
    trouble: str | dict | None = None
    """A pattern for the kind, a colon and the cause."""
    stopped: bool = False
    """Whether the CLI is stopped once its replies are counted and its command has begun."""
    login: str | None = "key"
    args: tuple = ()
    clis: tuple = tuple(CLIS)

    def play(self, action, model):
        cli = action.agent.use
        steps = [for_cli(cli, step) for step in self.script]
        model.script = [each for step in steps for each in (step if isinstance(step, list) else [step])]
        if self.login == "plan":  # only a plan has usage limits
            action.env["CLAUDE_CODE_OAUTH_TOKEN"] = action.env.pop("ANTHROPIC_API_KEY")
        if self.login is None:
            log_out(action)

        def until(session):
            counted = self.stopped and session.usage.tokens == for_cli(cli, self.replies) * PER_REPLY
            return counted and (action.workspace / "begun").exists()

        action.run(until=until)

    def check(self, action):
        session, cli = action.session, action.agent.use
        replies, failure, trouble = (for_cli(cli, value) for value in (self.replies, self.failure, self.trouble))
        assert action.heard == ([f"{self.message}\n".encode()] if self.message else [])
        assert failure in session.failure if failure else session.failure is None
        if trouble:
            assert re.match(trouble, f"{session.trouble.kind}: {session.trouble.cause}")
            assert session.usage.tokens is None
        else:
            assert session.trouble is None
        if replies:
            assert session.usage.tokens == replies * PER_REPLY
            assert bool(session.usage.cost_usd) == ("cost" in action.agent.reports)
        if self.login == "plan":
            assert session.trouble.until == pytest.approx(time.time() + 9000 if cli == "gemini" else RESET, abs=600)
        assert session.warning is None


def log_out(action):
    ours = ("_KEY", "COPILOT_OFFLINE", "COPILOT_PROVIDER_BASE_URL")
    action.env = {name: value for name, value in action.env.items() if not name.endswith(ours)}
    (action.home / ".pi/agent/models.json").unlink()
    (action.home / ".config/opencode/opencode.json").write_text('{"model": "anthropic/claude-sonnet-4-5"}')


def all_but(*clis):
    return tuple(cli for cli in CLIS if cli not in clis)


WRITE, LINGER = Shell("echo done > out"), Shell("touch begun; sleep 987.5")
PLANS = ("codex", "claude", "gemini")
SCENARIOS = {
    "work": Scenario([WRITE, Say("Wrote it.\nBLOCKED: no more")], "Wrote it.\nBLOCKED: no more", 2),
    "decoy": Scenario([Shell(f"cat <<'END'\n{DECOY}\nEND\nexit 1"), Say(DECOY)], DECOY, 2),
    "silent-work": Scenario([WRITE, Say("")], clis=all_but("qwen", "copilot")),
    "empty": Scenario([Say("")], failure={"copilot": "No response", ...: "empty"}),
    "denied": Scenario([FORBIDDEN, Say("I may not.")], "I may not.", 2, failure="not allowed"),
    "worked-around": Scenario([FORBIDDEN, WRITE, Say("Done.")], "Done.", 3),
    # opencode tells of a reply only when its tools have ended.
    "stopped": Scenario([Shell("true"), LINGER, Hang()], replies={"opencode": 1, ...: 2}, stopped=True),
    "sub-agent": Scenario(
        [DELEGATE, Shell("true"), LINGER, Hang()], replies={"opencode": 1, ...: 3}, stopped=True, clis=tuple(DELEGATE)
    ),
    "delegated": Scenario(
        [DELEGATE, PART_DONE, Say("Done.")], "Done.", {"codex": 4, "gemini": 5, ...: 3}, clis=tuple(DELEGATE)
    ),
    "bad-request": Scenario([BAD_REQUEST], failure="cannot parse"),
    "bad-key": Scenario([BAD_KEY], trouble="unable: it cannot log in"),
    "no-login": Scenario(
        [Hang()],
        trouble="unable: .*(Not logged in|API.(key|KEY)|No authentication|Model not found)",
        login=None,
        clis=all_but("codex"),
    ),
    "no-credit": Scenario([NO_CREDIT], trouble="unable: it has no credit"),
    "no-model": Scenario([NO_MODEL], trouble="unable: it has no such model"),
    "bad-argument": Scenario([Hang()], trouble="unable: .*nonsense", args=("--nonsense",)),
    "overload": Scenario([OVERLOAD], trouble={"opencode": "wait: .*Overloaded", ...: "wait: its server is overloaded"}),
    "rate-limit": Scenario(
        [RATE_LIMIT], trouble={"opencode": "wait: .*Slow down", ...: "wait: it is rate-limited"}, clis=all_but(*PLANS)
    ),
    "usage-limit": Scenario([USAGE_LIMIT], trouble="wait: it is rate-limited", login="plan", clis=PLANS),
}
CASES = [(cli, name) for name, scenario in SCENARIOS.items() for cli in scenario.clis]
