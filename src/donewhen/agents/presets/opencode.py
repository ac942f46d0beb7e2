"""opencode. What its sub-agents use is only in its database, and its retries are only in its log."""

import contextlib
import json
import re
import shlex
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from donewhen.agents import refusals
from donewhen.agents.base import Session, Setting, Trouble
from donewhen.agents.events import Event
from donewhen.agents.preset import Preset, home_of, own_folder
from donewhen.agents.stream import EventSession

_FOLDERS = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
}
# Tools that write are named besides `*`, since a rule of the user's for one of them would outrank it.
_READ_ONLY_RULES = {
    **dict.fromkeys(("*", "bash", "edit", "task"), "deny"),
    **dict.fromkeys(("read", "grep", "glob"), "allow"),
}
_READ_ONLY = {"OPENCODE_PERMISSION": json.dumps(_READ_ONLY_RULES), "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
_DENIALS = ("Model tried to call unavailable tool", "The user has specified a rule", "The user rejected permission")

_LOG_LINE = re.compile(r'timestamp=\S+ level=\w+ run=\w+ message=("[^"]*"|\S+)(.*)')
_LOGGED_ERROR = re.compile(r'\berror="(?:AI_APICallError: )?((?:[^"\\]|\\.)*)')
_SUB_AGENTS = """
    WITH RECURSIVE family(id) AS (VALUES (:root) UNION SELECT s.id FROM session s JOIN family ON parent_id = family.id)
    SELECT id, tokens_input + tokens_cache_write + tokens_output + tokens_reasoning, cost
    FROM session WHERE id IN family AND id != :root
"""


@dataclass
class OpencodeSession(EventSession):
    users_arguments: tuple[str, ...] = ()

    _error: Event = field(default_factory=Event)
    _logged: str = ""
    """The last error in its log. For a fault of its own, the stream says only that there was one."""

    def take(self, event: Event) -> None:
        self.conversation = self.conversation or event["sessionID"].text
        part = event["part"]
        match event["type"].text:
            case "step_start":
                self.message = ""
                self.interruptible = True
                self.step("")
            case "text":
                self.message = "\n".join(filter(None, (self.message, part["text"].text)))
                self.step(self.message)
            case "tool_use":
                self._take_tool(part["tool"].text, part["state"])
            case "step_finish":
                tokens = part["tokens"].total("input", "output", "reasoning") + part["tokens"]["cache"].total("write")
                self.count(part["id"].text, tokens, part["cost"].number)
                if part["reason"].text == "tool-calls":
                    self.message = ""
                else:  # no event closes its stream
                    self.error = ""
                    self.conclude(0)
            case "error":
                self._error = event["error"]
                self.error = self._error["data"]["message"].text or self._error["name"].text or "it reported an error"

    def _take_tool(self, tool: str, state: Event) -> None:
        self.step(state["input"]["command"].text or f"{tool} {state['input']['filePath'].text}")
        if tool == "invalid":  # what it makes of a call of a tool that it does not have
            self.denial = state["input"]["error"].text
        elif state["error"].text.startswith(_DENIALS):
            self.denial = f"{tool} was refused"
        else:
            self.tool_ran(state["output"].text or state["error"].text)

    def read_stderr(self, lines: bytes) -> None:
        for line in filter(None, map(_LOG_LINE.match, lines.decode(errors="replace").split("\n"))):
            entry = line[1]
            error = _LOGGED_ERROR.search(line[2])
            if entry == "stream":
                self.waiting = False
            elif entry == '"stream error"' and error and (why := refusals.of_retried_error(error[1])):
                self.wait_to_retry(why)
            elif entry == "failed" and error:
                self._logged = error[1]

    def look_up(self) -> None:
        database = home_of(self.setting, "XDG_DATA_HOME", ".local/share") / "opencode/opencode.db"
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=0.2)) as connection,
        ):
            for sub_agent, tokens, cost in connection.execute(_SUB_AGENTS, {"root": self.conversation}):
                self.count(sub_agent, int(Event(tokens).number), Event(cost).number)

    def complaint(self, stderr: str) -> str:
        if stderr.lstrip().startswith("opencode run ["):  # it prints its help, and not what is wrong
            return f"it does not know one of these arguments: {shlex.join(self.users_arguments)}"
        return super().complaint("\n".join(line for line in stderr.split("\n") if not _LOG_LINE.match(line)))

    def diagnose(self, exit_code: int) -> Trouble | None:
        kind = self._error["name"].text
        details = self._error["data"]
        if kind == "UnknownError" and self._logged:
            self.error = self._logged
        if self._logged.startswith("ProviderModelNotFoundError"):  # also where its provider has no login
            return refusals.refusal(refusals.NO_MODEL, self._logged)
        if kind == "ProviderAuthError":
            return refusals.refusal(refusals.BAD_LOGIN, self.error)
        if kind != "APIError":
            return None
        why = refusals.of_api_error(self.error, details.total("statusCode"), details["responseBody"].text)
        return why or (refusals.of_retried_error(self.error) if details["isRetryable"] else None)


class Opencode(Preset):
    own_login: ClassVar = ("AWS_BEARER_TOKEN_BEDROCK",)
    reports: ClassVar = ("tokens", "cost")
    permissions: ClassVar = ("--auto",)
    read_only: ClassVar = ("--pure",)
    overrides: ClassVar = ("--agent", "--auto", "--no-auto", "--dangerously-skip-permissions")
    may: ClassVar = (
        "may use every tool that your opencode settings do not deny, and run any command, as far as the sandbox allows"
    )

    def own_paths(self, env: Mapping[str, str]) -> list[Path]:
        return [own_folder(env, variable, default) / "opencode" for variable, default in _FOLDERS.items()]

    def session(self, setting: Setting) -> Session:
        # With no title it asks the model for one. With no --dir it believes $PWD over its real folder.
        fixed = ["run", "--format=json", "--title=donewhen", f"--dir={setting.place.root}"]
        fixed += ["--print-logs", "--log-level=INFO"]
        env = _READ_ONLY if setting.read_only else {}
        return OpencodeSession(setting, self.command(setting, *fixed), env, users_arguments=self.args)
