"""The step of action.yml that reads GitHub's event: what is the base, and has a maintainer accepted this commit?

It is a step of its own, so that the token is in no process that runs a check.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from donewhen.report import github


def main() -> int:
    name = os.environ["GITHUB_EVENT_NAME"]
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if name == "pull_request":
        base = f"origin/{event['pull_request']['base']['ref']}"
    elif name == "merge_group":
        base = event["merge_group"]["base_sha"]
    else:
        print(github.annotation("error", "donewhen", f"The gate runs on pull_request and merge_group, not on {name}."))
        return 1
    address = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}"
    headers = {"Authorization": f"Bearer {os.environ['GITHUB_TOKEN']}"}
    try:
        with httpx.Client(base_url=address, headers=headers, timeout=30) as api:
            accepted = _is_accepted(api, event, os.environ["DONEWHEN_ACCEPT_LABEL"])
    except httpx.HTTPError as error:
        advice = "The workflow needs the permissions `actions: read` and `pull-requests: read`."
        print(github.annotation("warning", "Nothing is accepted", f"The label could not be checked. {advice}\n{error}"))
        accepted = False
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.write(f"base={base}\naccepted={json.dumps(accepted)}\n")
    return 0


def _is_accepted(api: httpx.Client, event: dict[str, Any], label: str) -> bool:
    """Tell whether the pull request has the label, and got it while today's commit was its head."""
    if event["action"] == "synchronize":
        return False
    if event["action"] == "labeled" and _is_the_label(event["label"], label):
        return True
    pull = event.get("pull_request") or _queued_pull_request(api, event["merge_group"])
    if not pull or not any(_is_the_label(each, label) for each in pull["labels"]):
        return False
    history = (each for page in _pages(api, f"issues/{pull['number']}/events") for each in page)
    times = [
        each["created_at"] for each in history if each["event"] == "labeled" and _is_the_label(each["label"], label)
    ]
    return bool(times) and _head_at(api, pull, max(times)) == pull["head"]["sha"]


def _is_the_label(found: dict[str, str], label: str) -> bool:
    return found["name"].casefold() == label.casefold()


def _queued_pull_request(api: httpx.Client, group: dict[str, str]) -> Any:
    """Return the pull request that this entry of a merge queue adds to those before it."""
    named = re.search(r"/pr-(\d+)-[0-9a-f]+$", group["head_ref"])
    return named and api.get(f"pulls/{named[1]}").raise_for_status().json()


def _head_at(api: httpx.Client, pull: dict[str, Any], time: str) -> str | None:
    """Return the commit of the pull request's last workflow run before this time.

    GitHub lists no time for a push, and a commit's own date is whatever its author says.
    """
    head = pull["head"]
    pages = _pages(api, "actions/runs", event="pull_request", branch=head["ref"], created=f"<{time}")
    runs = (run for page in pages for run in page["workflow_runs"])  # the newest first
    # Another fork may have a branch of the same name. A deleted fork is null.
    its_own = (run for run in runs if head["repo"] and (run["head_repository"] or {}).get("id") == head["repo"]["id"])
    return next((run["head_sha"] for run in its_own), None)


def _pages(api: httpx.Client, path: str, **query: str) -> Iterator[Any]:
    reply = api.get(path, params={**query, "per_page": 100})
    yield reply.raise_for_status().json()
    while "next" in reply.links:
        reply = api.get(reply.links["next"]["url"])
        yield reply.raise_for_status().json()


if __name__ == "__main__":
    sys.exit(main())
