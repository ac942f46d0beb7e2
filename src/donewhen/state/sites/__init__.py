"""A site is where a goal's work happens: the user's folder, a checkout for `--branch`, or a worker's clone."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from donewhen.errors import UsageError
from donewhen.goal.load import GoalFile, load
from donewhen.state.sites import checkout
from donewhen.state.sites.base import Site
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.clone import cloned
from donewhen.state.sites.in_place import InPlace


def site_of(file: GoalFile, *, to_run: bool = False) -> Site:
    """Return the site of a goal on this machine. With `to_run`, its goal has the user's latest edits."""
    found = checkout.of(file)
    return OnBranch(file, found, to_run=to_run) if found else InPlace(file)


@contextlib.contextmanager
def open_site(goal: str, repo: str = "", ref: str = "") -> Iterator[Site]:
    """Open the site that a flow's parameters name."""
    path = Path(goal).expanduser()
    if repo:
        with cloned(repo, ref, path) as site:
            yield site
    elif ref:
        raise UsageError("`ref` needs a `repo`")
    else:
        yield site_of(load(path), to_run=True)
