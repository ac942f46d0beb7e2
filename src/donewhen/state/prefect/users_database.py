"""Keeps our servers from migrating a database that belongs to another version of Prefect."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from donewhen.errors import DonewhenError
from donewhen.state.database import Database, file_to_use, is_anothers

_SQLITE = "sqlite+aiosqlite:///"
_PRINT_SETTINGS = """
from prefect.settings import get_current_settings
print(get_current_settings().home)
print(get_current_settings().server.database.connection_url.get_secret_value())
"""


def spare(database: Database | None) -> None:
    """Point this process at a database that it may migrate. Call this before Prefect is imported.

    `database` is None if only Prefect can tell where its database is.
    """
    if database:
        return _use(database.file)
    home, url = _ask_prefect()
    if url.startswith(_SQLITE):
        configured = Path(url.removeprefix(_SQLITE).partition("?")[0]).absolute()
        if (file := file_to_use(configured, Path(home))) != configured:
            _use(file)
    elif url.startswith("postgresql"):
        with ThreadPoolExecutor(1) as thread:  # uvicorn calls its factory inside an event loop
            thread.submit(asyncio.run, _refuse_anothers_postgresql()).result()
    return None


def _use(file: Path) -> None:
    for name in ("PREFECT_SERVER_DATABASE_CONNECTION_URL", "PREFECT_API_DATABASE_CONNECTION_URL"):
        os.environ[name] = f"{_SQLITE}{file}"


def _ask_prefect() -> list[str]:
    """Return its home and its database's URL. Another process asks, since Prefect reads its settings only once."""
    argv = [sys.executable, "-P", "-c", _PRINT_SETTINGS]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"Prefect cannot read its settings: {' '.join(done.stderr.splitlines()[-4:])}")
    return done.stdout.splitlines()[-2:]


async def _refuse_anothers_postgresql() -> None:
    import sqlalchemy
    from prefect.server.database import provide_database_interface

    def look(connection: sqlalchemy.Connection) -> bool:
        def rows(query: str) -> list[Any]:
            return list(connection.execute(sqlalchemy.text(query)))

        return is_anothers(sqlalchemy.inspect(connection).get_table_names(), rows, "postgresql")

    engine = await provide_database_interface().engine()
    async with engine.connect() as connection:
        is_refused = await connection.run_sync(look)
    await engine.dispose()
    if is_refused:
        raise DonewhenError(
            "the PostgreSQL database in Prefect's settings belongs to another version of Prefect, and was left as it "
            "is. Set PREFECT_SERVER_DATABASE_CONNECTION_URL to another database, or PREFECT_API_URL to a server"
        )
