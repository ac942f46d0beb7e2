"""An agent's project settings, into which a goal's hooks go. All else in the file is the user's."""

import contextlib
import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from donewhen.agents.hooks import HOOKS
from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile
from donewhen.system import files

DEADLINE, GRACE = 3600, 120
"""The hook ends its own audit after so many seconds, and has a few more to say so before the agent ends it."""
_MODULE = "donewhen.hook"
_FAILED = json.dumps({"systemMessage": "donewhen could not run its hook, so the goal is not proved."})


class Settings:
    def __init__(self, file: GoalFile, agent: str, home: Path) -> None:
        self.hooks = HOOKS[agent]
        self._goal = str(file.path)
        self._home = str(home)
        self.path = file.root / self.hooks.settings
        self._original = home / f"{agent}-settings.json"
        """The file as the user had it. Empty if there was none."""

    def read(self) -> dict[str, Any]:
        try:
            return _parsed(_content(self.path))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.path} cannot be read as settings, and is left as it is: {error}") from None

    @property
    def has_hook(self) -> bool:
        with contextlib.suppress(UsageError, OSError):
            data = self.read()
            groups = data.get("hooks", {}).get(self.hooks.stop, [])
            return self._others(groups) != groups and not data.get("disableAllHooks")
        return False

    def add(self) -> None:
        data = self._without_ours(self.read())
        if _MODULE.encode() not in _content(self.path):
            _write(self._original, _content(self.path))
        words = [sys.executable, "-P", "-m", _MODULE, self._goal, self._home, str(DEADLINE)]
        # To an agent, exit 2 or 127 means "go on", so the command ends with 0 even once donewhen is gone.
        command = f"{shlex.join(words)} || echo {shlex.quote(_FAILED)}"
        hook = {"type": "command", "command": command, "timeout": (DEADLINE + GRACE) * self.hooks.per_second}
        for event in ("SessionStart", self.hooks.stop):
            data.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [hook]})
        self._save(data)

    def remove(self) -> bool:
        """Take our hooks out, and say whether there were any.

        A file that is otherwise unchanged gets its bytes back.
        """
        if _MODULE.encode() not in _content(self.path):
            return False
        found = self.read()
        original = _content(self._original)
        data = self._without_ours(found)
        if data == found:
            return False
        if original and data == self._without_ours(_parsed(original)):
            _write(self.path, original)
        elif data or self.path.is_symlink():
            self._save(data)
        else:
            self.path.unlink()
            with contextlib.suppress(OSError):  # it holds more
                self.path.parent.rmdir()
        return True

    def _is_ours(self, hook: object) -> bool:
        """Tell whether a hook is this goal's. Either path will do, since the workspace may have moved or been reset."""
        command = str(hook.get("command")) if isinstance(hook, dict) else ""
        return _MODULE in command and any(f" {shlex.quote(path)} " in command for path in (self._goal, self._home))

    def _others(self, groups: list[Any]) -> list[Any]:
        others = []
        for group in groups:
            hooks = group.get("hooks") if isinstance(group, dict) else None
            if not isinstance(hooks, list) or not any(map(self._is_ours, hooks)):
                others.append(group)
            elif kept := [hook for hook in hooks if not self._is_ours(hook)]:
                others.append(group | {"hooks": kept})
        return others

    def _without_ours(self, data: dict[str, Any]) -> dict[str, Any]:
        events = dict(data.get("hooks", {}))
        for event in ("SessionStart", self.hooks.stop):
            events[event] = self._others(events.get(event, []))
            if not events[event]:
                del events[event]
        return data | {"hooks": events} if events else {key: value for key, value in data.items() if key != "hooks"}

    def _save(self, data: dict[str, Any]) -> None:
        indented = re.search(rb'\n([ \t]+)"', _content(self.path))
        content = json.dumps(data, indent=indented[1].decode() if indented else 2, ensure_ascii=False) + "\n"
        _write(self.path, content.encode(errors="backslashreplace"))


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _parsed(content: bytes) -> dict[str, Any]:
    data = json.loads(content.strip() or b"{}", object_pairs_hook=_without_repeats)
    if not isinstance(data, dict) or not isinstance(events := data.get("hooks", {}), dict):
        raise ValueError("it and its `hooks` must be JSON objects")
    for event in ("SessionStart", *(hooks.stop for hooks in HOOKS.values())):
        if not isinstance(events.get(event, []), list):
            raise ValueError(f"`hooks.{event}` must be a list")
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it has a key twice, and one of them would be lost")
    return dict(pairs)


def _write(path: Path, content: bytes) -> None:
    """Write the file that `path` leads to. Settings may hold secrets, so a new file is private."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_whole(path, content, new_mode=0o600)
