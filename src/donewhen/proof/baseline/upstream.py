"""Finds other people's commits that have been merged in since approval, and makes them part of the baseline."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from donewhen.proof.baseline.baseline import Baseline
from donewhen.system import files
from donewhen.workspace import history
from donewhen.workspace.git import Git
from donewhen.workspace.merge import Conflict, merged
from donewhen.workspace.workspace import Workspace

MOST_BRANCHES = 200

# A refspec, which has a colon, could put any commit under a remote's name.
_FETCHED = re.compile(r"(?:fetch|pull)[^:]*: |clone: ")
_MADE_HERE = re.compile(r"commit|cherry-pick|revert|am:|update by push|.*(\((pick|reword|squash|fixup)\)|Merge made)")


def with_other_branches(baseline: Baseline, workspace: Workspace) -> Baseline:
    """Return a new baseline that knows the repository's other branches and its remotes, which no action has touched."""
    if not baseline.head:
        return baseline
    options = (f"--no-merged={baseline.head}", "--sort=-committerdate", "--format=%(objectname) %(refname)")
    refs = workspace.git("for-each-ref", *options, "refs/heads", "refs/remotes").splitlines()
    tips = dict.fromkeys(ref.split()[0] for ref in refs if "/donewhen/" not in ref)
    return replace(baseline, other_branches=tuple(tips)[:MOST_BRANCHES], remotes=_remotes(workspace))


def with_merged_work(baseline: Baseline, workspace: Workspace) -> Baseline:
    """Return the baseline as it would be had it merged the same commits of other people as HEAD has."""
    if not (baseline.other_branches or baseline.remotes) or workspace.git.resolve("HEAD") in (None, baseline.head):
        return baseline
    if not workspace.has(baseline.head):
        return baseline
    commit = baseline.commit
    included = [baseline.head]
    for theirs in _merged_commits(baseline, workspace):
        if base := workspace.git("merge-base", theirs, *included, ok=(0, 1)):
            commit = workspace.commit(_merge(workspace, base, commit, theirs), "Merged work", commit, timeless=True)
            included.append(theirs)
    paths = workspace.diff(baseline.commit, commit).keys() - {baseline.protected.goal_path}
    if not paths:
        return baseline
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as top, workspace.index_of(commit) as git:
        guarded = [path for path in paths if baseline.protected.guards(workspace.root, path)]
        present = [workspace.repository.prefix + path for path in set(workspace.files(commit)).intersection(guarded)]
        Git(workspace.repository.top, **git.env)("checkout-index", "-z", f"--prefix={top}/", "--stdin", given=present)
        protected = baseline.protected.also(Path(top, workspace.repository.prefix), guarded)
    # The tests are listed again, in a copy of the new commit.
    return replace(baseline, commit=commit, protected=protected, tests={})


def _merge(workspace: Workspace, base: str, ours: str, theirs: str) -> str:
    try:
        return merged(workspace, base, ours, theirs)
    except Conflict:  # the files that both sides changed are the agent's to resolve, and so stay its changes
        only_theirs = workspace.diff(base, theirs).keys() - workspace.diff(base, ours).keys()
        return history.overlaid(workspace, ours, theirs, only=only_theirs)


def _merged_commits(baseline: Baseline, workspace: Workspace) -> list[str]:
    """Return the newest commits of other people that HEAD holds and the baseline did not."""
    git = workspace.git

    def gained(*tips: str, but: tuple[str, ...] = ()) -> set[str]:
        revisions = "\n".join([*tips, *(f"^{commit}" for commit in (baseline.head, *but))])
        return set(git.run("rev-list", "--ignore-missing", "--stdin", stdin=revisions).stdout.decode().split())

    fetched, made_here = _read_reflogs(baseline, workspace)
    theirs = gained(*baseline.other_branches)
    # What was fetched may hold commits that an action pushed. Those are not theirs, nor is anything built on them.
    unseen = gained(*fetched, but=baseline.other_branches)
    for own in unseen & made_here:
        unseen -= {own, *git("rev-list", "--ancestry-path", f"^{own}", *fetched).split()}
    held = (theirs | unseen) & gained("HEAD")
    if not held:
        return []
    parents = git.run("rev-list", "--no-walk", "--parents", "--stdin", stdin="\n".join(held)).stdout.decode()
    return sorted(held - {parent for line in parents.splitlines() for parent in line.split()[1:]})


def _read_reflogs(baseline: Baseline, workspace: Workspace) -> tuple[set[str], set[str]]:
    """Return the commits that were fetched from the approved remotes, and those that were made or pushed here."""
    remotes = [name for name, url in _remotes(workspace).items() if baseline.remotes.get(name) == url]
    prefixes = tuple(f"refs/remotes/{name}/" for name in remotes)
    fetched = set()
    made_here = set()
    entries = workspace.git("log", "--walk-reflogs", "--all", "--no-show-signature", "--format=%H %gD %gs")
    for line in filter(None, entries.split("\n")):
        commit, ref, subject = line.split(" ", 2)
        if _MADE_HERE.match(subject):
            made_here.add(commit)
        elif ref.startswith(prefixes) and "/donewhen/" not in ref and _FETCHED.match(subject):
            fetched.add(commit)
    return fetched, made_here


def _remotes(workspace: Workspace) -> dict[str, str]:
    """Return a digest of each remote's address, which may hold a password."""
    git = workspace.git
    return {name: files.digest(git("ls-remote", "--get-url", "--", name)) for name in git("remote").split()}
