import os
import subprocess
import sys
import tempfile

import pytest

from donewhen.errors import DonewhenError
from donewhen.system.scratch import scratch_folder, scratch_root

DIES = """
import os
from donewhen.system.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "locked").mkdir(0o500)
    os.kill(os.getpid(), 9)
"""


def test_the_folder_of_a_killed_command_is_cleared_and_one_in_use_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as first:
        subprocess.run([sys.executable, "-c", DIES], env=os.environ | {"TMPDIR": str(tmp_path)})
        assert len(os.listdir(scratch_root())) == 2
        with scratch_folder() as second:
            assert set(scratch_root().iterdir()) == {first, second}
    assert not os.listdir(scratch_root())


def test_a_link_in_place_of_the_root_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    scratch_root().symlink_to(tmp_path)
    with pytest.raises(DonewhenError, match="not a folder of yours"), scratch_folder():
        pass
