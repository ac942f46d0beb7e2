"""Keeps the work that only a goal's state holds, before `reset` or `land` clears that state away."""

import shlex

from donewhen.flows import joining, upgrade
from donewhen.flows.run import Run
from donewhen.state.sites import task_checkout
from donewhen.state.sites.branch import OnBranch
from donewhen.system import files, text
from donewhen.workspace import history


def keep_unshipped_work(run: Run) -> list[str]:
    """Put all work that is not in the user's folder or on a branch on one. Returns the lines that say where."""
    upgrade.split_the_shared_cursor(run)
    for key in task_checkout.keys(run.site):
        joining.close_checkout(
            run, key, keeps_the_work=run.state.checklist.record(key).stage not in ("proved", "unsigned")
        )
    run.finish_move()
    listed = run.workspace.git("for-each-ref", "--format=%(objectname) %(refname)", run.state.refs)
    asides = {
        ref.split("/")[-2]: commit for commit, ref in map(str.split, listed.splitlines()) if ref.endswith("/aside")
    }
    lines = [
        _keep(run, key, commit)
        for key, commit in asides.items()
        if history.patch_to_read(run.workspace, f"{commit}^", commit)
    ]
    if isinstance(run.site, OnBranch) and (kept := run.site.rescue(run.workspace)):
        lines.append(kept)
    return lines


def _keep(run: Run, key: str, commit: str) -> str:
    task = run.state.tasks.get(key)
    whose = f"The work of task {text.one_line(task.id)}" if task else "Work"
    name = f"{run.file.goal.id}-{commit[:8]}"
    if run.workspace.plain:  # whose git directory goes with the state
        patch = run.state.home.with_name(f"{name}.patch")
        files.write_whole(patch, history.patch_to_apply(run.workspace, f"{commit}^", commit))
        return f"{whose} that was put aside is kept: git apply {shlex.quote(str(patch))}"
    run.site.keep_on_a_branch(run.workspace, commit, f"donewhen/unproved/{name}")
    return f"{whose} that was put aside is kept: git cherry-pick --no-commit donewhen/unproved/{name}"
