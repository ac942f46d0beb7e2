"""What the embedded server can leave out when it starts for one command."""

import contextlib
import os
import sqlite3
from importlib import metadata

from donewhen.state.database import Database

_MIGRATED = "donewhen-migrated"
"""A file in the Prefect home. It names a version of Prefect, and the schema that this gave the database."""


def settings(database: Database | None) -> dict[str, str]:
    """Return variables for the server's process. `database` is None if only Prefect can tell where that is."""
    off = ["PREFECT_SERVER_REGISTER_BLOCKS_ON_START", "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION"]  # for the UI
    with contextlib.suppress(OSError, sqlite3.Error):  # an old database may lack these tables
        if database and not database.has_automations():
            # Stored events would take two thirds of the database, and only a lasting server ever deletes them.
            off += ["PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED", "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED"]
        if database and (database.home / _MIGRATED).read_text() == _versions(database):
            off.append("PREFECT_SERVER_DATABASE_MIGRATE_ON_START")
    # One of Prefect's dependencies would otherwise wrap each of its functions in a check of types.
    return dict.fromkeys(off, "false") | {"PY_KEY_VALUE_DISABLE_BEARTYPE": "true"}


def note_migration(database: Database) -> None:
    """Remember that this Prefect has brought the database up to date."""
    if os.environ.get("PREFECT_SERVER_DATABASE_MIGRATE_ON_START") is None:
        (database.home / _MIGRATED).write_text(_versions(database))


def _versions(database: Database) -> str:
    return f"{metadata.version('prefect')} {database.schema()}"
