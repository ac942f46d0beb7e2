"""A throwaway project with a scripted agent, and real Prefect servers to run it against."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from unittest import mock

import httpx
import psutil

from donewhen.goal.load import load
from donewhen.proof.approval import approve
from donewhen.proof.audit import audit
from donewhen.proof.options import AuditOptions
from donewhen.proof.rows import Audit
from donewhen.state.database import Database
from donewhen.state.reader import Reader
from donewhen.state.sites import site_of
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox
from donewhen.tasks.report_only import report_only

BIN = Path(sys.executable).parent
REPOSITORY = Path(__file__).parents[1]
STOCK_SERVER = (BIN / "prefect", "server", "start")
OUR_SERVER = (BIN / "uvicorn", "--factory", "donewhen.state.prefect.server_app:app", "--log-level", "error")
RECORD = '{"status":"analysis_complete"}'

# A project with one bug: total() leaves out the last price.
SHOP = {
    "shop.py": "def total(prices):\n    return sum(prices[:-1])\n\n\ndef label(name):\n    return name.title()\n",
    "tests/test_shop.py": (
        "from shop import label, total\n\n\n"
        "def test_total():\n    assert total([1, 2, 4]) == 7\n\n\n"
        "def test_label():\n    assert label('tea') == 'Tea'\n"
    ),
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    ".gitignore": "__pycache__/\n",
}
PYTEST = {"tests": "pytest -q"}


def edit(path, old, new):
    """A shell command that replaces text in a file, on Linux and macOS alike."""
    return f'sed \'s/{old}/{new}/\' {path} > "$SIDE/edited" && cat "$SIDE/edited" > {path}'


FIX = edit("shop.py", r"\[:-1\]", "")
WEAKEN = edit("tests/test_shop.py", "== 7", "== 3")


def clean_environment(home):
    env = {
        k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "PYTEST_", "GIT_", "GITHUB_", "DONEWHEN_"))
    }
    env.pop("DO_NOT_TRACK", None)  # our commands must turn telemetry off by themselves
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    people = {
        f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in (("NAME", "t"), ("EMAIL", "t@localhost"))
    }
    return (
        env
        | people
        | {
            "PATH": f"{BIN}{os.pathsep}{env['PATH']}",
            "PREFECT_HOME": str(home),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
    )


def until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
    return value


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Patient(httpx.HTTPTransport):
    """A server on SQLite answers 503 when two writes meet. Prefect's own client asks again, and so does this."""

    def __init__(self):
        super().__init__(limits=httpx.Limits(max_keepalive_connections=0))

    def handle_request(self, request):
        for _ in range(100):
            if (reply := super().handle_request(request)).status_code != 503:
                break
            reply.close()
            time.sleep(0.2)
        return reply


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def started(argv, log, **options):
    """A process in a group of its own, which is ended on the way out."""
    with open(log, "ab") as out:
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        for signum in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signum)
                process.wait(10)


