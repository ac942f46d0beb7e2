"""Opens a goal's state for a command, and starts the embedded server only where that needs one."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from donewhen.report.terminal import Terminal
from donewhen.state.database import Database
from donewhen.state.prefect import keeper
from donewhen.state.prefect.launch import Launched, for_this_process
from donewhen.state.reader import Reader
from donewhen.state.sites.base import Site
from donewhen.system.observer import observer, set_observer

if TYPE_CHECKING:
    from donewhen.state.prefect.embedded import Server
    from donewhen.state.prefect.store import Store


@contextlib.contextmanager
def connected(*, verbose: bool = False, lasting: bool = False, session: Path | None = None) -> Iterator["Server"]:
    """Connect to the configured server, or to an embedded one.

    A `lasting` embedded server has the UI. One for a `session`, which is a goal's home, outlives this process.
    """

    def launch() -> Launched:
        return keeper.for_the_session(session) if session else for_this_process(lasting=lasting)

    observer().show("starting Prefect")
    if Database.found():
        launch()  # it starts while Prefect is imported
    from donewhen.state.prefect import embedded

    with embedded.server(launch, quiet=not verbose, has_ui=lasting) as server:
        gc.freeze()
        gc.set_threshold(10_000)  # the command put off collecting for its imports, and may now run all night
        yield server


@contextlib.contextmanager
def open_store(site: Site) -> Iterator["Store"]:
    with connected():
        from donewhen.state.prefect.store import store_of

        if not isinstance(observer(), Terminal):  # the store may have to ask a person
            set_observer(Terminal())
        with store_of(site) as store:
            yield store


@contextlib.contextmanager
def open_reader(site: Site) -> Iterator[Reader]:
    """Open the state to read it. With no server configured, that needs no Prefect."""
    if database := Database.found():
        yield Reader(site, database, database.home)
    else:
        with open_store(site) as store:
            yield store
