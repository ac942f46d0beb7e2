"""Takes a preset through one action as the loop does, with the real CLI or with a recording of it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from donewhen.agents import PRESETS
from donewhen.agents.base import Setting
from donewhen.system import process
from donewhen.system.output import Lines
from support import unconfined

CLIS = list(PRESETS)
STREAMS = Path(__file__).with_name("streams")
ISOLATED = "AGENT_TESTS_ISOLATED" in os.environ
needs_isolation = pytest.mark.skipif(not ISOLATED, reason="starts real agent CLIs: run it with tests/agents/isolated")


class Action:
    def __init__(self, folder, cli, **options):
        self.agent = PRESETS[cli].model_validate({"use": cli, **options})
        self.folder, self.home, self.workspace = folder, folder / "home", folder / "workspace"
        self.workspace.mkdir()
        self.env = {"HOME": str(self.home)}
        self.heard, self.stdout, self.stderr, self.activities = [], b"", b"", []

    def start(self, workspace=None, **setting):
        fields = {"git_folders": [], "snapshot": None} | setting
        self.session = self.agent.session(
            Setting(
                unconfined(workspace or self.workspace, self.env),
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

    def shell(self, script):
        command = ["bash", "-ec", script]
        return subprocess.run(
            command, cwd=self.workspace, env=self.env, capture_output=True, check=True
        ).stdout.decode()

    def run(self, envelope="Make it work.\n", until=lambda session: False, **setting):
        """Run the real CLI. `until` stops it, as a limit would."""
        assert ISOLATED
        session = self.start(**setting)
        (self.folder / "envelope").write_text(envelope)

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
            if source == "stdout":
                self.read(line)
            elif source == "exit":
                session.finish(content["code"], content["stderr"])
            elif transcripts:
                (self.home / source).parent.mkdir(parents=True, exist_ok=True)
                with (self.home / source).open("ab") as file:
                    file.write(line)
        return session


def recording(cli, name):
    """Pairs of a source and a JSON value. The source is `stdout`, `exit` or a transcript's path in the home folder."""
    return [json.loads(line) for line in (STREAMS / cli / f"{name}.jsonl").read_text().splitlines()]
