"""What people send to a goal while it runs. It lies beside the cursor, which only the runner may write."""

import json
import time
import uuid

from donewhen.errors import UsageError
from donewhen.state.prefect.api import Api

LONGEST = 4500
"""In characters of JSON. A Variable holds 5,000."""


class Mailbox:
    def __init__(self, api: Api, prefix: str) -> None:
        self._api = api
        self._prefix = prefix

    def tell(self, words: str, task: str = "") -> None:
        """Leave guidance for the task with this key or, with none, for whichever agent's beat ends next."""
        if len(json.dumps(words)) > LONGEST:
            raise UsageError(
                f"that is over the limit of {LONGEST:,} characters, of which one outside ASCII counts as six. "
                "Send it in parts, or put it in a file and name that"
            )
        self._post({"tell": words, "task": task})

    def ask_to_stop(self, claim: str) -> None:
        """Ask the runner to stop. The request names its claim, so that it cannot stop a later run."""
        self._post({"stop": claim})

    def _post(self, value: dict[str, str]) -> None:
        self._api.create(f"{self._prefix}{time.time_ns()}-{uuid.uuid4().hex[:8]}", {"format": 1, **value})

    def read(self, claim: str, saved: tuple[str, ...] = (), task: str = "") -> tuple[dict[str, str], bool]:
        """Return the guidance by name, and whether this runner is to stop. What is `saved` already is deleted."""
        guidance = {}
        must_stop = False
        for record in self._api.find(self._prefix):
            if record.value.get("stop") == claim:
                must_stop = True
            elif "tell" in record.value and record.name not in saved:
                if record.value.get("task", "") in ("", task):
                    guidance[record.name] = record.value["tell"]
            else:
                self._api.delete(record.name)
        return guidance, must_stop
