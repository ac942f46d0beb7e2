"""Takes a preset through one action as the loop does, with the real CLI or with a recording of it."""

import contextlib
import json
import os
import sqlite3
import subprocess
from pathlib import Path

import pytest

from donewhen.agents import PRESETS
from donewhen.agents.base import Setting
from donewhen.system import process
from donewhen.system.output import Lines
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox
from donewhen.system.sandbox.usual import make_folders

CLIS = list(PRESETS)
STREAMS = Path(__file__).with_name("streams")
ISOLATED = "AGENT_TESTS_ISOLATED" in os.environ
needs_isolation = pytest.mark.skipif(not ISOLATED, reason="starts real agent CLIs: run it with tests/agents/isolated")
OPENCODE_DATABASE = ".local/share/opencode/opencode.db"
OPENCODE_COLUMNS = "id, parent_id, tokens_input, tokens_cache_write, tokens_output, tokens_reasoning, cost"


class Action:
    def __init__(self, folder, cli, **options):
        self.agent = PRESETS[cli].model_validate({"use": cli, **options})
        self.folder, self.home, self.workspace = folder, folder / "home", folder / "workspace"
        self.workspace.mkdir()
        self.env = {"HOME": str(self.home)}
        self.sandbox = Sandbox()
        self.heard, self.stdout, self.stderr, self.activities = [], b"", b"", []

    def start(self, workspace=None, **setting):
        fields = {"git_folders": [], "snapshot": None} | setting
        self.session = self.agent.session(
            Setting(
                Place(workspace or self.workspace, self.env, self.sandbox),
                usage_file=self.folder / "usage.json",
                hear=self.heard.append,
                **fields,
            )
        )
        return self.session

    def read(self, lines):
        self.stdout += lines
        for line in lines.splitlines(keepends=True):
            self.session.read(line)
            self.activities.append(self.session.activity)

    def read_stderr(self, lines):
        self.stderr += lines
        self.session.read_stderr(lines)

    def connect(self, model):
        self.env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"} | model.environment(self.home)
        return self

    def confine(self, kind="bubblewrap"):
        """Let it write only in the workspace, its own paths and a folder for temporary files."""
        self.env["TMPDIR"] = str(self.folder / "tmp")
        writable = [self.workspace, self.folder / "tmp", *self.agent.own_paths(self.env)]
        make_folders(*writable)
        self.sandbox = Sandbox(kind).writing(*writable)
        if kind == "bubblewrap":  # Landlock cannot protect a part of /tmp
            self.sandbox = self.sandbox.writing(Path("/tmp")).reading(self.folder)
        return self

    def shell(self, script):
        command = ["bash", "-ec", script]
        return subprocess.run(
            command, cwd=self.workspace, env=self.env, capture_output=True, check=True
        ).stdout.decode()

    def run(self, envelope="Make it work.\n", until=lambda session: False, **setting):
        """Run the real CLI. `until` stops it, as a limit would."""
        assert ISOLATED
        session = self.start(**setting)
        session.prepare()
        if session.trouble:
            return session
        (self.folder / "envelope").write_text(self.agent.literal(envelope))

        def tick():
            session.poll()
            return "stopped" if session.trouble or until(session) else None

        ended = process.run(
            session.argv,
            session.setting.place.with_variables(session.env),
            timeout=100,
            stdin=self.folder / "envelope",
            stdout=Lines(self.read, session.longest_line).write,
            stderr=Lines(self.read_stderr).write,
            stop_signal=session.stop_signal,
            tick=tick,
        )
        assert ended.stopped != process.TIMED_OUT, self.stderr.decode()
        self.exit_code = None if ended.stopped else ended.code
        session.finish(self.exit_code, self.stderr.decode())
        return session

    def replay(self, name, *, transcripts=True):
        session = self.start()
        for source, content in recording(self.agent.use, name):
            line = json.dumps(content).encode() + b"\n"
            path = self.home / source.replace("CONVERSATION", session.conversation)
            if source == "stdout":
                self.read(line)
            elif source == "exit":
                self.read_stderr(content["stderr"].encode())
                session.finish(content["code"], content["stderr"])
            elif source == OPENCODE_DATABASE:
                write_database(path, content)
            elif transcripts:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as file:
                    file.write(line)
        return session


def write_database(path, rows):
    path.parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(f"CREATE TABLE session ({OPENCODE_COLUMNS})")
        database.executemany("INSERT INTO session VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def recording(cli, name):
    """Return pairs of a source and a JSON value. The source is `stdout`, `exit` or a path in the home folder."""
    return [json.loads(line) for line in (STREAMS / cli / f"{name}.jsonl").read_text().splitlines()]
