"""A value of any size in Prefect, replaced only by a writer who has seen its latest version.

Each part of the value is an artifact. The Variable with the highest number points to the current parts.
"""

import contextlib
import functools
import json
from typing import Any

import httpx
from prefect.context import SettingsContext, get_settings_context
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES

from donewhen.engine.records import Record, Records, refuse_newer
from donewhen.errors import BusyError, DonewhenError

FORMAT = 1
_PRUNED_AT_ONCE = 10


class Store:
    def __init__(self, records: Records, name: str) -> None:
        self._records, self._name = records, name
        self._number = 0
        self._parts: dict[str, str] = {}

    @functools.cached_property
    def _without_retries(self) -> SettingsContext:
        """Kept, since building Prefect's settings takes longer than a save."""
        now = get_settings_context()
        return SettingsContext(
            profile=now.profile, settings=now.settings.copy_with_update({PREFECT_CLIENT_MAX_RETRIES: 0})
        )

    def _versions(self) -> list[Record]:
        return self._records.find(f"{self._name}-")

    def load(self) -> dict[str, Any] | None:
        for _ in range(10):  # a writer may prune what is being read
            if not (versions := self._versions()):
                return None
            refuse_newer(self._name, versions[-1].value, FORMAT)
            self._number, self._parts = versions[-1].number, versions[-1].value["parts"]
            replies = {k: self._records.call("GET", f"/artifacts/{id}", tolerate=404) for k, id in self._parts.items()}
            if all(replies.values()):
                return {part: json.loads(reply.json()["data"]) for part, reply in replies.items() if reply}
        raise DonewhenError(
            f"this goal's {self._name} was deleted from Prefect's artifacts. `donewhen reset` starts anew"
        )

    def save(self, **changed: Any) -> None:
        """Replace these parts and keep the others. Raises BusyError if another writer came first."""
        parts = self._parts | {part: self._artifact(part, value) for part, value in changed.items()}
        mine = Record(f"{self._name}-{self._number + 1:09d}", {"format": FORMAT, "parts": parts}, 0)
        created = self._records.create(mine.name, mine.value)
        versions = self._versions()
        # A number that has been pruned can be created again, so look for the version that this one follows.
        follows = not self._number or any(version.number == self._number for version in versions)
        if not (created and follows and versions[-1].name == mine.name):
            if created:
                self._records.delete(mine.name)
            self._delete_artifacts(mine, keep=[version for version in versions if version.value != mine.value])
            raise BusyError("another runner has taken this goal over, or it was reset")
        self._number, self._parts = mine.number, parts
        # SQLite often answers a delete with 503, and waiting that out takes seconds. The next save tries again.
        with self._without_retries.model_copy(), contextlib.suppress(httpx.HTTPError):
            for version in versions[:-1][:_PRUNED_AT_ONCE]:
                self._delete_artifacts(version, keep=[mine])
                self._records.delete(version.name)

    def forget(self) -> None:
        versions = self._versions()
        for version in versions:  # the oldest first, so that a crash cannot bring an old one back
            self._records.delete(version.name)
        for version in versions:
            self._delete_artifacts(version, keep=[])

    def _artifact(self, part: str, value: Any) -> str:
        # It belongs to no run, or the database's vacuum could delete it. ASCII, since a lone surrogate raises.
        body = {"type": "result", "description": f"donewhen {self._records.key}: {part}", "data": json.dumps(value)}
        reply = self._records.call("POST", "/artifacts/", body)
        assert reply
        return str(reply.json()["id"])

    def _delete_artifacts(self, version: Record, keep: list[Record]) -> None:
        needed = {id for kept in keep for id in kept.value["parts"].values()}
        for id in set(version.value.get("parts", {}).values()) - needed:
            self._records.call("DELETE", f"/artifacts/{id}", tolerate=404)
