"""What the presets share: their options, their command line, and where their folders lie."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, WithJsonSchema

from donewhen.agents import logins
from donewhen.agents.base import Agent, Setting
from donewhen.options import Seconds, Text


def _argument(value: str) -> str:
    if "\0" in value:
        raise ValueError("it holds a NUL character. Remove it")
    return value


# Unlike other text it may be empty, as in `--setting-sources ""`.
Argument = Annotated[str, AfterValidator(_argument), WithJsonSchema({"type": ["string", "number", "boolean"]})]


@dataclass(frozen=True)
class Hooks:
    """What differs between the hooks of one CLI and another's."""

    settings: str
    """The project's file that holds the hooks."""
    trust: str
    """What a person must do before the hooks run."""
    stop: str = "Stop"
    """The name of the event that fires when the agent would stop."""
    said: str = "last_assistant_message"
    """The field of that event that holds the agent's answer."""
    per_second: int = 1
    """How many units of a hook's `timeout` make a second."""


class Preset(Agent):
    use: Text
    """The preset: codex, claude, gemini, opencode, pi, qwen or copilot."""
    model: Text | None = None
    """The model, as the CLI names it. By default the CLI chooses."""
    args: tuple[Argument, ...] = ()
    """More arguments for the CLI. One that sets its permissions replaces the preset's."""
    idle: Seconds | None = 600
    """How long an action may print nothing and change no file before it is ended."""

    permissions: ClassVar[tuple[str, ...]]
    """The arguments that grant what `may` describes."""
    read_only: ClassVar[tuple[str, ...]]
    """The arguments of a run that may only read."""
    overrides: ClassVar[tuple[str, ...]]
    """The flags by which `args` set the permissions, in which case `permissions` is left out."""
    may: ClassVar[str]
    """What the CLI may do, as the end of a sentence for the person who approves the goal."""
    hooks: ClassVar[Hooks | None] = None
    """How `attach` gates a session of this CLI, if it can."""
    own_login: ClassVar[tuple[str, ...]] = ()
    """The credentials of clouds and forges that the CLI takes as its login with no setting."""

    @property
    def label(self) -> str:
        return self.name or self.use

    @property
    def overridden(self) -> bool:
        return any(argument.partition("=")[0] in self.overrides for argument in self.args)

    def describe(self) -> str:
        command = shlex.join([self.use, *self._chosen()])
        if self.overridden:
            return f"runs `{command}`, which may do whatever those arguments and the sandbox allow"
        return f"runs `{command}`, which {self.may}" + ("; its arguments may allow more" if self.args else "")

    def login_variables(self, env: Mapping[str, str]) -> list[str]:
        return [*self.own_login, *logins.borrowed(self._chosen(), self.own_paths(env), env)]

    def command(self, setting: Setting, *fixed: str) -> list[str]:
        """Return the command line: the fixed arguments, then the permissions, then the user's choices."""
        if setting.read_only:
            harmless = self.model_copy(update={"args": ()}) if self.overridden else self
            return [self.use, *fixed, *self.read_only, *harmless._chosen()]
        return [self.use, *fixed, *(() if self.overridden else self.permissions), *self._chosen()]

    def _chosen(self) -> list[str]:
        return [*(["--model", self.model] if self.model else []), *self.args]


def own_folder(env: Mapping[str, str], variable: str, default: str | Path = "") -> Path:
    """Return the folder that `variable` names, or else `default` in the home folder."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), default))


def keychains(env: Mapping[str, str]) -> list[Path]:
    """Return the folder of the user's keychains on macOS. A CLI that cannot save a renewed token loses its login."""
    folder = Path(env.get("HOME") or Path.home(), "Library/Keychains")
    return [folder] if folder.is_dir() else []


def home_of(setting: Setting, variable: str, default: str | Path = "") -> Path:
    """Return `own_folder` as a CLI that starts in this setting finds it."""
    return setting.place.root / own_folder(setting.place.env, variable, default)


def snapshot_folder(setting: Setting) -> list[str]:
    """Return the folder of a drain's input, if there is one. A CLI's file tools must be let into it."""
    path = setting.snapshot
    return [str(path if path.is_dir() else path.parent)] if path else []


def escape_at_signs(prompt: str) -> str:
    """Return the prompt for a CLI that would attach the file which a word after an at sign names."""
    escaped = re.sub(r"(?<!\\)@", r"\\@", prompt)
    return prompt if escaped == prompt else f"Below, read each at sign without the backslash before it.\n\n{escaped}"
