"""Prefect's Variables and artifacts. Creating a Variable is the only compare-and-swap that it has."""

import contextlib
import json
import threading
import time
from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client

from donewhen.errors import BusyError
from donewhen.state.records import FORMAT, Record

VERSIONS_KEPT = 3
_VERSIONS_SEEN = 20
"""How many versions a save reads back, and so can have pruned."""
_PRUNING_TIME = 20
_PAUSES = [0.015 * tries for tries in range(1, 20)]
"""Fewer than 20, since httpx counts each repeat as a redirect."""


class RepeatWhenBusy(httpx.Auth):
    """Repeats a request at once if it is answered with 503, as a server on SQLite does whenever two writes meet.

    Prefect's own retries, which sleep for two seconds or more, still follow. This is httpx's hook for sending a request
    again: a transport of our own would lose the user's proxies and Prefect's settings for TLS.
    """

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if request.url.userinfo:  # httpx does this only for a client with no hook
            request = next(httpx.BasicAuth(request.url.username, request.url.password).auth_flow(request))
        response = yield request
        for pause in _PAUSES:
            if response.status_code != 503 or "Retry-After" in response.headers:
                return
            time.sleep(pause)
            response = yield request


@dataclass(frozen=True)
class Api:
    client: SyncPrefectClient
    _pruning: threading.Lock = field(default_factory=threading.Lock)

    def _call(self, method: str, path: str, body: Any = None, *, tolerate: Collection[int] = ()) -> httpx.Response:
        try:
            return self.client.request(method, path, json=body)  # type: ignore[arg-type]
        except httpx.HTTPStatusError as error:
            if error.response.status_code not in tolerate:
                raise
            return error.response

    def _delete(self, path: str) -> None:
        self._call("DELETE", path, tolerate=[404])

    def find(self, part: str, most: int | None = None) -> list[Record]:
        """Return the Variables whose names hold `part`. The server gives one page, so the highest are asked for."""
        query = {"variables": {"name": {"like_": part}}, "sort": "NAME_DESC"}
        reply = self._call("POST", "/variables/filter", query | ({"limit": most} if most else {}))
        now = parsedate_to_datetime(reply.headers["date"])
        records = []
        for found in sorted(reply.json(), key=lambda found: str(found["name"])):
            value = json.loads(found["value"]) if isinstance(found["value"], str) else found["value"]
            age = now - datetime.fromisoformat(found["updated"])
            records.append(Record(found["name"], value, age.total_seconds(), found["id"]))
        return records

    def artifact(self, id: str) -> str | None:
        reply = self._call("GET", f"/artifacts/{id}", tolerate=[404])
        return str(reply.json()["data"]) if reply.is_success else None

    def create(self, name: str, value: dict[str, Any]) -> bool:
        """Create a Variable, and return False if somebody else has the name.

        `value` must be unique, since a retried request finds its own work.
        """
        reply = self._call("POST", "/variables/", {"name": name, "value": value, "tags": ["donewhen"]}, tolerate=[409])
        return reply.is_success or any(record.value == value for record in self.find(name))

    def update(self, name: str, value: dict[str, Any]) -> bool:
        return self._call("PATCH", f"/variables/name/{name}", {"value": value}, tolerate=[404]).is_success

    def delete(self, name: str) -> None:
        self._delete(f"/variables/name/{name}")

    def save(self, prefix: str, last: Record | None, **changed: Any) -> Record:
        """Replace these parts of a value, and keep the others. Raises BusyError unless `last` is still current."""
        parts = dict(last.value["parts"] if last else {})
        for part, value in changed.items():
            # It belongs to no run, or the database's vacuum could delete it. ASCII, since a lone surrogate raises.
            body = {"type": "result", "description": f"{prefix}{part}", "data": json.dumps(value)}
            parts[part] = self._call("POST", "/artifacts/", body).json()["id"]
        mine = Record(f"{prefix}{last.number + 1 if last else 1:09d}", {"format": FORMAT, "parts": parts})
        created = self.create(mine.name, mine.value)
        versions = self.find(prefix, most=_VERSIONS_SEEN)
        # A number that has been pruned can be created again, so look for the version that this one follows.
        follows = not last or any(version.name == last.name for version in versions)
        if not (created and follows and versions[-1].name == mine.name):
            if created:
                self.delete(mine.name)
            self._delete_artifacts(mine, keep=[version for version in versions if version.value != mine.value])
            raise BusyError("another runner has taken this goal over, or it was reset")
        if len(versions) > VERSIONS_KEPT and not self._pruning.locked():
            threading.Thread(target=self.prune, args=(versions, mine), daemon=True).start()
        return mine

    def prune(self, versions: list[Record], current: Record) -> None:
        """Delete the older versions, as far as the server and the time allow. The next save goes on with that."""
        with self._pruning, contextlib.suppress(httpx.HTTPError, RuntimeError):  # the client may have closed
            deadline = time.monotonic() + _PRUNING_TIME
            if not any(version.value == current.value for version in versions):  # they are another runner's now
                return
            for version in versions[:-VERSIONS_KEPT]:
                if version.number < current.number and time.monotonic() < deadline:
                    self._delete_artifacts(version, keep=[current])
                    self._delete(f"/variables/{version.id}")  # after a reset its name is another's

    def forget(self, prefix: str) -> None:
        """Delete every Variable whose name holds `prefix`, with its artifacts."""
        while found := self.find(prefix):  # a page at a time
            for record in found:  # the oldest first, so that a crash cannot bring an old version back
                self.delete(record.name)
            for record in found:
                self._delete_artifacts(record, keep=[])

    def forget_runs(self, tag: str) -> None:
        """Delete every flow run that has this tag, with its task runs, its log and its artifacts."""
        tagged = {"flow_runs": {"tags": {"all_": [tag]}}}
        while artifacts := self._call("POST", "/artifacts/filter", tagged).json():  # a page at a time
            for artifact in artifacts:
                self._delete(f"/artifacts/{artifact['id']}")
        while runs := self._call("POST", "/flow_runs/bulk_delete", tagged).json()["deleted"]:
            self._wait_until_logs_are_gone(runs)

    def _wait_until_logs_are_gone(self, runs: list[str]) -> None:
        """Wait until the server has deleted the logs of these deleted runs. It does that in the background."""
        query = {"logs": {"flow_run_id": {"any_": runs}}, "limit": 1}
        deadline = time.monotonic() + _PRUNING_TIME
        while self._call("POST", "/logs/filter", query).json() and time.monotonic() < deadline:
            time.sleep(0.05)

    def _delete_artifacts(self, version: Record, keep: list[Record]) -> None:
        needed = {id for kept in keep for id in kept.value["parts"].values()}
        for id in set(version.value.get("parts", {}).values()) - needed:
            self._delete(f"/artifacts/{id}")


@contextlib.contextmanager
def open_api() -> Iterator[Api]:
    """Open a client of our own. Having connected once, it waits out an outage of about a minute."""
    with get_client(httpx_settings={"auth": RepeatWhenBusy()}, sync_client=True) as client:
        yield Api(client)
