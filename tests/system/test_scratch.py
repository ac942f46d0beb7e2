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


def test_a_link_in_place_of_the_root_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    scratch_root().symlink_to(tmp_path)
    with pytest.raises(DonewhenError, match="not a folder of yours"), scratch_folder():
        pass
