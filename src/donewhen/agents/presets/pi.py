"""The pi coding agent. Its stream tells all: tokens, cost and retries. It exits 0 even after an error."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from donewhen.agents import refusals
from donewhen.agents.base import Session, Setting, Trouble
from donewhen.agents.events import Event
from donewhen.agents.preset import Preset, own_folder
from donewhen.agents.stream import EventSession


@dataclass
class PiSession(EventSession):
    preamble: ClassVar = ("session",)

    _requests: int = 0

    def take(self, event: Event) -> None:
        match event["type"].text:
            case "message_end" if event["message"]["role"].text == "assistant":
                self._take_reply(event["message"])
            case "compaction_end":
                self._take_usage(event["result"]["usage"])
            case "tool_execution_start":
                given = event["args"]
                self.step(given["command"].text or f"{event['toolName'].text} {given['path'].text}")
            case "tool_execution_end":
                output = event["result"]["content"].joined("text")
                if event["isError"] and output == f"Tool {event['toolName'].text} not found":
                    self.denial = output
                else:
                    self.tool_ran(output)
            case "auto_retry_start":
                if why := refusals.of_retried_error(event["errorMessage"].text):
                    self.retrying(why, event["delayMs"].number / 1000)
            case "agent_settled":
                self.conclude(0)

    def _take_reply(self, reply: Event) -> None:
        self._take_usage(reply["usage"])
        self.message = self.error = ""
        if reply["stopReason"].text in ("error", "aborted"):
            self.error = reply["errorMessage"].text or "its last request was broken off"
        elif reply["stopReason"].text != "toolUse":
            self.message = reply["content"].joined("text")
            self.step(self.message)

    def _take_usage(self, usage: Event) -> None:
        self._requests += 1
        self.count(str(self._requests), usage.total("input", "cacheWrite", "output"), usage["cost"]["total"].number)

    def diagnose(self, exit_code: int) -> Trouble | None:
        return refusals.of_api_error(self.error)


class Pi(Preset):
    own_login: ClassVar = ("AWS_BEARER_TOKEN_BEDROCK",)
    reports: ClassVar = ("tokens", "cost")
    permissions: ClassVar = ()
    read_only: ClassVar = ("--tools", "read,grep,find,ls", "--no-extensions", "--no-mcp", "--no-approve")
    overrides: ClassVar = ("--tools", "-t", "--approve", "-a")
    may: ClassVar = "may edit files and run any command, as far as the sandbox allows"

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        return [own_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent")]

    def session(self, setting: Setting) -> Session:
        return PiSession(setting, self.command(setting, "--mode", "json", "--no-session"))
