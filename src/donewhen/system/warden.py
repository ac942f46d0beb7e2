"""Runs one command, and outlives it just long enough to end all that it started.

Its arguments are:

    LIFELINE_FD RECEIPT_FD STOP_SIGNAL MARKER PSUTIL_FOLDER GOALS FENCE [WRITABLE]... -- COMMAND

The lifeline is a pipe from the runner. When it closes, on purpose or by `kill -9`, the command is stopped.
The warden writes the command's process id to the receipt, and last of all a dot, so that a crash of its own is not
taken for the command's exit.
GOALS names the goals that the command works for, to whoever looks at the list of processes.
FENCE says what Landlock is to keep in: nothing, signals, or signals and all writes but those to WRITABLE.
A warden starts for every command, so it imports next to nothing until there is something to sweep.
"""

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # the same without enums, whose import takes as long as Python's own start

GRACE = 5
NOTHING = "nothing"
SIGNALS = "signals"
WRITES = "writes"
_SET_CHILD_SUBREAPER = 36
_SET_NO_NEW_PRIVS = 38
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
# Landlock's rights: to write a file, to cut one short, and to make, remove or move the entries of a folder.
_WRITE_FILE = 1 << 1
_TRUNCATE = 1 << 14
_CHANGE_FOLDER = 0b11_1111_1111 << 4
_SCOPE_SIGNALS = 2


def sweep(marker: str, *, descendants: bool = False) -> None:
    """End every process with NAME=VALUE in its environment, and if asked, every descendant of this one."""
    import contextlib

    import psutil

    name, _, value = marker.partition("=")
    me = psutil.Process()

    def has_marker(process: psutil.Process) -> bool:
        try:
            return process.environ().get(name) == value
        except (psutil.Error, OSError, SystemError):  # on macOS, psutil raises the last two if it is just ending
            return False

    for signum in (signal.SIGTERM, *[signal.SIGKILL] * 10):
        found = set(filter(has_marker, psutil.process_iter()))
        found.update(me.children(recursive=True) if descendants else ())
        found -= {me, me.parent()}  # bubblewrap, above a warden, has the marker too
        if not found:
            return
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signum)
        psutil.wait_procs(list(found), timeout=1)


def _libc(function: str, *arguments: int | bytes) -> int:
    import ctypes

    wide = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function} {arguments[0]!r}: {os.strerror(ctypes.get_errno())}")
    return result


def _adopt_orphans() -> bool:
    try:
        return sys.platform == "linux" and _libc("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    except OSError:
        return False


def landlock_version() -> int:
    """Return the version of Landlock that the kernel offers, or 0."""
    try:
        return _libc("syscall", _CREATE_RULESET, 0, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


def _ruleset(fence: str, *writable: str) -> int | None:
    """Build the Landlock rules for the command, and return their file descriptor."""
    if fence == NOTHING:
        return None
    import struct

    version = landlock_version()
    on_files = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    handled = on_files | _CHANGE_FOLDER if fence == WRITES else 0
    scopes = _SCOPE_SIGNALS if version >= 6 else 0
    if not handled and not scopes:
        return None
    ruleset = _libc("syscall", _CREATE_RULESET, struct.pack("=QQQ", handled, 0, scopes), 24, 0)
    for path in filter(os.path.exists, writable):
        opened = os.open(path, os.O_PATH)
        rights = handled if os.path.isdir(path) else on_files
        _libc("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, opened), 0)
        os.close(opened)
    return ruleset


def _reap(ended: dict[int, int]) -> bool:
    """Collect the children that have ended. False once none is left."""
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return False
    return True


def _watch(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _start(argv: tuple[str, ...], restored: set[int], ruleset: int | None) -> int:
    """Fork and exec, since some builds of Python cannot start a session through `posix_spawn`."""
    pid = os.fork()
    if pid:
        return pid
    os.setsid()
    for signum in restored:
        signal.signal(signum, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        if ruleset is not None:
            _libc("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            _libc("syscall", _RESTRICT_SELF, ruleset, 0)
        os.execvp(argv[0], argv)
    except OSError as error:
        absent = isinstance(error, FileNotFoundError)
        print(f"{argv[0]}: {'command not found' if absent else error.strerror}", file=sys.stderr, flush=True)
        os._exit(127 if absent else 126)


def _report(receipt: str, news: bytes) -> None:
    try:  # noqa: SIM105  # contextlib is slow to import
        os.write(int(receipt), news)
    except BrokenPipeError:  # the runner is gone
        pass


def _guard(
    lifeline: str, receipt: str, stop_signal: str, marker: str, psutil_folder: str, _goals: str, *rest: str
) -> int:
    fence = rest[: rest.index("--")]
    argv = rest[rest.index("--") + 1 :]
    adopting = _adopt_orphans()
    awaited = {signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGALRM}
    signal.signal(signal.SIGCHLD, lambda *_: None)  # macOS drops a signal that is ignored by default
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    os.set_inheritable(int(lifeline), False)
    pid = _start(argv, {*awaited, signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT}, _ruleset(*fence))
    _report(receipt, b"%d" % pid)
    _thread.start_new_thread(_watch, (int(lifeline),))

    ended: dict[int, int] = {}
    stopping = False
    while pid not in ended:
        received = signal.sigwait(awaited)
        if received == signal.SIGCHLD:
            _reap(ended)
        elif received == signal.SIGALRM:
            os.kill(pid, signal.SIGKILL)
        elif not stopping:
            stopping = True
            os.kill(pid, int(stop_signal))
            signal.alarm(GRACE)
    if _reap(ended) or not adopting:
        try:  # noqa: SIM105  # on macOS the system's own programs hide their environment, and so their marker
            os.killpg(pid, signal.SIGTERM)
        except OSError:
            pass
        sys.path.append(psutil_folder)
        sweep(marker, descendants=True)
    if stopping:  # some programs answer a signal with exit 0
        return 128 + int(stop_signal)
    return ended[pid] if ended[pid] >= 0 else 128 - ended[pid]


def main(lifeline: str, receipt: str, *orders: str) -> None:
    os.set_inheritable(int(receipt), False)
    code = _guard(lifeline, receipt, *orders)
    _report(receipt, b".")
    os._exit(code)
