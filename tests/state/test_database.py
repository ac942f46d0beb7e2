"""Looking at a goal with no server configured."""

import asyncio
import contextlib
import sqlite3

import asyncpg
import pytest
from alembic.config import Config
from alembic.script import ScriptDirectory

from donewhen.state.database import Database
from support import Project
from team import postgresql

OLDER = "27d8f4e1a6c9"
"""One of Prefect's migrations, which others follow."""


def make_database(home, migration, *variables):
    home.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(home / "prefect.db", isolation_level=None)) as connection:
        connection.execute("create table alembic_version as select ? as version_num", [migration])
        for name in variables:
            connection.execute("create table variable as select ? as name", [name])
    return home / "prefect.db"


@pytest.mark.parametrize(
    ("migration", "variables", "used"),
    [
        (OLDER, [], "prefect.donewhen.db"),
        (OLDER, ["theirs"], "prefect.donewhen.db"),
        ("of-a-newer-prefect", ["theirs"], "prefect.donewhen.db"),
        (OLDER, ["donewhen-g-cursor-000000001"], "prefect.db"),
    ],
)
def test_another_prefects_database_is_used_only_if_it_holds_our_state(tmp_path, migration, variables, used):
    make_database(tmp_path, migration, *variables)
    assert Database(tmp_path).file.name == used


def test_a_database_that_is_up_to_date_is_shared_unless_we_have_our_own(tmp_path):
    config = Config()
    config.set_main_option("script_location", "prefect:server/database/_migrations")
    config.set_main_option("version_locations", "prefect:server/database/_migrations/versions/sqlite")
    config.set_main_option("path_separator", "newline")
    users = make_database(tmp_path, ScriptDirectory.from_config(config).get_current_head(), "theirs")
    assert Database(tmp_path).file == users
    (tmp_path / "prefect.donewhen.db").touch()
    assert Database(tmp_path).file != users


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"prefect.toml": ""}], ids=["found by us", "found by Prefect"])
def test_a_goal_runs_beside_an_older_database_and_leaves_it_alone(plain, tmp_path, settings):
    users = make_database(tmp_path / "home", OLDER, "theirs")
    before = users.read_bytes()
    plain.write(settings).goal({"file": "out"}, agent="echo a > out").cli("run", "--yes", code=0)
    assert plain.json("status", code=0)["outcome"] == "proved"
    assert users.read_bytes() == before


@pytest.mark.slow
def test_an_older_postgresql_database_is_refused(plain):
    async def make_older(url):
        connection = await asyncpg.connect(url.replace("+asyncpg", ""))
        await connection.execute("create table alembic_version as select 'older' as version_num")
        await connection.close()

    with postgresql() as url:
        asyncio.run(make_older(url))
        plain.goal({"file": "out"}, agent="true").env["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url
        assert "belongs to another version of Prefect" in plain.json("run", "--yes", code=70)["reason"]


@pytest.mark.parametrize(
    ("files", "env"),
    [
        ({}, {"PREFECT_API_URL": "http://127.0.0.1:9/api"}),
        ({}, {"PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///other.db"}),
        ({".env": "prefect_api_url=http://127.0.0.1:9/api"}, {}),
        ({"prefect.toml": ""}, {}),
        ({"pyproject.toml": "[tool.prefect]"}, {}),
        ({"../home/profiles.toml": 'active = "a"\n[profiles.a]\nPREFECT_API_URL = "x"'}, {}),
        ({"../home/profiles.toml": 'active = "b"\n[profiles.a]\nPREFECT_API_URL = "x"'}, {"PREFECT_PROFILE": "a"}),
        ({"../home/prefect.db": "not a database"}, {}),
    ],
)
def test_where_prefect_may_keep_its_state_elsewhere_only_prefect_is_believed(plain, monkeypatch, files, env):
    monkeypatch.chdir(plain.root)
    with plain.environment():
        assert Database.found()
    plain.write(files).env.update(env)
    with plain.environment():
        assert Database.found() is None


@pytest.mark.slow
def test_status_and_audit_read_the_state_without_prefect_and_record_keeps_a_run(tmp_path):
    project = Project(tmp_path).goal({"file": "out"}, agent="echo a > out")
    project.cli("run", "--yes", code=0)
    for command, code in (("status", 0), ("audit", 0)):
        done = project.cli(command, code=code, env=project.env | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert "protected-files" in done.stdout and " prefect\n" not in done.stderr
    project.cli("audit", "--record", code=0)
    runs = Database(tmp_path / "home")._rows("select state_name from flow_run where name = ?", "g")
    assert runs == [("Proved",)] * 2
    (tmp_path / "home/prefect.db").unlink()
    assert project.json("status", code=0)["outcome"] == "new"
