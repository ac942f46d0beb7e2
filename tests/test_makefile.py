import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("python", "said"),
    [
        ("exit 1", "needs Python 3.11 or later"),
        (
            'test "$1" = -c && exit; mkdir -p "$3/bin"; touch "$3/bin/python"; echo no ensurepip >&2; exit 1',
            "no ensurepip",
        ),
    ],
    ids=["too old", "cannot make an environment"],
)
def test_make_demo_with_an_unfit_python_says_so_and_leaves_no_environment(tmp_path, python, said):
    (tmp_path / "python").write_text(f"#!/bin/sh\n{python}\n")
    (tmp_path / "python").chmod(0o755)
    argv = ["make", "demo", f"PYTHON={tmp_path}/python", f"VENV={tmp_path}/venv"]
    done = subprocess.run(argv, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode and said in done.stderr
    assert not (tmp_path / "venv").exists()
