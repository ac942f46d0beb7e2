"""Reads the embedded server's database where it lies, so that looking needs no Prefect and can never be stale."""

import contextlib
import fcntl
import functools
import json
import os
import re
import sqlite3
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from donewhen.state.records import Record

START_LOCK = "donewhen-start.lock"
"""A file in the Prefect home. A server locks it while it starts, and so while it may migrate the database."""
_ELSEWHERE = re.compile(r"PREFECT_(?:API_URL|PROFILES_PATH|\w*DATABASE\w*)|\[tool\.prefect", re.IGNORECASE)
_AGE = "(julianday('now') - julianday(updated)) * 86400"


@dataclass(frozen=True)
class Database:
    home: Path

    @classmethod
    def found(cls) -> "Database | None":
        """Return the embedded server's database, or None if Prefect's settings may lead anywhere else."""
        database = cls(Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().resolve())
        try:
            profiles = tomllib.loads(_text(database.home / "profiles.toml"))
            active = os.environ.get("PREFECT_PROFILE") or profiles.get("active")
            settings = [*profiles.get("profiles", {}).get(active, ()), *filter(os.getenv, os.environ)]
            if any(map(_ELSEWHERE.search, [*settings, _text(Path("pyproject.toml"))])):
                return None
            if "PREFECT_" in _text(Path(".env")).upper() or Path("prefect.toml").exists():
                return None
            database.find("donewhen-none")
        except (OSError, ValueError, sqlite3.Error):
            return None
        return database

    @functools.cached_property
    def file(self) -> Path:
        return file_to_use(self.home / "prefect.db", self.home)

    def find(self, part: str) -> list[Record]:
        rows = self._rows(f"select name, value, {_AGE} from variable where instr(name, ?) order by name", part)
        return [Record(name, json.loads(value), age) for name, value, age in rows]

    def artifact(self, id: str) -> str | None:
        return next((json.loads(data) for (data,) in self._rows("select data from artifact where id = ?", id)), None)

    def has_automations(self) -> bool:
        return bool(self._rows("select id from automation limit 1"))

    def schema(self) -> str:
        """Return the id of the last of Prefect's migrations that the database has had."""
        return " ".join(id for (id,) in self._rows("select version_num from alembic_version"))

    def shrink(self) -> None:
        """Give the room of deleted rows back to the disk. A database that is in use, or a full disk, is let be."""
        with contextlib.suppress(sqlite3.OperationalError), contextlib.closing(sqlite3.connect(self.file)) as database:
            database.execute("vacuum")
            database.execute("pragma wal_checkpoint(truncate)")

    def _rows(self, query: str, *values: str) -> list[Any]:
        return _rows(self.file, self.home, query, *values)


def file_to_use(configured: Path, home: Path) -> Path:
    """Return the SQLite file that Prefect's settings name or, if that is another Prefect's, one of ours beside it."""
    ours = configured.with_suffix(".donewhen.db")
    if ours.exists():  # it holds our state, whatever has become of the other
        return ours
    rows = functools.partial(_rows, configured, home)
    tables = [name for (name,) in rows("select name from sqlite_master")]
    return ours if is_anothers(tables, rows, "sqlite") else configured


def is_anothers(tables: Collection[str], rows: Callable[[str], list[Any]], dialect: str) -> bool:
    """Return whether a database has the schema of another version of Prefect, and none of our state."""
    if "alembic_version" not in tables:
        return False
    if "variable" in tables and rows("select 1 from variable where name like 'donewhen-%' limit 1"):
        return False
    return not all(_is_last_migration(id, dialect) for (id,) in rows("select version_num from alembic_version"))


def _is_last_migration(id: str, dialect: str) -> bool:
    """Return whether our Prefect ends with that migration. Any earlier one is named by a second file, its successor."""
    prefect = find_spec("prefect")
    assert prefect and prefect.origin
    migrations = Path(prefect.origin).parent.glob(f"server/database/_migrations/versions/{dialect}/*.py")
    return sum(f'"{id}"' in _text(path) for path in migrations) == 1


def _rows(file: Path, home: Path, query: str, *values: str) -> list[Any]:
    if not file.exists():
        return []
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):
            fcntl.flock(stack.enter_context((home / START_LOCK).open()), fcntl.LOCK_SH)
        connection = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=30)
        stack.callback(connection.close)
        return connection.execute(query, values).fetchall()


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""
