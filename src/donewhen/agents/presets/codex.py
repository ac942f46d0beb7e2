"""OpenAI's Codex CLI. Its running count of tokens, and all that its sub-agents use, is only in its rollout files."""

import contextlib
import re
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from donewhen.agents import refusals
from donewhen.agents.base import Session, Setting, Trouble
from donewhen.agents.events import Event
from donewhen.agents.preset import Hooks, Preset, home_of, keychains, own_folder
from donewhen.agents.stream import PATIENCE, EventSession
from donewhen.system import process, text
from donewhen.system.output import Log

# Codex obeys any Retry-After in silence. This filter adds to its log only the lines that name the delay.
_LOG_RETRIES = "codex_otel.trace_safe[{retry.delay_ms}]=trace"
_RETRY = re.compile(rb'^(\S+Z) +[A-Z]+ .*?event\.name="codex\.retry" .*?retry\.delay_ms=(\d{1,12})\b', re.MULTILINE)

# Its errors are prose. Each is matched from its start, since what follows may quote the request.
_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})")
_WORDINGS = {
    r"You.ve hit your usage limit|rate limit exceeded|stream disconnected before completion: Rate limit": (
        refusals.RATE_LIMITED
    ),
    r"Selected model is at capacity|We.re currently experiencing high demand|[\w-]+ capacity is unavailable": (
        refusals.OVERLOADED
    ),
    r"Quota exceeded|Your workspace is out of credits|You hit your spend cap|To use Codex with your ChatGPT plan": (
        refusals.NO_CREDIT
    ),
    r'(?s:\{.*"code": ?"(billing_\w+|insufficient_quota)")': refusals.NO_CREDIT,
    r"Your access token could not be refreshed|Missing environment variable|Not logged in": refusals.BAD_LOGIN,
    r'The (requested )?model \S+ does not exist|(?s:\{.*"code": ?"model_not_found")': refusals.NO_MODEL,
}
_UNREACHABLE = re.compile("stream disconnected|Connection failed|Error while reading the server|request timed out")
_RECONNECT = re.compile(r"Reconnecting\.\.\. \d+/\d+ \((.*)\)", re.DOTALL)
_RESET = re.compile(r"[Tt]ry again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)")
_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search")

_TRY_SANDBOX = ("codex", "sandbox", "-c", 'sandbox_mode="read-only"', "--", "true")
_BAD_USAGE = 2
_NO_SANDBOX = "danger-full-access"
_BYPASS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_MAY = (
    "may run commands in its own sandbox, where they write only in the workspace, its git folders and temporary"
    " folders, and have no network unless your Codex settings allow it; where that cannot start inside"
    " donewhen's sandbox, only donewhen's holds, and they have the network"
)
_MAY_ON_MACOS = (
    "may run commands that have the network and do whatever donewhen's sandbox allows, since macOS lets Codex's own"
    " sandbox start only where donewhen's is off"
)


def _tokens(usage: Event) -> int:
    return usage.total("input_tokens", "output_tokens") - usage.total("cached_input_tokens")


def _reset(message: str) -> float | None:
    """Return the end of the minute that the message names: Codex gives local time, and drops the seconds."""
    if match := _RESET.search(message):
        day, year, clock = match.groups()
        on = f"{day} {year}" if year else time.strftime("%b %d %Y")
        with contextlib.suppress(ValueError, OverflowError):
            return datetime.strptime(f"{on} {clock}", "%b %d %Y %I:%M %p").timestamp() + 60
    return None


def _refusal(error: str) -> Trouble | None:
    if status := _STATUS.match(error):
        return refusals.refusal(int(status[1]), error)
    meaning = next((meaning for wording, meaning in _WORDINGS.items() if re.match(wording, error)), 0)
    return refusals.refusal(meaning, error, _reset(error))


