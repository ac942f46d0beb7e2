"""What the model does, and what a preset must make of it. Each is recorded from the real CLI."""

import time
from dataclasses import dataclass

import pytest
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
DELEGATE = {
    "codex": Call("spawn_agent", {"task_name": "part", "message": "Do a part."}, namespace="collaboration"),
    "claude": Call("Agent", {"description": "part", "prompt": "Do a part.", "subagent_type": "general-purpose"}),
    "gemini": Call("invoke_agent", {"agent_name": "generalist", "prompt": "Do a part."}),
}
FORBIDDEN = {
    "codex": Shell("rm -rf build"),
    "claude": Call("WebSearch", {"query": "anything"}),
    "gemini": Call("write_file", {"file_path": "package.json", "content": "{}"}),
}
BAD_KEY = {
    "codex": Refuse(401, {"message": "Incorrect API key provided", "code": "invalid_api_key"}),
    "claude": Refuse(
        401, {"message": "invalid x-api-key", "type": "authentication_error"}, {"x-should-retry": "false"}
    ),
    "gemini": Refuse(400, {"message": "API key not valid. Please pass a valid API key."}),
}
NO_CREDIT = {
    "codex": Refuse(429, {"type": "insufficient_quota", "code": "insufficient_quota"}),
    "claude": Refuse(400, {"message": "Your credit balance is too low to access the Anthropic API."}),
    "gemini": Refuse(429, {"message": "Your project has exceeded its monthly spending cap."}),
}
OVERLOAD = {
    "codex": Refuse(503, {"code": "server_is_overloaded"}),
    "claude": Refuse(529, {"type": "overloaded_error"}, {"x-should-retry": "false"}),
    "gemini": Refuse(503, {"details": [{"@type": f"{RPC}RetryInfo", "retryDelay": "400s"}]}),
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


@dataclass
class Scenario:
    script: list
    message: str | None = None
    replies: int | None = None
    failure: str | None = None
    trouble: str | None = None
    """The kind, a colon, and how the cause begins."""
    stop_after: int | None = None
    """The number of replies after which the CLI is stopped."""
    subscribed: bool = False

    def play(self, action, model):
        model.script = [step[action.agent.use] if isinstance(step, dict) else step for step in self.script]
        action.connect(model)
        if self.subscribed:  # only a plan has usage limits
            action.env["CLAUDE_CODE_OAUTH_TOKEN"] = action.env.pop("ANTHROPIC_API_KEY")
        action.run(until=lambda session: self.stop_after and session.usage.tokens == self.stop_after * PER_REPLY)

    def check(self, action):
        session, cli = action.session, action.agent.use
        assert action.heard == ([f"{self.message}\n".encode()] if self.message else [])
        assert self.failure in session.failure if self.failure else session.failure is None
        if self.trouble:
            assert f"{session.trouble.kind}: {session.trouble.cause}".startswith(self.trouble)
            assert session.usage.tokens is None
        else:
            assert session.trouble is None
        if self.replies:
            assert session.usage.tokens == self.replies * PER_REPLY
            assert bool(session.usage.cost_usd) == ("cost" in action.agent.reports)
        if self.subscribed:
            assert session.trouble.until == pytest.approx(time.time() + 9000 if cli == "gemini" else RESET, abs=600)
        assert session.warning is None


SCENARIOS = {
    "work": Scenario([Shell("echo done > out"), Say("Wrote it.\nBLOCKED: no more")], "Wrote it.\nBLOCKED: no more", 2),
    "decoy": Scenario([Shell(f"cat <<'END'\n{DECOY}\nEND\nexit 1"), Say(DECOY)], DECOY, 2),
    "silent-work": Scenario([Shell("echo done > out"), Say("")]),
    "empty": Scenario([Say("")], failure="empty"),
    "denied": Scenario([FORBIDDEN, Say("I may not.")], "I may not.", 2, failure="not allowed"),
    "worked-around": Scenario([FORBIDDEN, Shell("echo done > out"), Say("Done.")], "Done.", 3),
    "stopped": Scenario([Shell("true"), Shell("sleep 300"), Hang()], replies=2, stop_after=2),
    "bad-request": Scenario([Refuse(400, {"message": "cannot parse 'usage limit 429'"})], failure="cannot parse"),
    "bad-key": Scenario([BAD_KEY], trouble="unable: it cannot log in"),
    "no-credit": Scenario([NO_CREDIT], trouble="unable: it has no credit"),
    "overload": Scenario([OVERLOAD], trouble="wait: its server is overloaded"),
    "usage-limit": Scenario([USAGE_LIMIT], trouble="wait: it is rate-limited", subscribed=True),
    "sub-agent": Scenario([DELEGATE, Shell("true"), Shell("sleep 300"), Hang()], replies=3, stop_after=3),
}