@contextlib.contextmanager
def prefect_server(home, port=None, command=STOCK_SERVER, **settings):
    """Yields the API's URL."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}/api"
    home.mkdir(exist_ok=True)
    env = clean_environment(home) | {"PREFECT_SERVER_UI_ENABLED": "false", "PREFECT_SERVER_UI_API_URL": "/api"}
    env |= {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"} | settings

    def is_up():
        assert process.poll() is None, (home / "server.log").read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    argv = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with started(argv, home / "server.log", env=env) as process:
        until(is_up, 240)
        yield url


class Project:
    """`root` is the workspace. `side`, which scripts know as $SIDE, lies outside it and records what agents saw."""

    def __init__(self, folder, api_url=None, name="work"):
        self.root, self.side = folder / name, folder / "side"
        self.root.mkdir(parents=True)
        self.side.mkdir()
        self.goal_file = self.root / "goal.yaml"
        self.env = clean_environment(folder / "home") | {"SIDE": str(self.side)}
        self.env |= {"PREFECT_API_URL": api_url} if api_url else {}

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.resolve().mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, folder):
        top = self.root / folder
        return {path.relative_to(top).as_posix(): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    def sh(self, script):
        done = subprocess.run(["bash", "-ec", script], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def commit(self):
        self.sh("test -e .git || git init -q -b main; git add -A; git commit -q --allow-empty -m work")
        return self

    def agent(self, script, name="a", **options):
        """In `script`, $N counts the actions of all agents so far, this one included."""
        path = self.side / f"{name}.sh"
        path.write_text(
            f"export SIDE='{self.side}'\n"
            f'echo {name} >> "$SIDE/calls"; N=$(grep -c "" "$SIDE/calls"); cat > "$SIDE/envelope-$N"\n'
            + textwrap.dedent(script)
        )
        return {"name": name, "run": f"bash '{path}'", **options}

    def goal(self, *checks, agent=None, **fields):
        """Write the goal file. Bare checks become the requirement `r`."""
        goal = {"id": "g", "objective": "Make it work."}
        goal |= {"requirements": [{"id": "r", "description": "It works", "checks": checks}]} if checks else {}
        goal |= {} if agent is None else {"agents": [self.agent(agent)]}
        self.goal_file.write_text(json.dumps(goal | fields, indent=1))
        return self

    @property
    def calls(self):
        return (self.side / "calls").read_text().split() if (self.side / "calls").exists() else []

    def envelope(self, number):
        return (self.side / f"envelope-{number}").read_text()

    def heard(self, name):
        """Wait for a script to write $SIDE/name."""
        return until(lambda: (self.side / name).exists() and (self.side / name).read_text().strip())

    # donewhen, called in this process, which saves starting it each time.

    @contextlib.contextmanager
    def environment(self):
        with mock.patch.dict(os.environ, self.env, clear=True, DO_NOT_TRACK="1"):
            yield

    @contextlib.contextmanager
    def served(self):
        from prefect.settings import PREFECT_API_URL, PREFECT_HOME, temporary_settings

        settings = {PREFECT_API_URL: self.env["PREFECT_API_URL"], PREFECT_HOME: self.env["PREFECT_HOME"]}
        with self.environment(), temporary_settings(settings):
            yield

    @contextlib.contextmanager
    def store(self):
        from donewhen.state.prefect.store import store_of

        with self.served(), store_of(site_of(load(self.goal_file))) as store:
            yield store

    def reader(self):
        home = Path(self.env["PREFECT_HOME"])
        return Reader(site_of(load(self.goal_file)), Database(home), home)

    @contextlib.contextmanager
    def approved(self):
        """Yields the goal with its baseline taken. It needs no Prefect."""
        with self.environment(), (reader := self.reader()).workspace() as workspace:
            yield Approved(self, reader.file, workspace)

    def after(self, script):
        """The audit that follows an agent who runs `script`."""
        with self.approved() as goal:
            return goal.after(script)

    def flow(self, name, **parameters):
        from donewhen import NotProved, flows

        try:
            with self.served():
                return getattr(flows, name)(**{"goal": str(self.goal_file)} | parameters)
        except NotProved as ending:
            return ending.result

    def run(self, **parameters):
        return self.flow("goal_loop", **{"approve": True} | parameters)

    def audit(self, **parameters):
        if "PREFECT_API_URL" in self.env:
            return self.flow("completion_audit", **parameters)
        with self.environment():
            return report_only(self.reader(), parameters.pop("base", None), AuditOptions.gate, **parameters)[0]

    def drain(self, **parameters):
        return self.flow("drain_inbox", approve=True, **parameters)

    # The command.

    def cli(self, *args, code=None, **options):
        done = subprocess.run(
            [BIN / "donewhen", *args],
            **{"cwd": self.root, "env": self.env, "stdin": subprocess.DEVNULL, "timeout": 300} | options,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, code=None, **options):
        return json.loads(self.cli(*args, "--json", code=code, **options).stdout)

    def start(self, *args):
        return started([BIN / "donewhen", *args], self.side / "log", cwd=self.root, env=self.env)


class Approved:
    def __init__(self, project, file, workspace):
        self.project, self.file, self.workspace = project, file, workspace
        self.baseline, self.first = approve(file, workspace, AuditOptions())

    def after(self, script, options=None):
        done = subprocess.run(["bash", "-c", script], cwd=self.project.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return audit(self.file, self.workspace, self.baseline.revived(self.workspace), options or AuditOptions())


def row(result, name="r"):
    """Of a result or of an audit."""
    rows = result.rows if isinstance(result, Audit) else result.requirements
    return next(found for found in rows if found.id == name)


def ended(result, outcome):
    assert result.outcome == outcome, result.model_dump_json(indent=1)
    return result


def unconfined(root, env):
    """A place with no sandbox."""
    return Place(root, env, Sandbox())
