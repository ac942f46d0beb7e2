"""Audits each of a project's last merged commits against its parent, and says which would need a person.

    python benchmarks/replay.py CHECKOUT 'TEST COMMAND' [--commits 30] [--may-fail REGEX]

CHECKOUT is a clone that may be thrown away, with the project's environment set up in it. A refused commit is audited
again with the paths that its report names accepted.
"""

import argparse
import collections
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def audit(goal, *flags):
    argv = [sys.executable, "-m", "donewhen", "audit", goal, "--base", "HEAD^", "--json", *flags]
    return json.loads(subprocess.run(argv, capture_output=True, text=True).stdout)


def judge(goal):
    """Return how the commit fares, and why."""
    result = audit(goal)
    why = "; ".join(row["evidence"] for row in result["requirements"] if row["status"] != "proved") or result["reason"]
    if result["outcome"] == "proved":
        return "passes", ""
    if result["requirements"] and result["requirements"][0]["status"] in ("contradicted", "missing"):
        return "red by itself", why
    paths = [change["path"] for change in result["changes"] if change["needs_person"]]
    accepted = audit(goal, *(f"--accept={path}" for path in paths)) if paths else result
    return "needs a person" if accepted["outcome"] == "proved" else "REFUSED", why


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("tests")
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--may-fail")
    options = parser.parse_args()

    def git(*args):
        return subprocess.check_output(["git", "-C", options.checkout, *args], text=True).strip()

    check = {"tests": options.tests} | ({"may_fail": options.may_fail} if options.may_fail else {})
    requirements = [{"id": "tests", "checks": [check]}]
    head = git("rev-parse", "HEAD")
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        goal = Path(folder, "replay.json")
        workspace = str(options.checkout.resolve())
        goal.write_text(json.dumps({"objective": "Replay.", "workspace": workspace, "requirements": requirements}))
        try:
            for commit in git("rev-list", "--first-parent", f"-{options.commits}", head).split():
                git("checkout", "--quiet", "--force", commit)
                outcome, why = judge(goal)
                counts[outcome] += 1
                print(f"{git('log', '-1', '--format=%h %<(50,trunc)%s')} {outcome} {why}".rstrip(), flush=True)
        finally:
            git("checkout", "--quiet", "--force", head)
    print(f"{options.checkout.name} at {head[:10]}: {dict(counts)}")


if __name__ == "__main__":
    main()
