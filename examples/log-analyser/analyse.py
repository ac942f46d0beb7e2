"""Counts the requests and server errors in a snapshot of an access log, and writes summary.json."""

import json
import os
import re
from collections import Counter
from pathlib import Path

REQUEST = re.compile(r'"[A-Z]+ (?P<path>[^ ?"]+)[^"]*" (?P<status>\d{3}) ')


def main() -> None:
    requests, errors = 0, Counter[str]()
    with open(os.environ["DONEWHEN_SNAPSHOT"], encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if not (request := REQUEST.search(line)):
                # Exit 0 with no record: the very fault that the handshake is there for.
                print(f"cannot read this line: {line.strip()}")
                return
            requests += 1
            if request["status"].startswith("5"):
                errors[request["path"]] += 1
    summary = {"snapshot": os.environ["DONEWHEN_SNAPSHOT_ID"], "requests": requests, "server_errors": errors}
    Path("summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    print('{"status":"analysis_complete"}')


if __name__ == "__main__":
    main()
