"""Anthropic's Claude Code. It streams its tokens as it goes, and tells its cost only at the end."""

import re
import signal
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from donewhen.agents import refusals
from donewhen.agents.base import Session, Setting, Trouble
from donewhen.agents.events import Event
from donewhen.agents.preset import Hooks, Preset, home_of, keychains, own_folder, snapshot_folder
from donewhen.agents.stream import EventSession

_INPUT = ("input_tokens", "cache_creation_input_tokens")
_KINDS = {
    "authentication_failed": refusals.BAD_LOGIN,
    "oauth_org_not_allowed": refusals.BAD_LOGIN,
    "account_on_hold": refusals.BAD_LOGIN,
    "verification_required": refusals.BAD_LOGIN,
    "cloud_credential_error": refusals.BAD_LOGIN,
    "billing_error": refusals.NO_CREDIT,
    "model_not_found": refusals.NO_MODEL,
    "rate_limit": refusals.RATE_LIMITED,
    "overloaded": refusals.OVERLOADED,
}
_SPEND_LIMIT = re.compile(r"API Error: 400 You have reached your specified (\w+ )?API usage limits")


@dataclass
class ClaudeSession(EventSession):
    stop_signal: ClassVar[int] = signal.SIGINT  # the one signal after which it still prints its cost

    _streaming: dict[str, Event] = field(default_factory=dict)
    """The reply under way, for the main agent and each sub-agent."""
    _calls: set[str] = field(default_factory=set)
    _kind: str = ""
    _status: int = 0
    _resets_at: float | None = None

    def take(self, event: Event) -> None:
        self.conversation = self.conversation or event["session_id"].text
        match event["type"].text:
            case "stream_event":
                self._take_part(event["parent_tool_use_id"].text, event["event"])
            case "assistant":
                self._take_reply(event)
            case "user":
                self.look_for_refused_write(event["message"]["content"].joined("content"))
            case "rate_limit_event":
                limit = event["rate_limit_info"]
                self._resets_at = limit["resetsAt"].number if limit["status"].text == "rejected" else None
            case "system" if event["subtype"].text == "api_retry":
                kind = event["error"].text
                status = event.total("error_status")
                said = f"HTTP {status}, {kind}" if status else "no answer"
                if why := self._refusal(kind, status, said) if status else refusals.unreachable(said):
                    self.retrying(why, event["retry_delay_ms"].number / 1000)
            case "result":
                self._take_result(event)

    def _take_part(self, agent: str, part: Event) -> None:
        if part["type"].text == "message_start":
            self._streaming[agent] = part["message"]
            self.take_record(part)
        elif part["type"].text == "message_delta" and (start := self._streaming.get(agent)):
            given = max(start["usage"].total(*_INPUT), part["usage"].total(*_INPUT))
            self.count(start["id"].text, given + part["usage"].total("output_tokens"))

    def _take_reply(self, event: Event) -> None:
        # The CLI words an error as a reply, and marks it with a field that no model can set.
        if not event["parent_tool_use_id"]:
            self._kind = event["error"].text
        if event["error"]:
            return
        self.take_record(event)
        for block in event["message"]["content"]:
            if block["type"].text == "tool_use":
                self._calls.add(block["id"].text)
                given = block["input"]
                self.step(given["command"].text or f"{block['name'].text} {given['file_path'].text}")
            else:
                self.step(block["text"].text)

    def _take_result(self, result: Event) -> None:
        if result["is_error"] or result["subtype"].text.startswith("error"):
            errors = "; ".join(error.text for error in result["errors"])
            self.error = result["result"].text or errors or result["subtype"].text or "it reported an error"
            self._status = result.total("api_error_status")
        else:
            self.message = result["result"].text
            self.error = ""
        denials = list(result["permission_denials"])
        self.denial = ", ".join(sorted({denial["tool_name"].text for denial in denials}))
        self.worked = bool(self._calls - {denial["tool_use_id"].text for denial in denials})
        # `usage` leaves out the sub-agents.
        tokens = sum(
            use.total("inputTokens", "cacheCreationInputTokens", "outputTokens") for use in result["modelUsage"]
        )
        self.conclude(tokens, result["total_cost_usd"].number)

    def transcripts(self) -> Iterable[Path]:
        """Return the sub-agents' transcripts. On stdout their input is counted, but not their output."""
        folders = home_of(self.setting, "CLAUDE_CONFIG_DIR", ".claude").glob("projects/*")
        return [path for folder in folders for path in (folder / self.conversation / "subagents").rglob("*.jsonl")]

    def take_record(self, record: Event) -> None:
        self.count(record["message"]["id"].text, record["message"]["usage"].total(*_INPUT, "output_tokens"))

    def diagnose(self, exit_code: int) -> Trouble | None:
        if self._status == 400 and _SPEND_LIMIT.match(self.error):
            return refusals.refusal(refusals.NO_CREDIT, self.error)
        if self._kind == "server_error" and not self._status:
            return refusals.unreachable(self.error)
        return self._refusal(self._kind, self._status, self.error)

    def _refusal(self, kind: str, status: int, said: str) -> Trouble | None:
        status = _KINDS.get(kind, status)
        return refusals.refusal(status, said, self._resets_at if status == refusals.RATE_LIMITED else None)


class Claude(Preset):
    reports: ClassVar = ("tokens", "cost")
    permissions: ClassVar = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    read_only: ClassVar = ("--tools", "Read,Grep,Glob", "--restricted", "--strict-mcp-config")
    overrides: ClassVar = ("--permission-mode", "--dangerously-skip-permissions")
    may: ClassVar = "may edit the workspace and run any command, as far as the sandbox allows"
    hooks: ClassVar = Hooks(
        ".claude/settings.local.json", "Start `claude` in the workspace, and trust the folder if it asks."
    )

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        folder = own_folder(env, "CLAUDE_CONFIG_DIR", ".claude")
        account = own_folder(env, "CLAUDE_CONFIG_DIR") / ".claude.json"
        return [folder, *filter(Path.is_file, [account]), *keychains(env)]

    def session(self, setting: Setting) -> Session:
        fixed = ["--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]
        fixed += [f"--add-dir={folder}" for folder in snapshot_folder(setting)]
        if setting.cost_left is not None:
            fixed.append(f"--max-budget-usd={max(setting.cost_left, 1e-6):f}")
        # A task left in the background would hold the action open.
        return ClaudeSession(setting, self.command(setting, *fixed), {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"})
