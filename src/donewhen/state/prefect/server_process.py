"""The embedded server's process: its arguments are `SOCKET_FD [--lasting]`, and it ends when its stdin closes."""

import asyncio
import fcntl
import gc
import os
import socket
import sys
import threading
import time

from donewhen.state.database import START_LOCK, Database
from donewhen.state.prefect import quick_start

_PATIENCE = 15


def main(listener: str, *flags: str) -> None:
    closed = threading.Event()
    migrating = threading.Lock()

    def watch() -> None:
        sys.stdin.buffer.read()
        closed.set()
        with migrating:  # a database that is half created would stay broken
            time.sleep(_PATIENCE if serving else 0)
            os._exit(1)

    serving: list[asyncio.Task[None]] = []
    threading.Thread(target=watch, daemon=True).start()
    gc.disable()  # importing makes many objects and no garbage
    is_lasting = "--lasting" in flags
    database = Database.found()
    if not is_lasting:
        os.environ.update(quick_start.settings(database) | os.environ)
    import uvicorn

    from donewhen.state.prefect import server_app

    app = server_app.app(lasting=is_lasting, database=database)
    from prefect.settings import get_current_settings

    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2))

    async def serve() -> None:
        home = get_current_settings().home
        home.mkdir(parents=True, exist_ok=True)
        with (home / START_LOCK).open("w") as lock:  # two first starts would both create the database
            fcntl.flock(lock, fcntl.LOCK_EX)
            with migrating:
                serving.append(asyncio.create_task(server.serve([socket.socket(fileno=int(listener))])))
                while not (server.started or serving[0].done()):
                    await asyncio.sleep(0.02)
        if database and server.started:
            quick_start.note_migration(database)
        while not (closed.is_set() or serving[0].done()):
            await asyncio.sleep(0.02)
        server.should_exit = True
        await serving[0]

    asyncio.run(serve())
    os._exit(0)  # tearing the interpreter down is slow, and nothing is left to save


if __name__ == "__main__":
    main(*sys.argv[1:])
