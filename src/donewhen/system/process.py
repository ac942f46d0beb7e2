"""Runs a child process in its sandbox and under a warden, so that nothing it starts outlives it.

The warden runs inside bubblewrap or Seatbelt. So it signals the command itself and sees the command's own exit code,
and a sandbox that fails to start leaves no receipt.
"""

import contextlib
import functools
import json
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.system import cancel, text, warden
from donewhen.system.output import Log, Sink
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox

TRY_LATER = 75
CANNOT_START = (126, 127)
TIMED_OUT = "timed out"

_TICK = 0.2
_INSIDE = "DONEWHEN_INSIDE_"
_USERS_OWN = "DONEWHEN_USERS_OWN"
_PER_RUN = {f"DONEWHEN_{name}" for name in ("BASE", "ENVELOPE", "JUNIT", "SNAPSHOT", "SNAPSHOT_ID", "USAGE")}
_OF_A_GIT_HOOK = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE"),
    *("GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG", "GIT_CONFIG_PARAMETERS"),
)
"""The variables that tie git to one repository. They would lead a check into the user's, wherever it runs git."""


@dataclass(frozen=True)
class Exit:
    code: int
    seconds: float
    stopped: str | None
    """Why it was stopped, if it did not end by itself."""


def inherited_environment() -> dict[str, str]:
    """Return this process's environment, less Prefect's settings and what an outer goal or a git hook gave it."""
    env = dict(os.environ)
    env |= json.loads(env.pop(_USERS_OWN, "{}"))
    dropped = {*_PER_RUN, *_OF_A_GIT_HOOK}
    return {k: v for k, v in env.items() if v is not None and not k.startswith("PREFECT_") and k not in dropped}


