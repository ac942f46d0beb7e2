"""A goal's Variables in Prefect. Creating one is the only compare-and-swap that Prefect has."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.context import SyncClientContext

from donewhen.errors import DonewhenError


@contextlib.contextmanager
def prefect_client() -> Iterator[SyncPrefectClient]:
    """The flow's client, if there is one. Having connected once, it waits out an outage of about a minute."""
    with SyncClientContext.get_or_create() as context:
        yield context.client


def refuse_newer(what: str, data: dict[str, Any], known: int) -> None:
    if data.get("format", 0) > known:
        raise DonewhenError(
            f"this goal's {what} has format {data['format']}, from a newer donewhen; this one reads format {known}. "
            "Upgrade donewhen. Nothing was changed"
        )


@dataclass(frozen=True)
class Record:
    name: str
    value: dict[str, Any]
    age: float
    """Seconds since it was written, by the server's clock alone."""

    @property
    def number(self) -> int:
        return int(self.name.rpartition("-")[2])


@dataclass(frozen=True)
class Records:
    client: SyncPrefectClient
    key: str

    def call(self, method: str, path: str, body: Any = None, *, tolerate: int = 0) -> httpx.Response | None:
        """None if the server answers with the status to tolerate."""
        try:
            return self.client.request(method, path, json=body)  # type: ignore[arg-type]
        except httpx.HTTPStatusError as error:
            if error.response.status_code != tolerate:
                raise
            return None

    def _full(self, name: str) -> str:
        return f"donewhen-{self.key}-{name}"

    def find(self, prefix: str) -> list[Record]:
        """In the order of their names."""
        # The server gives one page, so ask for the highest names.
        query = {"variables": {"name": {"like_": self._full(prefix)}}, "sort": "NAME_DESC"}
        reply = self.call("POST", "/variables/filter", query)
        assert reply
        now = parsedate_to_datetime(reply.headers["date"])
        return [
            Record(
                found["name"].removeprefix(self._full("")),
                json.loads(found["value"]) if isinstance(found["value"], str) else found["value"],
                (now - datetime.fromisoformat(found["updated"])).total_seconds(),
            )
            for found in sorted(reply.json(), key=lambda found: str(found["name"]))
        ]

    def create(self, name: str, value: dict[str, Any]) -> bool:
        """False if somebody else has the name. `value` must be unique, since a retried request finds its own work."""
        if self.call(
            "POST", "/variables/", {"name": self._full(name), "value": value, "tags": ["donewhen"]}, tolerate=409
        ):
            return True
        return any(record.value == value for record in self.find(name))

    def update(self, name: str, value: dict[str, Any]) -> bool:
        return self.call("PATCH", f"/variables/name/{self._full(name)}", {"value": value}, tolerate=404) is not None

    def delete(self, name: str) -> None:
        self.call("DELETE", f"/variables/name/{self._full(name)}", tolerate=404)
