"""A project with its Workspace, for tests of trees and copies that need no server."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.repository import Repository
from donewhen.workspace.workspace import Workspace
from support import Project, unconfined

BREAK = "sed 's/a + b/a - b/' {0} > edited && cat edited > {0} && rm edited"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


class Folder(Project):
    def __init__(self, folder, name="work"):
        super().__init__(folder, name=name)
        self.folder, self._workspace = folder, None
        self.env.pop("VIRTUAL_ENV", None)
        self.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "protocol.file.allow", "GIT_CONFIG_VALUE_0": "always"}

    @property
    def workspace(self):
        self._workspace = self._workspace or self.new_workspace()
        return self._workspace

    def new_workspace(self):
        scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=self.folder))
        return Workspace(self.root, Repository.around(self.root), scratch, scratch, [])

    def everything(self):
        """Each file and link of the workspace and of what lies beside it. Git's objects only ever grow."""
        found = {}
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith("scratch-") and name != "objects"]
            for path in (Path(parent, name) for name in (*folders, *names)):
                if os.path.islink(path):
                    found[path] = os.readlink(path)
                elif os.path.isfile(path) and os.access(path, os.R_OK):
                    found[path] = hash(path.read_bytes())
        return found

    @contextlib.contextmanager
    def copy(self, *commands, **options):
        """Fails the test if anything outside the copy has changed by its end."""
        tree = self.workspace.survey()
        before = self.everything()
        with copy_of(self.workspace, tree, unconfined(self.root, self.env), commands=commands, **options) as copy:
            yield copy
        assert self.everything() == before

    def runs_its_own_code(self, command, source):
        """`command` passes, and in a copy it fails once `source` is broken there, and only in that copy."""
        self.sh(command)
        with self.copy(command) as copy:
            output(copy, command)
            output(copy, BREAK.format(source))
            assert run(copy, command).returncode != 0
        with self.copy(command) as copy:
            output(copy, command)


def run(copy, script):
    argv = ["bash", "-ec", copy.place.translate(script)]
    return subprocess.run(argv, cwd=copy.root, env=copy.place.env, capture_output=True, text=True)


def output(copy, script):
    done = run(copy, script)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
