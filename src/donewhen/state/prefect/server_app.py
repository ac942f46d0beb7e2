"""Prefect's server as donewhen starts it: embedded, for `serve`, and for `make server`."""

import asyncio
import os
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from donewhen.state.database import Database
from donewhen.state.prefect import users_database
from donewhen.state.prefect.launch import NO_TELEMETRY

_PATIENCE = 10
_PAUSE = 0.05
_RECORDER = "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER"


def app(*, lasting: bool = True, database: Database | None = None) -> ASGIApp:
    """Return the server's application. A `lasting` one has the UI and the scheduler.

    Call this before Prefect is imported, since that reads the settings. With no `database`, Prefect is asked for it.
    """
    os.environ.update(NO_TELEMETRY, PREFECT_SERVER_ANALYTICS_ENABLED="false")
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = ""  # by default any web page could call the API
    if lasting:  # writing each event of a task run by itself takes half of the server's time
        os.environ.setdefault(f"{_RECORDER}_BATCH_SIZE", "100")
        os.environ.setdefault(f"{_RECORDER}_FLUSH_INTERVAL", "1")
    users_database.spare(database)
    from prefect.server.api import server

    return patient(server.create_app(ephemeral=not lasting))


def patient(inner: ASGIApp) -> ASGIApp:
    """Repeat each request that is answered with 503. That happens when two writes meet, and the UI does not retry."""

    async def outer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await inner(scope, receive, send)
        request: list[Message] = [await receive()]
        while request[-1].get("more_body"):
            request.append(await receive())
        deadline = time.monotonic() + _PATIENCE
        while not await _answered(inner, scope, request, receive, send, may_refuse=time.monotonic() < deadline):
            await asyncio.sleep(_PAUSE)
        return None

    return outer


async def _answered(
    inner: ASGIApp, scope: Scope, request: list[Message], receive: Receive, send: Send, *, may_refuse: bool
) -> bool:
    unread = list(request)
    is_busy = False

    async def replay() -> Message:
        return unread.pop(0) if unread else await receive()

    async def send_unless_busy(message: Message) -> None:
        nonlocal is_busy
        is_busy = is_busy or (may_refuse and message.get("status") == 503)
        if not is_busy:
            await send(message)

    try:
        await inner(dict(scope), replay, send_unless_busy)
    except Exception:  # Starlette raises the error again once it has answered for it
        if not is_busy:
            raise
    return not is_busy