@contextlib.contextmanager
def set_for_ourselves(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables for this process and the flows that it starts. Checks and agents get the user's own."""
    before = {name: os.environ.get(name) for name in (*variables, _USERS_OWN)}
    users_own = before | json.loads(before[_USERS_OWN] or "{}")  # an outer block knows better
    os.environ.update({**variables, _USERS_OWN: json.dumps(users_own)})
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def run(
    argv: Sequence[str],
    place: Place,
    *,
    timeout: float,
    stdout: Sink,
    stderr: Sink | None = None,
    stdin: Path = Path(os.devnull),
    marker: str | None = None,
    stop_signal: int = signal.SIGTERM,
    tick: Callable[[], str | None] = lambda: None,
) -> Exit:
    """Run to the end. `tick` is called several times a second, and stops the process by returning a reason.

    Without `stderr`, both streams go to `stdout`. `marker` is a NAME=VALUE by which `warden.sweep` finds strays.
    Raises DonewhenError if the warden or the sandbox failed, since how the command fared is then not known.
    Raises Interrupted if the work is cancelled, once the process has ended.
    """
    cancel.check()
    marker = marker or f"DONEWHEN_PROCESS_{uuid.uuid4().hex}=1"
    name, _, value = marker.partition("=")
    started = ticked = time.monotonic()
    stopped = None
    sandbox = _with_handed_files(place.sandbox, place.env)
    start = [*sandbox.prefix(place.root), *_warden()]
    goals = " ".join(variable for variable in place.env if variable.startswith(_INSIDE))
    theirs, ours = os.pipe()
    our_receipt, their_receipt = os.pipe()
    os.set_blocking(our_receipt, False)
    orders = [str(theirs), str(their_receipt), f"{stop_signal:d}", marker, _psutil_folder(), goals, *sandbox.fence()]
    ending = bytearray()

    def take_errors(chunk: bytes) -> None:
        ending[:] = (ending + chunk[-1000:])[-1000:]
        (stderr or stdout)(chunk)

    with open(ours, "wb") as lifeline, open(our_receipt, "rb", 0) as receipt, selectors.DefaultSelector() as selector:
        with open(theirs, "rb"), open(their_receipt, "wb"), stdin.open("rb") as source:
            # Bubblewrap dies with the thread that starts it, so this thread must be the one that waits.
            process = subprocess.Popen(
                [*start, *orders, "--", *_with_library_paths([*map(place.translate, argv)], place.env)],
                cwd=place.root,
                env={**sandbox.variables(place.env), name: value},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if stderr else subprocess.STDOUT,
                pass_fds=[theirs, their_receipt],
                start_new_session=True,
            )
        with process:
            for pipe, sink in ((process.stdout, stdout if stderr else take_errors), (process.stderr, take_errors)):
                if pipe:
                    selector.register(pipe, selectors.EVENT_READ, sink)
            try:
                while _pump(selector, process):
                    cancel.check()
                    if not stopped and (now := time.monotonic()) - ticked >= min(_TICK, timeout):
                        ticked = now
                        if stopped := TIMED_OUT if now - started >= timeout else tick():
                            lifeline.close()
            finally:
                # An interrupted agent still prints what it used, so go on reading until its warden is done.
                lifeline.close()
                while _pump(selector, process):
                    pass
        group, has_reported, _ = (receipt.read(100) or b"").partition(b".")
    if not has_reported:
        _end_strays(int(group or 0), marker)
    cancel.check()  # the same signal may have reached the command, whose exit then says nothing
    if not has_reported:
        cause = text.one_line(text.last_line(text.safe(bytes(ending))))
        if process.returncode < 0:
            cause = f"it was killed by signal {-process.returncode}"
        raise DonewhenError(f"donewhen's own process that watches over `{argv[0]}` failed: {cause}")
    return Exit(process.returncode, time.monotonic() - started, stopped)


def _end_strays(group: int, marker: str) -> None:
    """End what a dead warden has left. The marker is not enough, since macOS hides it in its own programs."""
    if group:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    warden.sweep(marker)


def _with_library_paths(argv: list[str], env: Mapping[str, str]) -> list[str]:
    """Have a bash script set the `DYLD_` variables again, which macOS takes from its own programs, bash among them."""
    lost = [f"{name}={value}" for name, value in env.items() if re.fullmatch(r"DYLD_\w+", name)]
    if not lost or argv[0] != "bash" or argv[-2:-1] != ["-c"]:
        return argv
    return [*argv[:-1], f"export {shlex.join(lost)}; {argv[-1]}"]


def _with_handed_files(sandbox: Sandbox, env: Mapping[str, str]) -> Sandbox:
    """Open the sandbox for the files that donewhen hands to an agent through its variables."""
    if envelope := env.get("DONEWHEN_ENVELOPE"):
        sandbox = sandbox.showing(Path(envelope))
    if usage := env.get("DONEWHEN_USAGE"):
        sandbox = sandbox.writing(Path(usage).parent)
    return sandbox


def _warden() -> list[str]:
    """Return the command that starts a warden. It is imported, since a script would be compiled anew each time."""
    code = "import sys; sys.path.append(sys.argv[1]); import warden; warden.main(*sys.argv[2:])"
    return [sys.executable, "-I", "-S", "-B", "-c", code, str(Path(warden.__file__).parent)]


def _psutil_folder() -> str:
    """Return the folder from which psutil is imported, without the cost of importing it."""
    found = find_spec("psutil")
    assert found and found.origin
    return str(Path(found.origin).parents[1])


def _pump(selector: selectors.BaseSelector, process: subprocess.Popen[bytes]) -> bool:
    """Pass on what is ready. False once the process has ended, even if a stray holds a pipe open."""
    if not selector.get_map():
        process.wait()
        return False
    ended = process.poll() is not None
    for key, _ in selector.select(0 if ended else _TICK):
        if chunk := os.read(key.fd, 1 << 20):
            key.data(chunk)
        else:
            selector.unregister(key.fileobj)
    return not ended


def run_script(script: str, place: Place, timeout: float = 1800) -> str | None:
    """Run a bash script. Return what went wrong, or None if it ran well."""
    log = Log()
    ended = run(bash(script), place, timeout=timeout, stdout=log.write)
    log.close()
    if not ended.code:
        return None
    cause = ended.stopped or f"exited {ended.code}"
    output = log.excerpt(20_000)
    refusal = place.sandbox.refused_write(output)
    return f"`{script}` {cause}: {refusal or text.last_line(log.excerpt(1000))}"


def bash(script: str) -> list[str]:
    """Return the command that runs a script, and ends it at the first step that fails."""
    if _has_old_bash(os.environ.get("PATH")):
        from donewhen.system.shell import old_bash  # its parser is slow to import

        script = old_bash.adapted(script)
    return ["bash", "-e", "-o", "pipefail", "-c", script]


@functools.cache
def _has_old_bash(path: str | None) -> bool:
    if not (program := shutil.which("bash", path=path)):
        return False
    said = subprocess.run([program, "--version"], capture_output=True, start_new_session=True).stdout
    return bool(re.match(rb"\D*(3\.|4\.0\.)", said))
