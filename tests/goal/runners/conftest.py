import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from donewhen.goal.checks import tests
from donewhen.goal.checks.context import CheckContext
from donewhen.system import process
from donewhen.workspace.workspace import Workspace
from support import unconfined

PACKAGES = [
    "vitest@3",
    "@vitest/coverage-v8@3",
    "jest@29",
    "jest-junit@16",
    "mocha@11",
    "tsx@4",
    "c8@10",
    "cross-env@7",
    "pnpm@9",
    "yarn@1",
]


class Folder:
    """A project on which a `tests` check is judged, with no goal and no server."""

    def __init__(self, home):
        self.home, self.root = home, home / "my project"
        self.root.mkdir()
        self.env = process.inherited_environment()
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"

    def needing(self, *programs):
        for program in programs:
            if not shutil.which(program, path=self.env["PATH"]):
                pytest.skip(f"{program} is not installed")
        return self

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(content)
        return self

    def judge(self, command, selection=None, **options):
        check = tests.Tests(tests=command, **{"timeout": 120} | options)
        workspace = Workspace(self.root, None, self.home, self.home, [])
        place = unconfined(workspace.root, self.env)
        return check.judge(CheckContext(workspace, None, place, [check], selection=selection))

    def results(self, command, **options):
        verdict = self.judge(command, **options)
        assert verdict.report, verdict
        assert len({case.id for case in verdict.report.cases}) == len(verdict.report.cases)
        return {case.id: case.result for case in verdict.report.cases}

    def says(self, command, status, evidence="", **options):
        verdict = self.judge(command, **options)
        assert verdict.status == status and evidence in verdict.evidence, verdict
        return verdict


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def node_modules(tmp_path_factory):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    home = tmp_path_factory.mktemp("npm")
    subprocess.run(
        ["npm", "install", "--silent", "--no-audit", "--prefer-offline", "--prefix", home, *PACKAGES], check=True
    )
    return home / "node_modules"


@pytest.fixture
def js(folder, node_modules):
    (folder.root / "node_modules").symlink_to(node_modules)
    folder.env["PATH"] += f"{os.pathsep}{node_modules / '.bin'}"
    return folder.write({"package.json": "{}"})
