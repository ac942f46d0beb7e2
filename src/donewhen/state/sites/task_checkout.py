"""A task that runs beside others works in a copy of its list's checkout, until it has ended."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from donewhen.goal.model import Goal
from donewhen.state.sites.base import Site
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.checkout import Checkout, changed_variables
from donewhen.state.sites.refs import fetch_commits
from donewhen.system import files
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox
from donewhen.workspace import history
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.copies.paths import PathMap
from donewhen.workspace.git import Git
from donewhen.workspace.workspace import Workspace

_RECORD = "donewhen-task.json"


class InTaskCheckout(Site):
    def __init__(self, of_the_list: OnBranch, checkout: Checkout) -> None:
        self._of_the_list = of_the_list
        self._checkout = checkout
        self.made_at = checkout.start
        theirs = of_the_list.file
        paths = PathMap(checkout.folder, checkout.places, of_the_list.environment())
        goal = Goal.model_validate_json(
            paths.translate(theirs.goal.model_dump_json(exclude_defaults=True, by_alias=True))
        )
        path = Path(paths.target(str(theirs.path))) if paths.place_of(str(theirs.path)) else theirs.path
        root = Path(paths.target(str(theirs.root)))
        super().__init__(replace(theirs, goal=goal, path=path, root=root, lists_root=theirs.root))

    def environment(self) -> dict[str, str]:
        return self._checkout.environment(self._of_the_list.environment())

    def set_rules(self, workspace: Workspace) -> None:
        self._of_the_list.set_rules(workspace)

    def keep(self, refs: Mapping[str, str], tip: str | None = None) -> None:
        """Copy the commits to the list's checkout, which outlasts this one."""
        git_dir = Path(self._checkout.folder + self._checkout.origin, ".git")
        fetch_commits(Git(Path(self._checkout.origin)), git_dir, {ref: ref for ref in refs})

    def as_the_list_has(self, workspace: Workspace, before: str, tree: str) -> str:
        whole = workspace.from_top()
        own_path = os.fsencode(self._checkout.folder)
        entries = {}
        for path, (_, mode, _, _) in history.changes(whole, before, tree).items():
            content = whole.read(tree, path) or b""
            if own_path in content and b"\0" not in content:
                done = whole.git.run("hash-object", "-w", "--stdin", stdin=content.replace(own_path, b""))
                entries[path] = (mode, done.stdout.decode().strip())
        return history.with_entries(whole, tree, entries)


def _folder(site: OnBranch, key: str) -> Path:
    return Path(f"{site.checkout.folder}-{key}")


def of(site: Site, key: str) -> InTaskCheckout | None:
    """Return the checkout of one task of the list that works at this site, if it has one."""
    if not isinstance(site, OnBranch) or not (record := _folder(site, key) / _RECORD).is_file():
        return None
    return InTaskCheckout(site, Checkout.read(json.loads(record.read_bytes())))


def keys(site: Site) -> list[str]:
    """Return the keys of the tasks that have a checkout, or the remains of one."""
    if not isinstance(site, OnBranch):
        return []
    folder = Path(site.checkout.folder)
    return sorted(path.name.rpartition("-")[2] for path in folder.parent.glob(f"{folder.name}-*"))


def make(site: Site, key: str, workspace: Workspace, tip: str) -> InTaskCheckout:
    """Copy the list's workspace, which holds the commit `tip`, with its environment."""
    assert isinstance(site, OnBranch)
    remove(site, key)
    folder = _folder(site, key)
    folder.mkdir(0o700)
    goal = site.file.goal
    env = site.environment()
    commands = [*goal.commands, *(agent.script for agent in goal.agents)]
    place = Place(workspace.root, env, Sandbox())
    with copy_of(workspace, workspace.survey(), place, share=goal.share, commands=commands, into=str(folder)) as copy:
        checkout = Checkout(
            folder=str(folder),
            origin=str(workspace.repository.top),
            goal=goal.id,
            head=None,
            start=tip,
            places=copy.places,
            variables=changed_variables(env, copy.place.env),
        )
    files.write_whole(folder / _RECORD, json.dumps(checkout.dump()))
    return InTaskCheckout(site, checkout)


def remove(site: Site, key: str) -> None:
    if isinstance(site, OnBranch):
        (_folder(site, key) / _RECORD).unlink(missing_ok=True)  # first, so that half a checkout is none
        files.purge(_folder(site, key))
