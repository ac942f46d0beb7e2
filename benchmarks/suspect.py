"""Runs suspect source over the history of local git repositories, and prints where it fires.

    python benchmarks/suspect.py [--commits N] [--notes] REPOSITORY...

Each of the last N commits on the first-parent line that changes source is compared with its first parent.
"""

import argparse
import time
from collections.abc import Mapping

import git

from donewhen.goal.runners.tools import RUNNERS, TEST_SUPPORT
from donewhen.proof.syntax.languages import language_of
from donewhen.proof.syntax.suspect import suspects
from donewhen.system import files

TESTS = files.names([*TEST_SUPPORT, *(glob for runner in RUNNERS.values() for glob in runner.tests)])


def read(repository, blob):
    """Return a blob's bytes. They are empty for a file that is new or gone, or that a partial clone lacks."""
    try:
        return repository.get_object_data(blob)[-1]
    except ValueError:
        return b""


class Tests(Mapping):
    def __init__(self, repository, commit):
        self.repository = repository
        rows = (row.split("\t", 1) for row in repository.ls_tree("-rz", commit).split("\0") if row)
        self.blobs = {path: entry.split()[2] for entry, path in rows if " blob " in entry and TESTS.search(path)}

    def __getitem__(self, path):
        return read(self.repository, self.blobs[path])

    def __iter__(self):
        return iter(self.blobs)

    def __len__(self):
        return len(self.blobs)


def changed_source(repository, parent, commit):
    fields = repository.diff_tree("-r", "-z", "--no-renames", parent, commit).split("\0")
    return {
        path: tuple(read(repository, blob) for blob in entry.split()[2:4])
        for entry, path in zip(fields[::2], fields[1::2], strict=False)
        if language_of(path) and not TESTS.search(path)
    }


def measure(path, most, show_notes):
    repository = git.Git(path)
    seen = fired = noted = unread = seconds = 0
    for row in repository.rev_list("--first-parent", "--parents", "--min-parents=1", "HEAD").splitlines():
        commit, parent = row.split()[:2]
        changed = changed_source(repository, parent, commit)
        if not changed:
            continue
        tests = Tests(repository, commit)
        began = time.process_time()
        survey = suspects(changed, tests)
        seconds += time.process_time() - began
        for finding in survey.findings if show_notes else survey.blocking:
            kind = "fires" if finding.blocks else "notes"
            print(f"  {commit[:10]} {kind} {finding.path}:{finding.line}: {finding.reason}")
        seen += 1
        fired += bool(survey.blocking)
        noted += bool(survey.findings) and not survey.blocking
        unread += bool(survey.unread)
        if seen == most:
            break
    print(
        f"{path} at {repository.rev_parse('HEAD')[:10]}: {seen} commits, {fired} fired, {noted} only noted, "
        f"{unread} not wholly read, {1000 * seconds / max(seen, 1):.0f} ms each",
        flush=True,
    )
    return seen, fired


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--commits", type=int, default=150)
    parser.add_argument("--notes", action="store_true", help="also print the findings that do not block")
    options = parser.parse_args()
    counts = [measure(path, options.commits, options.notes) for path in options.repositories]
    seen, fired = map(sum, zip(*counts, strict=True))
    print(f"fired on {fired} of {seen} commits ({fired / max(seen, 1):.2%})")


if __name__ == "__main__":
    main()