@dataclass
class CodexSession(EventSession):
    has_chosen_sandbox: bool = False
    """Whether the user's arguments choose Codex's sandbox, which is then never given up."""
    _turns: set[str] = field(default_factory=set)
    """The ids of this conversation's turns, which tell its records from those of one that runs beside it."""

    def prepare(self) -> None:
        """Try Codex's own sandbox. Where it cannot start, every command fails and only the model is told."""
        super().prepare()
        if {*_BYPASS, _NO_SANDBOX, f"--sandbox={_NO_SANDBOX}"} & set(self.argv):
            return
        log = Log()
        ended = process.run(_TRY_SANDBOX, self.setting.place, timeout=60, stdout=log.write)
        log.close()
        if ended.stopped or ended.code in (0, _BAD_USAGE, *process.CANNOT_START):
            return  # it works, or this says nothing about it
        if self.setting.place.sandbox.kind and not self.has_chosen_sandbox:
            self.argv[self.argv.index("--sandbox") + 1] = _NO_SANDBOX
            return
        why_not = "its arguments ask for it" if self.has_chosen_sandbox else "donewhen has none to take its place"
        said = self.complaint(log.excerpt(2000))
        self.trouble = Trouble("unable", f"its own sandbox cannot start here, and {why_not} ({said})")

    def take(self, event: Event) -> None:
        match event["type"].text:
            case "thread.started":
                self.conversation = event["thread_id"].text
            case "item.started" | "item.completed":
                self._take_item(event["item"])
            case "error":
                self._take_notice(event["message"].text)
            case "turn.completed":
                self.conclude(_tokens(event["usage"]))
            case "turn.failed":
                self.error = event["error"]["message"].text or "its turn failed"
                self.conclude(0)

    def _take_notice(self, said: str) -> None:
        self.activity = text.one_line(said)
        # Numbered retries of a connection are left to run out, since it then tries another transport.
        if said.startswith("Reconnecting... waiting for network"):
            self.retrying(refusals.unreachable(said))
        elif (retry := _RECONNECT.fullmatch(said)) and (why := _refusal(retry[1])) and why.kind == "wait":
            self.retrying(why)

    def _take_item(self, item: Event) -> None:
        kind = item["type"].text
        status = item["status"].text
        output = item["aggregated_output"].text
        if kind == "agent_message":
            self.message = item["text"].text
            self.step(self.message)
        elif kind in _TOOLS:
            paths = " ".join(change["path"].text for change in item["changes"])
            self.step(item["command"].text or (paths and f"edit {paths}") or item["tool"].text or kind)
            if status == "in_progress":
                self.message = ""  # what it said before a tool was not its last word
            elif status in ("failed", "declined") and not item["exit_code"]:
                self.denial = self.activity
            else:
                self.tool_ran(output)

    def read_stderr(self, lines: bytes) -> None:
        for logged, milliseconds in _RETRY.findall(lines):
            delay = int(milliseconds) / 1000
            with contextlib.suppress(ValueError):
                # A tool's error is logged too, and may quote an old log from a file.
                if delay > PATIENCE and abs(datetime.fromisoformat(logged.decode()).timestamp() - time.time()) < 30:
                    self.retrying(Trouble("wait", f"it must wait {text.duration(delay)} for its server"), delay)

    def transcripts(self) -> Iterable[Path]:
        days = sorted(home_of(self.setting, "CODEX_HOME", ".codex").glob("sessions/*/*/*/"))[-2:]
        # A file's name ends in its thread's id, which begins with the time: a sub-agent's is no less than ours.
        paths = (path for day in days for path in day.glob("rollout-*.jsonl"))
        return [path for path in paths if path.stem[-36:] >= self.conversation[:13]]

    def take_record(self, record: Event) -> None:
        payload = record["payload"]
        if record["type"].text == "token_usage_record" and payload["session_id"].text == self.conversation:
            self._turns.add(payload["turn_id"].text)
            self.count(f"{payload['thread_id'].text} {payload['response_id'].text}", _tokens(payload["usage"]))
        elif payload["internal_chat_message_metadata_passthrough"]["turn_id"].text in self._turns:
            self.look_for_refused_write(payload["output"].text)  # stdout may leave out a command that fails at once

    def diagnose(self, exit_code: int) -> Trouble | None:
        return _refusal(self.error) or (refusals.unreachable(self.error) if _UNREACHABLE.match(self.error) else None)


class Codex(Preset):
    reports: ClassVar = ("tokens",)
    permissions: ClassVar = ("--sandbox", "workspace-write")
    read_only: ClassVar = ("--sandbox", "read-only", "--disable", "hooks")
    overrides: ClassVar = ("--sandbox", "-s", "--approve-for-me", *_BYPASS)
    may: ClassVar = _MAY_ON_MACOS if sys.platform == "darwin" else _MAY
    hooks: ClassVar = Hooks(
        ".codex/hooks.json",
        'Start `codex` in the workspace, trust the folder, and trust the hooks at "Hooks need review": '
        "until then it skips them in silence. `codex exec` needs --trust --dangerously-bypass-hook-trust.",
    )

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        return [own_folder(env, "CODEX_HOME", ".codex"), *keychains(env)]

    def session(self, setting: Setting) -> Session:
        writable = [f"--add-dir={folder}" for folder in setting.git_folders]
        argv = self.command(setting, "exec", "--json", "--skip-git-repo-check", *writable)
        env = {"RUST_LOG": f"{setting.place.env.get('RUST_LOG') or 'error'},{_LOG_RETRIES}"}
        return CodexSession(setting, argv, env, has_chosen_sandbox=self.overridden and not setting.read_only)
