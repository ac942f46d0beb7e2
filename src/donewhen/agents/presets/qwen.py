"""Qwen Code. What its sub-agents use, and its retries, are only in its chat file."""

import glob
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import ClassVar

from donewhen.agents import refusals
from donewhen.agents.base import Session, Setting, Trouble
from donewhen.agents.events import Event
from donewhen.agents.preset import Preset, escape_at_signs, home_of, own_folder, snapshot_folder
from donewhen.agents.stream import EventSession

# Its safe mode ignores a list of allowed tools, so a review names those that it may not use.
_NOT_FOR_REVIEWS = (
    "run_shell_command,monitor,edit,write_file,notebook_edit,agent,skill,enter_worktree,exit_worktree,"
    "cron_create,loop_wakeup,record_artifact,web_fetch"
)
_DENIAL = re.compile(r'Qwen Code requires permission to use|Tool "[^"]*" not found in registry')
_NO_LOGIN = re.compile(r"No auth type is selected|Missing API key|\w+ environment variable not found|Qwen OAuth")
_MAIN_AGENT = "########"
"""What the id of a prompt holds where a sub-agent's has its name."""


class QwenSession(EventSession):
    def take(self, event: Event) -> None:
        self.conversation = self.conversation or event["session_id"].text
        match event["type"].text:
            case "stream_event" if event["event"]["type"].text == "content_block_delta":
                self.waiting = False
            case "assistant":
                self._take_reply(event["message"]["content"])
            case "user":
                self._take_tool_results(event["message"]["content"])
            case "result" if not event["parent_tool_use_id"]:
                self._take_result(event)

    def _take_reply(self, blocks: Event) -> None:
        for block in blocks:
            if block["type"].text == "tool_use":
                self.step(block["input"]["command"].text or f"{block['name'].text} {block['input']['file_path'].text}")
            elif not block["text"].text.startswith("[API Error: "):
                self.step(block["text"].text)

    def _take_tool_results(self, blocks: Event) -> None:
        for block in blocks:
            if block["is_error"] and _DENIAL.match(block["content"].text):
                self.denial = block["content"].text
            elif block["type"].text == "tool_result":
                self.tool_ran(block["content"].text)

    def _take_result(self, result: Event) -> None:
        if result["is_error"]:
            self.error = result["error"]["message"].text or "it reported an error"
        else:
            self.message = result["result"].text
            self.error = ""
        usage = result["usage"]
        self.conclude(usage.total("input_tokens", "output_tokens") - usage.total("cache_read_input_tokens"))

    def transcripts(self) -> Iterable[Path]:
        projects = home_of(self.setting, "QWEN_RUNTIME_DIR", own_folder(self.setting.place.env, "QWEN_HOME", ".qwen"))
        return projects.glob(f"projects/*/chats/{glob.escape(self.conversation)}.jsonl")

    def take_record(self, record: Event) -> None:
        request = record["systemPayload"]["uiEvent"]
        if request["event.name"].text == "qwen-code.api_response":
            used = max(request.total("total_token_count"), request.total("input_token_count", "output_token_count"))
            self.count(record["uuid"].text, used - request.total("cached_content_token_count"))
        elif request["event.name"].text == "qwen-code.api_error":
            why = refusals.of_api_error(request["error_message"].text, request.total("status_code"))
            if why and _MAIN_AGENT in request["prompt_id"].text:
                self.wait_to_retry(why)

    def diagnose(self, exit_code: int) -> Trouble | None:
        said = self.error.removeprefix("[API Error: ").removesuffix("]")
        if _NO_LOGIN.match(said):
            return refusals.refusal(refusals.BAD_LOGIN, said)
        if said.startswith("Quota exhausted: "):
            return refusals.refusal(refusals.RATE_LIMITED, said)
        return refusals.of_api_error(said) if self.error.startswith("[API Error: ") else None


class Qwen(Preset):
    reports: ClassVar = ("tokens",)
    permissions: ClassVar = ("--approval-mode", "auto-edit", "--allowed-tools=run_shell_command")
    read_only: ClassVar = ("--approval-mode", "default", "--safe-mode", f"--exclude-tools={_NOT_FOR_REVIEWS}")
    overrides: ClassVar = ("--approval-mode", "--yolo", "-y")
    may: ClassVar = "may edit the workspace and run any command, as far as the sandbox allows"

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        folder = own_folder(env, "QWEN_HOME", ".qwen")
        return sorted({folder, own_folder(env, "QWEN_RUNTIME_DIR", folder)})

    def literal(self, prompt: str) -> str:
        return escape_at_signs(prompt)

    def session(self, setting: Setting) -> Session:
        fixed = ["--output-format", "stream-json", "--include-partial-messages"]
        fixed += [f"--include-directories={folder}" for folder in snapshot_folder(setting)]
        return QwenSession(setting, self.command(setting, *fixed))
