import os
import shutil
import subprocess
import sys

import pytest

from donewhen.errors import DonewhenError
from donewhen.system import process, warden
from support import is_alive, unconfined, until


def run(tmp_path, *argv, timeout=60):
    said = bytearray()
    ended = process.run(argv, unconfined(tmp_path, os.environ), timeout=timeout, stdout=said.extend)
    return ended, said.decode()


def test_a_command_gets_none_of_the_variables_that_nested_blocks_set_for_us():
    inherited = process.inherited_environment()
    with process.set_for_ourselves({"OUTER": "1"}), process.set_for_ourselves({"OUTER": "2", "INNER": "1"}):
        assert process.inherited_environment() == inherited


def test_a_killed_warden_leaves_no_stray_whose_variables_cannot_be_seen(tmp_path):
    with pytest.raises(DonewhenError, match="killed by signal 9"):
        run(tmp_path, "bash", "-c", "env -i sleep 60 & echo $! > pid; sleep 0.5; kill -9 $PPID")
    until(lambda: not is_alive((tmp_path / "pid").read_text()), 30)


def test_a_sweep_goes_on_past_a_process_that_psutil_cannot_read(monkeypatch):
    def environ(self):
        if self.pid != stray.pid:
            raise SystemError("<built-in function proc_environ> returned a result with an exception set")
        return {"STRAY": "1"} if is_alive(self.pid) else {}

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stray:
        monkeypatch.setattr("psutil.Process.environ", environ)
        warden.sweep("STRAY=1")
        assert not is_alive(stray.pid)


def test_a_script_gets_the_library_paths_that_macos_takes_from_bash(tmp_path):
    (tmp_path / "bash").write_text(f'#!/bin/sh\nunset DYLD_LIBRARY_PATH; exec {shutil.which("bash")} "$@"\n')
    (tmp_path / "bash").chmod(0o755)
    place = unconfined(tmp_path, {"PATH": str(tmp_path), "DYLD_LIBRARY_PATH": "/a b/$c"})
    assert process.run_script("test \"$DYLD_LIBRARY_PATH\" = '/a b/$c'", place) is None


def pythons():
    """Every Python 3.11 or later on PATH: builds differ in the system calls that they offer."""
    found = {os.path.realpath(f"{folder}/python3") for folder in os.get_exec_path()} | {
        os.path.realpath(sys.executable)
    }
    is_recent = "import sys; sys.exit(sys.version_info < (3, 11))"
    return [path for path in sorted(found) if os.path.isfile(path) and not subprocess.call([path, "-c", is_recent])]


def test_command_gets_a_session_and_plain_signals_under_every_python(tmp_path, monkeypatch):
    script = "import os, signal as s; print(os.getsid(0) == os.getpid(), s.pthread_sigmask(s.SIG_BLOCK, ())); exit(3)"
    ours = sys.executable
    for python in pythons():
        monkeypatch.setattr(sys, "executable", python)
        ended, said = run(tmp_path, ours, "-c", script)
        assert (ended.code, said) == (3, "True set()\n"), python
        assert run(tmp_path, "bash", "-o", "pipefail", "-c", "yes | true")[0].code == 141, python


def test_program_that_cannot_start_gets_a_shells_exit_code(tmp_path):
    (tmp_path / "data").touch()
    ended, said = run(tmp_path, "no-such-program")
    assert (ended.code, said) == (127, "no-such-program: command not found\n")
    assert run(tmp_path, "./data")[0].code == 126


def test_timeout_and_strays(tmp_path):
    ended, said = run(tmp_path, "sh", "-c", "sleep 60 & echo $!; wait", timeout=1)
    assert ended.stopped == process.TIMED_OUT and not is_alive(said)


def test_crash_of_the_warden_is_not_the_commands_failure(tmp_path, monkeypatch):
    (tmp_path / "warden.py").write_text("raise NotImplementedError('setsid unavailable')")
    monkeypatch.setattr(warden, "__file__", str(tmp_path / "warden.py"))
    with pytest.raises(DonewhenError, match=r"donewhen's own .* setsid unavailable"):
        run(tmp_path, "true")


def test_killed_warden_is_named_and_leaves_nothing_running(tmp_path):
    with pytest.raises(DonewhenError, match="killed by signal 9"):
        run(tmp_path, "sh", "-c", "echo $$ > pid; kill -9 $PPID; exec sleep 60")
    assert not is_alive((tmp_path / "pid").read_text())


def test_what_we_set_for_ourselves_is_not_inherited(monkeypatch):
    monkeypatch.setenv("no_proxy", "theirs")
    monkeypatch.delenv("all_proxy", raising=False)
    before, inherited = dict(os.environ), process.inherited_environment()
    with process.set_for_ourselves({"no_proxy": "ours", "all_proxy": "ours"}):
        assert os.environ["no_proxy"] == "ours" and process.inherited_environment() == inherited
    assert dict(os.environ) == before
