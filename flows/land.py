"""Lands a proved branch: its work goes on the user's branch, once it is seen to pass there."""

import os
from dataclasses import replace

from donewhen.flows.page import write_page
from donewhen.flows.run import Run
from donewhen.flows.upgrade import split_the_shared_cursor
from donewhen.goal import task_file, task_goals
from donewhen.proof.approval import from_revision
from donewhen.proof.options import Gate
from donewhen.report import changed_files, folder
from donewhen.state.loop import checklist
from donewhen.state.sites import checkout
from donewhen.state.sites.branch import OnBranch
from donewhen.state.sites.landing import CannotLand, Landing, NeedsAnAgent
from donewhen.system import cancel, text
from donewhen.tasks.report_only import audit_of
from donewhen.tasks.step import say, warn


def put_on_the_users_branch(run: Run, site: OnBranch, message: str | None, gate: Gate) -> list[str]:
    """Land the work, and leave the note that says so. Raises CannotLand if nothing could be changed.

    Returns the lines that tell the user what has changed for them.
    """
    store = run.state
    split_the_shared_cursor(run)
    decision = checklist.still_standing(store.cursor.decision, store.checklist, store.tasks)
    if decision.outcome != "proved" or not site.branches.shipped or not store.baseline:
        raise CannotLand("only proved work lands, and this goal is not proved")
    site.branches.catch_up()
    gone = store.tasks_that_are_gone(run.workspace, site.tree_of_the_work(run.workspace))
    try:
        landing = _land(
            run, site, message, gate, [key for key in checklist.done(store.checklist, store.tasks) if key not in gone]
        )
    except NeedsAnAgent as refusal:
        run.save(replace(store.cursor, merge_with=refusal.users_commit))
        raise
    proved = [key for key in store.checklist.keys_at("proved") if key in store.tasks and key not in gone]
    task_file.set_ticks(site.users, store.tasks, dict.fromkeys(proved, True))  # git may ignore the list
    if lacking := [store.tasks[key].id for key in gone if key in store.tasks]:
        warn(f"the branch no longer has the work of task {text.listing(lacking)}, which is therefore not ticked")
    note = checkout.Landed(
        goal=site.file.goal.id,
        origin=site.checkout.origin,
        meaning=site.users.goal.meaning,
        before=landing.before if landing.commit != landing.before else site.checkout.head,
        commit=landing.commit,
        accepted=store.baseline.accepted,
        beats=store.cursor.beats_in_all,
    )
    checkout.note_landing(site.users, note)
    return what_has_changed(site, landing)


def what_has_changed(site: OnBranch, landing: Landing) -> list[str]:
    """Return lines on the files that have landed, on dependencies, and on a branch that the work was not made for."""
    users = site.users
    repository = checkout.repository_of(users)
    with checkout.whole_repository(users, repository) as whole:
        diff = whole.diff(landing.before or whole.git("mktree"), landing.commit)
    lines = changed_files.summary(diff)
    if site.checkout.began_on not in ("", landing.branch):
        lines.append(f"The goal began on the branch {site.checkout.began_on}, and has landed on {landing.branch}.")
    paths = [os.path.relpath(repository.top / path, users.root) for path in diff]
    return lines + changed_files.to_install(paths, users.root, users.goal.setup)


def keep_the_evidence(run: Run, site: OnBranch) -> None:
    """Put the reports of a goal that has landed in the user's folder, before its checkout and its state go."""
    store = run.state
    if not store.baseline:  # a `land` that was cut short has done this, and has then cleared the state
        return
    folder.copy_reports(site.file, site.users)
    of_tasks = checklist.by_id(store.examinations, store.tasks)
    folder.write_examination(site.users, of_tasks if store.tasks else {"": store.cursor.examination})
    folder.remove_page(site.users)
    write_page(store, run.workspace, site.users, landed=checkout.landed(site.users))


def _land(run: Run, site: OnBranch, message: str | None, gate: Gate, done: list[str]) -> Landing:
    with checkout.whole_repository(site.users, checkout.repository_of(site.users)) as users:
        landing = Landing(users, site, message)
        tree = users.git("rev-parse", f"{landing.commit}^{{tree}}")
        if landing.commit != landing.before and not site.branches.holds(site.branches.shipped, tree):
            say(f"{landing.branch} with the work on it is not the tree that was proved, so it is audited first.")
            _audit(run, site, landing, gate, done)
        cancel.check()
        landing.carry_out()
    return landing


def _audit(run: Run, site: OnBranch, landing: Landing, gate: Gate, done: list[str]) -> None:
    """Run the checks and the examinations on the merged tree. The work's changes to tests have been judged already."""
    store = run.state
    tasks = {key: store.tasks[key] for key in done}
    examinations = checklist.by_id(store.examinations, tasks)
    if store.cursor.examination.files:
        examinations[""] = store.cursor.examination
    with store.workspace() as workspace, site.copy_at(workspace.read_only(), landing.commit) as copy:
        copy = replace(copy, file=task_goals.for_the_last_tree(copy.file, [task.id for task in tasks.values()]))
        baseline = from_revision(copy.file, copy.workspace, landing.before or landing.commit)
        report = audit_of(store, copy, replace(baseline, accepted_globs=("*",)), gate, examinations)
    if report.open:
        found = "; ".join(f"{row.id} is {row.status} ({row.evidence})" for row in report.open[:5])
        advice = "If the work needs files that you have not committed, commit them first"
        raise NeedsAnAgent(f"with the work on {landing.branch}, {found}. {advice}", landing.before)
