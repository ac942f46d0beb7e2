"""Gives the agent its turn at a conflict or a red merge that `land` has met.

It is what happens to a task whose list has moved on: the work goes aside, and comes back on a new baseline.
"""

from dataclasses import replace

from donewhen.flows import baselines
from donewhen.flows.run import Run
from donewhen.goal.task_file import list_path
from donewhen.state import moves
from donewhen.state.loop.cursor import Cursor, Move
from donewhen.state.request import Request
from donewhen.state.sites.branch import OnBranch
from donewhen.tasks import record
from donewhen.tasks.step import say
from donewhen.workspace import history
from donewhen.workspace.merge import merged_with_markers


def with_the_users_branch(run: Run, cursor: Cursor, request: Request) -> Cursor:
    """Bring the user's branch into the checkout, if they have asked for that after a refused `land`."""
    site = run.site
    if not (isinstance(site, OnBranch) and cursor.merge_with and (request.resume or cursor.aside)):
        return cursor
    if not cursor.aside:
        head = site.branches.git.resolve("HEAD") or cursor.merge_with
        say(f"bringing your commit {head[:10]} into the checkout")
        run.save(replace(cursor, merge_with=head))
        cursor = _merge_the_list(run, site, head) if cursor.checklist else baselines.put_aside(run)
    if not cursor.checklist:
        moves.carry_out(run.state, run.workspace, Move(_old_head(run, site), cursor.merge_with))
    site.build_on(run.workspace, cursor.merge_with)
    return baselines.bring_back(run, replace(cursor, merge_with="", is_on_a_newer_tree=True))


def _old_head(run: Run, site: OnBranch) -> str:
    return site.checkout.head or run.workspace.git("mktree")


def _merge_the_list(run: Run, site: OnBranch, head: str) -> Cursor:
    """Lay out the merged tree, with the user's side of each conflict. The conflicts are the work that goes aside."""
    workspace = run.workspace
    now = workspace.survey().whole
    old = _old_head(run, site)
    theirs = history.overlaid(workspace, head, old, only=[list_path(run.file) or "", run.file.name])
    marked, conflicts = merged_with_markers(workspace, old, now, theirs, ("your work", "newer work"))
    tree = history.overlaid(workspace, marked, theirs, only=conflicts)
    aside = workspace.commit(marked, "The conflicts", workspace.commit(tree, "The merged tree", run.baseline.commit))
    record.keep(run, {"aside": aside})
    cursor = run.state.cursor.with_checklist(conflicted=run.state.checklist.conflicted | dict.fromkeys(conflicts, head))
    run.save(replace(cursor, aside=aside, move=Move(now, tree), conflicts=tuple(conflicts)))
    return run.finish_move()
