"""Connects to the configured server, or else to the embedded one, which starts by itself.

Prefect's stock temporary server is slower, drops task runs at exit, fails when two first starts race, outlives a
killed parent and has no password. Only this package uses Prefect's half-internal names.
"""

import contextlib
import logging
import os
import signal
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import httpx
import prefect
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, get_current_settings, temporary_settings

from donewhen.errors import DonewhenError
from donewhen.state.prefect.launch import Launched, failed_start
from donewhen.system import cancel, process, text

_START_TIMEOUT = 300


@dataclass(frozen=True)
class Server:
    ui: str | None
    """Where its UI is, if it has one."""
    password: str | None = None
    """Set for a server that this command started."""


def describe_failure(error: httpx.HTTPError) -> str:
    url = text.without_credentials(str(get_current_settings().api.url))
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        fix = ". Set PREFECT_API_AUTH_STRING or PREFECT_API_KEY" if status in (401, 403) else ""
        return f"the Prefect server at {url} answered {status} {error.response.reason_phrase}{fix}"
    return f"the Prefect server at {url} cannot be reached: {error or type(error).__name__}"


def _load_prefect(*, quiet: bool) -> None:
    """Import Prefect. With `quiet`, its log goes only to its server."""
    import prefect.main  # noqa: F401  # sets up the handlers

    for name in ("", "prefect", "prefect._internal", "prefect.flow_runs", "prefect.task_runs") if quiet else ():
        for handler in logging.getLogger(name).handlers:
            if isinstance(handler, logging.StreamHandler):
                handler.addFilter(lambda _: False)


def flush() -> None:
    """Wait for the task runs and logs that Prefect sends in the background."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=20)
    EventsWorker.drain_all(timeout=20)


@contextlib.contextmanager
def server(launch: Callable[[], Launched], *, quiet: bool, has_ui: bool) -> Iterator[Server]:
    """Use the configured server, or else the embedded one that `launch` gives."""
    settings = get_current_settings()
    with contextlib.ExitStack() as stack:
        if settings.api.url:
            _load_prefect(quiet=quiet)
            found = Server(text.without_credentials(settings.ui_url or "") or None)
        else:
            launched = launch()
            stack.enter_context(_using(launched, quiet=quiet))
            found = Server(launched.address if has_ui else None, launched.password)
        stack.callback(flush)
        try:
            with prefect.get_client(sync_client=True) as client:  # says at once what is wrong, before a flow run exists
                client.read_variable_by_name("donewhen")
            cancel.check()
            yield found
        except httpx.HTTPError as error:
            raise DonewhenError(describe_failure(error)) from None
        except RuntimeError as error:  # how Prefect's client says that it cannot connect
            if not isinstance(error.__cause__, httpx.HTTPError):
                raise
            raise DonewhenError(describe_failure(error.__cause__)) from None


def _past_proxies(address: str) -> dict[str, str]:
    """Return proxy settings that leave out this port, since a proxy cannot reach it and must not see its password."""
    proxies = urllib.request.getproxies()  # on macOS, the system's too
    proxies["no"] = ",".join(filter(None, [proxies.get("no"), address.removeprefix("http://")]))
    # httpx makes no client at all if it meets the scheme that GNOME writes.
    return {f"{scheme}_proxy": url.replace("socks://", "socks5://") for scheme, url in proxies.items()}


async def _until_ready(launched: Launched) -> None:
    async with httpx.AsyncClient(timeout=_START_TIMEOUT, trust_env=False) as client:
        await client.get(f"{launched.address}/api/health")


@contextlib.contextmanager
def _using(launched: Launched, *, quiet: bool) -> Iterator[None]:
    with (
        process.set_for_ourselves(_past_proxies(launched.address)),
        temporary_settings({PREFECT_API_URL: f"{launched.address}/api", PREFECT_API_AUTH_STRING: launched.password}),
    ):
        _load_prefect(quiet=quiet)  # slow, so do it while the server starts
        try:
            cancel.run_async(_until_ready(launched))
        except httpx.HTTPError:
            with contextlib.suppress(ProcessLookupError):
                os.kill(launched.pid, signal.SIGKILL)
            raise failed_start(launched.output()) from None
        yield
