"""Calls git so that the user's hooks, identity, signing and stat shortcuts play no part."""

import os
import re
import signal
import subprocess
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.system import text

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "index.sparse=false",
    "core.bigFileThreshold=16m",  # streamed, and so not held in memory
    "gc.auto=0",
)
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
    "LANGUAGE": "C",
    **{f"GIT_{role}_NAME": "donewhen" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "donewhen@localhost" for role in ("AUTHOR", "COMMITTER")},
}
# Of git's variables, only those that say where the user's settings are, or how to reach a remote, are obeyed.
_OBEYED = re.compile(
    r"GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_|VALUE_)|SSH|SSL|HTTP|PROXY|ASKPASS|LFS|EXEC_PATH|ALLOW_PROTOCOL"
    r"|CEILING_DIRECTORIES|DISCOVERY_ACROSS_FILESYSTEM)"
)
TIME_LIMIT = 900
"""Seconds that one call may take. A stalled filter or remote would otherwise hold the goal for ever."""
GITLINK = "160000"


class GitError(DonewhenError):
    pass


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Git has ended once its output is closed. A wait with a time limit polls, which slows every call."""
        return super().wait(timeout if self.stdout and not self.stdout.closed else None)


def borrow_objects(folder: Path, lenders: Iterable[Path]) -> None:
    """Make an object folder through which git also reads those of `lenders`."""
    (folder / "info").mkdir(parents=True, exist_ok=True)
    (folder / "info/alternates").write_bytes(b"".join(os.fsencode(lender) + b"\n" for lender in lenders))


def ignored_variables() -> list[str]:
    """List the inherited variables that donewhen's own calls of git must not see."""
    return [name for name in os.environ if name.startswith("GIT_") and not _OBEYED.match(name)]


class Git:
    def __init__(self, folder: Path, **env: str) -> None:
        self.folder, self.env = folder, env

    def but(self, **env: str) -> "Git":
        return Git(self.folder, **self.env | env)

    def setting(self, settings: Mapping[str, str]) -> "Git":
        """Return git with these settings on top of the user's. The programs that git starts get them too."""
        first = int(self.env.get("GIT_CONFIG_COUNT") or os.environ.get("GIT_CONFIG_COUNT") or 0)
        env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings.items(), first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.but(**env)

    def __call__(self, *args: str, given: Iterable[str] = (), ok: tuple[int, ...] = (0,)) -> str:
        """Git's output. `given` goes to its stdin, each item ended by NUL."""
        done = self.run(*args, stdin="".join(f"{item}\0" for item in given), ok=ok)
        return os.fsdecode(done.stdout.removesuffix(b"\n"))

    def command(self, *args: str) -> list[str]:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return ["git", *settings, *args]

    @property
    def variables(self) -> dict[str, str]:
        return _ENVIRONMENT | self.env

    def run(
        self, *args: str, stdin: str | bytes = "", ok: tuple[int, ...] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        if not self.folder.is_dir():
            raise DonewhenError(f"the workspace {self.folder} is gone")
        ignored, pipe = ignored_variables(), subprocess.PIPE
        env = {name: value for name, value in os.environ.items() if name not in ignored} | self.variables
        try:
            git = _Process(
                self.command(*args), cwd=self.folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0
            )
        except FileNotFoundError:
            raise DonewhenError("git is not installed, or not on PATH") from None
        with git:
            try:
                stdout, stderr = git.communicate(os.fsencode(stdin), TIME_LIMIT)
            except subprocess.TimeoutExpired:
                raise GitError(f"git {args[0]} in {self.folder} did not end in {text.duration(TIME_LIMIT)}") from None
            finally:
                if git.poll() is None:
                    os.killpg(git.pid, signal.SIGTERM)  # with its filters, and so that it removes its locks
        if git.returncode not in ok:
            raise GitError(f"git {args[0]} failed in {self.folder}: {text.one_line(stderr, 600)}")
        return subprocess.CompletedProcess(args, git.returncode, stdout, stderr)

    def filters(self) -> dict[str, str]:
        """Return the settings that name the programs through which git passes files."""
        found = self.paths("config", "--get-regexp", r"^filter\.", ok=(0, 1))
        settings = (entry.partition("\n") for entry in found)
        return {key: value if has_value else "true" for key, has_value, value in settings}

    def filter_of(self, paths: Collection[str]) -> dict[str, str]:
        """Return the name of the filter for each of these paths that has one."""
        found = self.paths("check-attr", "--stdin", "filter", given=paths) if paths else []
        named = zip(found[::3], found[2::3], strict=True)
        return {path: name for path, name in named if name not in ("unspecified", "unset")}

    def with_only(self, filters: Mapping[str, str] | None) -> "Git":
        """Return git with these filters and no others, whatever its settings say now. None allows them all."""
        if filters is None:
            return self
        return self.setting(dict.fromkeys(self.filters(), "") | dict(filters))

    def paths(self, *args: str, given: Iterable[str] = (), ok: tuple[int, ...] = (0,)) -> list[str]:
        """The NUL-separated output of a command that takes `-z`."""
        return self(args[0], "-z", *args[1:], given=given, ok=ok).split("\0")[:-1]

    def resolve(self, revision: str) -> str | None:
        return self("rev-parse", "--quiet", "--verify", "--end-of-options", revision, ok=(0, 1, 128)) or None
