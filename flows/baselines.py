"""Gives a goal its baseline: at approval, at an amendment, and when its work is put on a newer tree."""

from dataclasses import replace

from donewhen.flows.run import Run
from donewhen.proof import approval
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.rows import Audit
from donewhen.state import moves
from donewhen.state.loop.cursor import Cursor
from donewhen.system import text
from donewhen.tasks import admit, gate, record
from donewhen.tasks.home_trial import refuse_if_the_checkout_differs
from donewhen.tasks.ship import ignored_evidence
from donewhen.tasks.step import say


def approve(run: Run, cursor: Cursor) -> tuple[Cursor, Audit | None]:
    """Take the baseline, or amend the one that is stored. A new baseline's audit serves as the loop's first."""
    goal = run.state.file.goal
    if not run.state.baseline or cursor.contract.meaning != goal.meaning:
        run.site.set_up(run.workspace)
    cursor = cursor.approve(goal)
    if run.state.baseline:
        return amend(run, cursor), None
    baseline, audit = take(run, cursor)
    return run.save_baseline(replace(cursor, drift={}), baseline), audit


def amend(run: Run, cursor: Cursor) -> Cursor:
    """Take a person's changes to protected paths into the baseline, and none of an agent's."""
    agents_work = admit.not_to_take_in(run, run.baseline, run.state.cursor)
    options = gate.options_for(run, cursor, "baseline")
    baseline = approval.amend(run.file, run.workspace, run.baseline, agents_work, options)
    drift = baseline.changed_digests(run.workspace, run.workspace.survey())
    return run.save_baseline(replace(cursor, drift=drift), baseline)


def take(run: Run, cursor: Cursor, proof_before: Audit | None = None) -> tuple[Baseline, Audit]:
    """Return the workspace as it stands as a baseline, with its audit. Nobody is asked about that tree."""
    options = replace(gate.options_for(run, cursor, "baseline"), no_test="", logs=None, failed_on={})
    options = replace(options, earlier_examinations={}, proof_before=proof_before)
    if run.state.baseline or run.task:
        options = replace(options, allowance=None, has_acted_well=False)
    is_the_first = not run.state.top.baseline or (run.state.has_own_site and not cursor.began_on)
    baseline, audit = approval.approve(run.file, run.workspace, options, is_the_first=is_the_first)
    if not run.state.top.baseline:
        refuse_if_the_checkout_differs(run, options, audit)
        record.warn_of_big_files(run, set(run.workspace.files(baseline.commit)) - run.workspace.tracked())
    return baseline, audit


def put_aside(run: Run, *, as_it_stands: bool = True) -> Cursor:
    """Take the goal's work out of the workspace, and keep it as a commit. Raises OutOfReach if git cannot."""
    ignored = ignored_evidence(run, run.workspace.survey().made)
    cursor = moves.taken_out(run.workspace, run.baseline.commit, run.state.cursor, ignored, as_it_stands=as_it_stands)
    record.keep(run, {"aside": cursor.aside})
    run.save(cursor)
    return run.finish_move()


def bring_back(run: Run, cursor: Cursor, proof_before: Audit | None = None) -> Cursor:
    """Take a new baseline of the workspace, and put the work that is aside on top of it."""
    assert run.state.baseline
    baseline, _ = take(run, cursor, proof_before)
    baseline = replace(baseline, accepted=run.state.baseline.accepted)
    signed_tree = cursor.last_audit.tree
    cursor = moves.brought_back(run.workspace, baseline.commit, cursor)
    record.keep(run, {"audited": cursor.commit or baseline.commit})
    run.save_baseline(cursor, baseline)
    cursor = run.finish_move()
    run.workspace.git("update-ref", "-d", f"{run.state.refs}/aside")
    if cursor.conflicts:
        say(f"its work conflicts with newer work in {text.listing(list(cursor.conflicts))}")
    elif run.task and signed_tree:
        run.state.carry_signatures(signed_tree, run.workspace.survey().id)
    return cursor
