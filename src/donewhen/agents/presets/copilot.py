"""GitHub Copilot's CLI. Its count of tokens is only in the session's file of events."""

import re
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from donewhen.agents import refusals
from donewhen.agents.base import Session, Setting, Trouble
from donewhen.agents.events import Event
from donewhen.agents.preset import Preset, home_of, keychains, own_folder
from donewhen.agents.stream import EventSession

_KINDS = {"authentication": refusals.BAD_LOGIN, "quota": refusals.NO_CREDIT, "rate_limit": refusals.RATE_LIMITED}
_NO_SUCH_TOOL = re.compile(r"Tool '[^']*' does not exist")


@dataclass
class CopilotSession(EventSession):
    preamble: ClassVar = ("session.skills_loaded", "session.mcp_server", "session.tools_updated", "session.info")

    _last_failure: Trouble | None = None
    """What the last request met with, if it failed."""
    _status: int = 0

    def take(self, event: Event) -> None:
        data = event["data"]
        match event["type"].text:
            case "assistant.message" if not data["parentToolCallId"]:
                self.message = "" if data["toolRequests"] else data["content"].text
                self.error = ""
                self._last_failure = None
                self.step(data["content"].text)
            case "tool.execution_start":
                given = data["arguments"]
                self.step(given["command"].text or f"{data['toolName'].text} {given['path'].text}")
            case "tool.execution_complete":
                self._take_tool_result(data)
            case "model.call_failure":
                self._take_failure(data)
            case "assistant.turn_retry" if self._last_failure:
                self.retrying(self._last_failure)
            case "session.error" if not event["agentId"]:
                self.error = data["message"].text or "it reported an error"
                self._status = _KINDS.get(data["errorType"].text, data.total("statusCode"))
            case "abort" if not event["agentId"]:
                self.error = "it was interrupted"
            case "result":
                self.conclude(0)

    def _take_tool_result(self, result: Event) -> None:
        error = result["error"]
        if error["code"].text == "denied" or _NO_SUCH_TOOL.match(error["message"].text):
            self.denial = error["message"].text
        else:
            self.tool_ran(result["result"]["content"].text or error["message"].text)

    def _take_failure(self, failure: Event) -> None:
        said = failure["errorMessage"].text
        if failure["failureKind"].text == "transport":
            self._last_failure = refusals.unreachable(said)
        else:
            self._last_failure = refusals.of_api_error(said, failure.total("statusCode"))

    def transcripts(self) -> Iterable[Path]:
        return [
            home_of(self.setting, "COPILOT_HOME", ".copilot") / "session-state" / self.conversation / "events.jsonl"
        ]

    def take_record(self, record: Event) -> None:
        if record["type"].text == "session.usage_record":
            usage = record["data"]["usage"]
            self.count(record["id"].text, usage.total("inputTokens", "outputTokens") - usage.total("cacheReadTokens"))

    def diagnose(self, exit_code: int) -> Trouble | None:
        # The request's own error tells a lack of credit from a rate limit, where the last error does not.
        if self._last_failure and self._last_failure.kind == "unable":
            return self._last_failure
        return refusals.of_api_error(self.error, self._status) or self._last_failure


class Copilot(Preset):
    own_login: ClassVar = ("GH_TOKEN", "GITHUB_TOKEN")
    reports: ClassVar = ("tokens",)
    # With --allow-all-tools alone, it refuses any command that names a path outside the workspace, or a URL.
    permissions: ClassVar = ("--allow-all",)
    read_only: ClassVar = (
        "--available-tools=view,grep,glob",
        "--deny-tool=shell",
        "--deny-tool=write",
        "--disable-builtin-mcps",
    )
    overrides: ClassVar = ("--allow-all-tools", "--allow-tool", "--allow-all", "--yolo")
    may: ClassVar = (
        "may use all its tools, those for GitHub too, fetch pages and run any command, as far as the sandbox allows"
    )

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        cache = own_folder(env, "XDG_CACHE_HOME", ".cache") / "copilot"
        home = own_folder(env, "COPILOT_HOME", ".copilot")
        return [home, own_folder(env, "COPILOT_CACHE_HOME", cache), *keychains(env)]

    def session(self, setting: Setting) -> Session:
        conversation = str(uuid.uuid4())  # it would tell an id of its own choice only at the end
        fixed = ["--output-format", "json", "--no-ask-user", f"--session-id={conversation}"]
        return CopilotSession(setting, self.command(setting, *fixed), conversation=conversation)
