"""Calls git so that the user's hooks, identity, signing and stat shortcuts play no part."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.system import cancel, text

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
    "core.packedRefsTimeout=20000",  # tasks that run side by side wait for each other's locks
    "reftable.lockTimeout=20000",
)
_RUN_NO_HOOK = {
    *("cat-file", "check-attr", "check-ignore", "commit-tree", "config", "diff-files", "diff-tree", "for-each-ref"),
    *("hash-object", "log", "ls-files", "ls-tree", "merge-base", "merge-file", "mktree", "rev-list", "rev-parse"),
}
"""The usual commands that write neither an index nor a ref."""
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
_POLL = 0.5
GITLINK = "160000"


class GitError(DonewhenError):
    pass


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Wait with no time limit once git has closed its output. A limit polls, which slows every call."""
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
        self.folder = folder
        self.env = env

    def within(self, folder: Path) -> "Git":
        """Return the same git, run in another folder."""
        return Git(folder, **self.env)

    def but(self, **env: str) -> "Git":
        return Git(self.folder, **self.env | env)

    def setting(self, settings: Mapping[str, str]) -> "Git":
        """Return git with these settings on top of the user's. The programs that git starts get them too."""
        first = int(self.env.get("GIT_CONFIG_COUNT") or os.environ.get("GIT_CONFIG_COUNT") or 0)
        env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings.items(), first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.but(**env)

    def without_hooks(self, command: str) -> "Git":
        """Return git with the hooks in its settings turned off. `core.hooksPath` stops only those that are files."""
        if command in _RUN_NO_HOOK:
            return self
        keys = self.paths("config", "--name-only", "--get-regexp", r"^hook\..*\.event$", ok=(0, 1, 128))
        return self.setting({key.removesuffix("event") + "enabled": "false" for key in keys}) if keys else self

    def __call__(self, *args: str, given: Iterable[str] = (), ok: tuple[int, ...] = (0,)) -> str:
        """Return git's output. `given` goes to its stdin, each item ended by NUL."""
        done = self.run(*args, stdin="".join(f"{item}\0" for item in given), ok=ok)
        return os.fsdecode(done.stdout.removesuffix(b"\n"))

    def command(self, *args: str) -> list[str]:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return ["git", *settings, *args]

    @property
    def variables(self) -> dict[str, str]:
        return _ENVIRONMENT | self.env

    def run(
        self, *args: str, stdin: str | bytes = "", ok: tuple[int, ...] = (0,), may_ask: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command to its end. Only with `may_ask` does it have the terminal, to ask for a passphrase."""
        if not self.folder.is_dir():
            raise DonewhenError(f"the workspace {self.folder} is gone")
        with self.without_hooks(args[0])._start(args, os.fsencode(stdin), has_terminal=may_ask) as git:
            try:
                stdout, stderr = self._output(git, args[0])
            finally:
                if git.poll() is None:  # with its filters, and so that it removes its locks
                    os.kill(git.pid if may_ask else -git.pid, signal.SIGTERM)
        if git.returncode not in ok:
            raise GitError(f"git {args[0]} failed in {self.folder}: {text.one_line(stderr, 600)}")
        return subprocess.CompletedProcess(args, git.returncode, stdout, stderr)

    def _start(self, args: Iterable[str], stdin: bytes, *, has_terminal: bool) -> _Process:
        ignored = ignored_variables()
        env = {name: value for name, value in os.environ.items() if name not in ignored} | self.variables
        # A file, since `communicate` does not go on feeding a pipe after it has timed out once.
        with tempfile.TemporaryFile() if stdin else open(os.devnull, "r+b") as given:
            given.write(stdin)
            given.seek(0)
            try:
                return _Process(
                    self.command(*args),
                    cwd=self.folder,
                    env=env,
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=not has_terminal,
                )
            except FileNotFoundError:
                raise DonewhenError("git is not installed, or not on PATH") from None

    def _output(self, git: _Process, command: str) -> tuple[bytes, bytes]:
        """Wait for git. A call that begins after a cancellation is cleaning up, and so runs to its end."""
        is_cleaning_up = cancel.is_requested()
        deadline = time.monotonic() + TIME_LIMIT
        while (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return git.communicate(timeout=min(left, _POLL))
            if not is_cleaning_up:
                cancel.check()
        raise GitError(f"git {command} in {self.folder} did not end in {text.duration(TIME_LIMIT)}")

    def write_tree(self) -> str:
        """Store an index that was read from a tree. What a partial clone lacks of it is not downloaded."""
        return self("write-tree", "--missing-ok")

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
        """Return the NUL-separated output of a command that takes `-z`."""
        return self(args[0], "-z", *args[1:], given=given, ok=ok).split("\0")[:-1]

    def resolve(self, revision: str) -> str | None:
        return self("rev-parse", "--quiet", "--verify", "--end-of-options", revision, ok=(0, 1, 128)) or None
