"""How the embedded server starts and ends."""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import sys
import time

import pytest

from donewhen.state.database import Database
from donewhen.state.prefect import keeper, quick_start
from donewhen.state.session_files import SessionFiles
from support import clean_environment, is_alive, started, until

AGENT = """
import subprocess, sys, time
hook = "import pathlib, sys; from donewhen.state.prefect import keeper; keeper.for_the_session(pathlib.Path(sys.argv[1]))"
subprocess.run(["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", hook, sys.argv[1]], check=True)
print("stopped", flush=True)
time.sleep(600)
"""
CONNECTS = """
import pathlib, sys
from donewhen.cli.connection import connected
with connected(session=pathlib.Path(sys.argv[1])): pass
"""


@pytest.mark.parametrize("ending", ["the agent is killed", "the hook stands aside", "no beat comes"])
def test_a_kept_server_outlives_its_hook_and_then_ends(tmp_path, ending):
    note, log = SessionFiles(tmp_path), tmp_path / "log"
    note.folder.mkdir()
    note.contract.touch()
    with started([sys.executable, "-c", AGENT, tmp_path], log, env=clean_environment(tmp_path / "home")) as agent:
        until(lambda: "stopped" in log.read_text())
        server = json.loads(note.server.read_text())["process"]["pid"]
        time.sleep(0.6)
        assert is_alive(server)
        if ending == "the agent is killed":
            agent.kill()
        elif ending == "the hook stands aside":
            note.close()
        else:
            os.utime(note.server, (0, time.time() - keeper.LONGEST_IDLE))
        until(lambda: not is_alive(server))
    assert not note.server.read_text()


def test_a_kept_server_that_fails_to_start_says_why(tmp_path):
    note, env = SessionFiles(tmp_path), clean_environment(tmp_path / "home")
    note.folder.mkdir()
    note.contract.touch()
    (tmp_path / "broken.db").write_text("This is no database. " * 100)
    env["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{tmp_path}/broken.db"
    hook = subprocess.run([sys.executable, "-c", CONNECTS, tmp_path], env=env, capture_output=True, text=True)
    assert re.search("did not start: .*not a database", hook.stderr.splitlines()[-1])


def test_our_server_turns_its_telemetry_off(tmp_path):
    program = """
from donewhen.state.prefect import server_app
server_app.app(lasting=False)
from prefect.analytics import is_telemetry_enabled
from prefect.settings import get_current_settings
print(get_current_settings().server.analytics_enabled, is_telemetry_enabled())
"""
    env = {"PREFECT_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=env, text=True) == "False False\n"


@pytest.mark.served
def test_a_command_at_a_terminal_turns_prefects_telemetry_off_for_itself_alone(plain):
    """Prefect notes in its home that it has begun to report. It sends nothing here, since the tests' server forbids that."""
    plain.goal({"file": "out"}, agent='echo "[$DO_NOT_TRACK]" > out')
    env = {name: plain.env[name] for name in ("PATH", "PREFECT_API_URL")}  # in CI, Prefect is silent anyway

    def reports(home, *argv):
        screen, terminal = os.openpty()
        with open(screen, "rb"), open(terminal, "wb") as stdout:
            subprocess.run(argv, cwd=plain.root, env=env | {"PREFECT_HOME": str(home)}, stdout=stdout, check=True)
        return (home / ".sdk_telemetry/notice_shown").exists()

    assert reports(plain.side / "stock", sys.executable, "-c", "import prefect")
    assert not reports(plain.side / "ours", "donewhen", "run", "--yes")
    assert (plain.root / "out").read_text() == "[]\n"


def test_a_start_leaves_out_only_what_the_database_does_not_need(tmp_path):
    migrate, triggers = "PREFECT_SERVER_DATABASE_MIGRATE_ON_START", "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED"
    database = Database(tmp_path)

    def left_out_after(sql):
        with contextlib.closing(sqlite3.connect(tmp_path / "prefect.db")) as connection:
            connection.executescript(sql)
        return quick_start.settings(database).keys() & {migrate, triggers}

    assert not quick_start.settings(None).keys() & {migrate, triggers}
    assert not left_out_after("create table variable as select 'donewhen-a' as name")
    tables = "create table automation (id); create table alembic_version as select 'a' as version_num"
    assert left_out_after(tables) == {triggers}
    quick_start.note_migration(database)
    assert left_out_after("insert into automation values (1)") == {migrate}
    assert not left_out_after("update alembic_version set version_num = 'b'")


def test_forgotten_runs_leave_no_log_behind(tmp_path):
    program = """
from datetime import UTC, datetime
from donewhen.cli.connection import connected
with connected():
    from donewhen.state.prefect.api import open_api
    with open_api() as api:
        post = lambda path, body: api.client.request("POST", path, json=body)
        flow = post("/flows/", {"name": "task"}).json()["id"]
        for tag in ["other", *["ours"] * 30]:
            run = post("/flow_runs/", {"flow_id": flow, "tags": [tag]}).json()["id"]
            now = datetime.now(UTC).isoformat()
            post("/logs/", [{"name": "n", "level": 20, "message": tag, "timestamp": now, "flow_run_id": run}])
        api.forget_runs("ours")
        print(*(log["message"] for log in post("/logs/filter", {}).json()))
"""
    env = clean_environment(tmp_path / "home")
    assert subprocess.check_output([sys.executable, "-c", program], env=env, cwd=tmp_path, text=True) == "other\n"
