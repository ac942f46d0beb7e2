import functools
import os
import subprocess
import sys
import tempfile

import pytest

from donewhen.errors import DonewhenError
from donewhen.system.scratch import scratch_folder, scratch_root

DIES = """
import os
from pathlib import Path
from donewhen.system import scratch
with scratch.{} as folder:
    (folder / "locked").mkdir(0o500)
    os.kill(os.getpid(), 9)
"""
DIES_WHILE_CLEARING = """
import os, sys
from donewhen.system.scratch import scratch_folder
def die_before_the_last(event, _):
    if event == "os.rmdir" and len(list(folder.glob("copy-*"))) == 1:
        os.kill(os.getpid(), 9)
with scratch_folder() as folder:
    for number in range(200):
        (folder / f"copy-{number}").mkdir()
    sys.addaudithook(die_before_the_last)
"""
DIES_WHILE_WRITING = """
import os, sys
from pathlib import Path
from donewhen.system.scratch import write_users_file
sys.addaudithook(lambda event, paths: event == "os.rename" and paths[1] == "tasks.md" and os.kill(os.getpid(), 9))
write_users_file(Path("tasks.md"), b"- [x] one")
"""


def test_the_folder_of_a_killed_command_is_cleared_and_one_in_use_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as first:
        subprocess.run(
            [sys.executable, "-c", DIES.format("scratch_folder()")], env=os.environ | {"TMPDIR": str(tmp_path)}
        )
        assert len(os.listdir(scratch_root())) == 2
        with scratch_folder() as second:
            assert set(scratch_root().iterdir()) == {first, second}
    assert not os.listdir(scratch_root())


def test_a_killed_commands_folder_among_the_users_files_is_cleared_too(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (work := tmp_path / "work").mkdir()
    dies = DIES.format("scratch_folder_in(Path.cwd())")
    subprocess.run([sys.executable, "-c", dies], cwd=work, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(os.listdir(work)) == 1
    with scratch_folder():
        assert not os.listdir(work)


def test_a_command_that_is_killed_while_it_clears_its_folder_leaves_the_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    subprocess.run([sys.executable, "-c", DIES_WHILE_CLEARING], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(os.listdir(scratch_root())) == 1
    with scratch_folder() as folder:
        assert list(scratch_root().iterdir()) == [folder]


def test_a_kill_while_a_users_file_is_written_leaves_it_whole_and_nothing_that_git_sees(tmp_path):
    subprocess.run(["git", "init", "-q", work := tmp_path / "work"], check=True)
    (work / "tasks.md").write_text("- [ ] one")
    ended = subprocess.run(
        [sys.executable, "-c", DIES_WHILE_WRITING], cwd=work, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert ended.returncode == -9
    assert (work / "tasks.md").read_text() == "- [ ] one"
    assert subprocess.check_output(["git", "status", "--short"], cwd=work, text=True) == "?? tasks.md\n"


def test_folders_deeper_than_pythons_stack_are_cleared(tmp_path, monkeypatch, request):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as folder:
        subprocess.run(["mkdir", "-p", "a/" * 400], cwd=folder, check=True)
        request.addfinalizer(functools.partial(sys.setrecursionlimit, sys.getrecursionlimit()))
        sys.setrecursionlimit(400)  # a path that is deep enough for the usual limit is too long for macOS
    assert not os.listdir(scratch_root())


def test_a_link_in_place_of_the_root_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    scratch_root().symlink_to(tmp_path)
    with pytest.raises(DonewhenError, match="not a folder of yours"), scratch_folder():
        pass
