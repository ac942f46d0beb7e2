"""Reads the embedded server's database where it lies, so that looking needs no Prefect and can never be stale."""

import contextlib
import fcntl
import json
import os
import re
import sqlite3
import tomllib
from dataclasses import dataclass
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
        """None if Prefect's settings may lead anywhere else, which only Prefect can tell."""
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

    def _rows(self, query: str, *values: str) -> list[Any]:
        file = self.home / "prefect.db"
        if not file.exists():
            return []
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(FileNotFoundError):
                fcntl.flock(stack.enter_context((self.home / START_LOCK).open()), fcntl.LOCK_SH)
            connection = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=30)
            stack.callback(connection.close)
            return connection.execute(query, values).fetchall()


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""
