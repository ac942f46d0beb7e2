"""Google's Gemini CLI. Its running count of tokens is only in its chat files, and its retries only on stderr."""

import glob
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from donewhen.agents import refusals
from donewhen.agents.base import Session, Setting, Trouble
from donewhen.agents.events import Event
from donewhen.agents.preset import Hooks, Preset, escape_at_signs, home_of, keychains, own_folder, snapshot_folder
from donewhen.agents.stream import EventSession
from donewhen.system import files

# Adds the shell to `auto_edit`, where `yolo` would allow every tool. Any rule of the user's outranks priority 0.
# A rule without a pattern still refuses everyday commands, such as `git -c user.name=x commit`.
_POLICY = """\
[[rule]]
toolName = "run_shell_command"
argsPattern = "command"
decision = "allow"
priority = 0
allowRedirection = true
allowCommandSubstitution = true
"""
# No mode is read-only by itself: headless, a model may leave `plan` for `yolo` unasked.
_READ_ONLY_POLICY = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
"""
_RETRY = re.compile(r"^Attempt \d+ failed(?: with (?:status )?(\d{3}))?.*", re.MULTILINE)
_STATUS_BY_EXIT = {status % 256: status for status in (400, 401, 402, 403, 404, 408, 429, 499, *range(500, 505), 529)}
_BAD_KEY = re.compile(r"\[API Error: API key (not valid|expired|not found)", re.IGNORECASE)
_NO_MODEL = re.compile(r"models/\S+ is not found|Requested entity was not found")
_NO_CREDIT = re.compile(r"spend(ing)? cap|credits are depleted|insufficient (\w+ )?credits|limit: 0(?![\d.])", re.I)
_UNREACHABLE = re.compile(r"\[API Error: (exception \w+: )?(fetch failed|terminated|.{0,40}\bE(CONN[A-Z]+|TIMEDOUT))")
_DAY, _PACIFIC_MIDNIGHT = 86400, 8 * 3600  # when daily quotas reset; an hour late in summer
_LONGEST_MESSAGE = 1_000_000


@dataclass
class GeminiSession(EventSession):
    _notice: str = ""
    """Its last `error` event, which need not be fatal."""
    _from_server: bool = False

    def take(self, event: Event) -> None:
        match event["type"].text:
            case "init":
                self.conversation = event["session_id"].text
            case "message" if event["role"].text == "assistant":
                self.message = (self.message + event["content"].text)[-_LONGEST_MESSAGE:]
                self.step(self.message)
            case "tool_use":
                given = event["parameters"]
                self.message = ""
                self.step(given["command"].text or f"{event['tool_name'].text} {given['file_path'].text}")
            case "tool_result":
                self.message = ""
                if event["error"]["type"].text in ("policy_violation", "tool_not_registered"):
                    self.denial = event["error"]["message"].text
                else:
                    self.tool_ran(event["output"].text or event["error"]["message"].text)
            case "error":
                self._notice = event["message"].text
            case "result":
                self._take_result(event)

    def _take_result(self, result: Event) -> None:
        if error := result["error"]:
            self.error = error["message"].text or "it reported an error"
            self._from_server = not error["type"].text.startswith("Fatal")  # those may quote a tool's output
        elif self._notice.startswith(("Loop detected", "Maximum session turns")):
            self.error = self._notice
        elif result["status"].text == "error" and not self._notice.startswith("The model returned an empty response"):
            self.error = self._notice or "it reported an error"
        self.conclude(result["stats"].total("total_tokens") - result["stats"].total("cached"))

    def read_stderr(self, lines: bytes) -> None:
        for match in _RETRY.finditer(lines.decode(errors="replace")):
            status = refusals.RATE_LIMITED if "Retrying after" in match[0] else int(match[1] or 0)
            self.retrying(refusals.refusal(status, match[0]) or refusals.unreachable(match[0]))

    def transcripts(self) -> Iterable[Path]:
        projects = home_of(self.setting, "GEMINI_CLI_HOME") / ".gemini/tmp"
        patterns = f"session-*-{glob.escape(self.conversation[:8])}", f"{glob.escape(self.conversation)}/*"
        return [path for pattern in patterns for path in projects.glob(f"*/chats/{pattern}.jsonl")]

    def take_record(self, record: Event) -> None:
        self.count(record["id"].text, record["tokens"].total("total") - record["tokens"].total("cached"))

    def diagnose(self, exit_code: int) -> Trouble | None:
        status = _STATUS_BY_EXIT.get(exit_code, 0)
        said = self.error.partition("]\nPlease wait and try again later")[0].removeprefix("[API Error: ").rstrip("]")
        if exit_code == 41 or (self._from_server and _BAD_KEY.match(self.error)):
            return refusals.refusal(refusals.BAD_LOGIN, said)
        if not self._from_server:
            return None
        if _NO_MODEL.match(said):  # the one refusal whose status is not in the exit code
            return refusals.refusal(refusals.NO_MODEL, said)
        if status in (400, 429) and _NO_CREDIT.search(said):
            return refusals.refusal(refusals.NO_CREDIT, said)
        if said.startswith("You have exhausted your daily quota"):
            now = time.time()
            return refusals.refusal(refusals.RATE_LIMITED, said, now + (_PACIFIC_MIDNIGHT - now) % _DAY)
        return refusals.unreachable(said) if _UNREACHABLE.match(self.error) else refusals.refusal(status, said)


class Gemini(Preset):
    own_login: ClassVar = ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_ACCESS_TOKEN")
    reports: ClassVar = ("tokens",)
    permissions: ClassVar = ("--approval-mode", "auto_edit")
    read_only: ClassVar = ("--approval-mode", "default")
    overrides: ClassVar = ("--approval-mode", "--yolo", "-y")
    may: ClassVar = (
        "trusts the workspace's settings, and may edit it, fetch pages and run any command,"
        " as far as the sandbox allows"
    )
    hooks: ClassVar = Hooks(
        ".gemini/settings.json",
        "Start `gemini` in the workspace itself, not below it, and trust the folder. "
        "Headless, set GEMINI_CLI_TRUST_WORKSPACE=true: --skip-trust skips the hooks in silence.",
        stop="AfterAgent",
        said="prompt_response",
        per_second=1000,
    )

    def literal(self, prompt: str) -> str:
        return escape_at_signs(prompt)

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        return [own_folder(env, "GEMINI_CLI_HOME") / ".gemini", *keychains(env)]

    def session(self, setting: Setting) -> Session:
        fixed = ["--output-format", "stream-json", "--skip-trust"]
        fixed += [f"--include-directories={folder}" for folder in snapshot_folder(setting)]
        policy = setting.usage_file.with_name("gemini-policy.toml")
        if setting.read_only:
            files.write_whole(policy, _READ_ONLY_POLICY)
            fixed.append(f"--policy={policy}")
        elif not self.overridden:
            files.write_whole(policy, _POLICY)
            # Naming one policy would otherwise drop the user's own.
            users = home_of(setting, "GEMINI_CLI_HOME") / ".gemini/policies"
            fixed += [f"--policy={path}" for path in (policy, users) if path.exists()]
        place = setting.place.confined(setting.place.sandbox.showing(policy))  # its folder may be hidden
        return GeminiSession(replace(setting, place=place), self.command(setting, *fixed))
