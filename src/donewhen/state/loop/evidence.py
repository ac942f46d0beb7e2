"""Folds an audit into the cursor, and says whether it brought new evidence."""

from collections.abc import Sequence
from dataclasses import replace

from donewhen.agents.action import Action
from donewhen.goal.checks.base import Verdict
from donewhen.goal.model import ACTION, EXAMINATION, Goal
from donewhen.proof.rows import VARIES, Audit, Finding, Row, conceal, hidden_paths
from donewhen.state.loop import progress, regressions
from donewhen.state.loop.cursor import Beat, Cursor, Effort, Streak
from donewhen.system import files, text

BEATS_KEPT = 500
FILES_KEPT = 50


def absorb(
    cursor: Cursor, audit: Audit, goal: Goal, changed: Sequence[str] = (), task: str = ""
) -> tuple[Cursor, Audit]:
    """Fold an audit into the cursor. That ends a pending beat, which `changed` those files.

    The audit comes back with the row `action`, and with its repeats counted. `task` is the id of a list's task.
    """
    action = cursor.effort.pending if cursor.in_a_beat else None
    cursor = cursor.charge_action().add_opinions(audit)
    if action:
        cursor = replace(cursor, is_on_a_newer_tree=False, conflicts=())
    rows = _with_action_row(audit, cursor, goal, is_a_task=bool(task))
    rows = [_steadied(row, cursor, audit.started_on, bool(action)) for row in rows]
    audit = replace(audit, rows=tuple(rows))
    audit = replace(audit, basis=None if audit.open else audit.basis)
    if action:  # looking again at a goal that has stopped is free
        cursor = _after_beat(cursor.add_time(audit.seconds), action, audit, goal, changed, task)
    cursor = progress.absorb(cursor, audit, after_beat=bool(action))
    cursor = replace(cursor, streak=_waiting_for_a_person(cursor.streak, audit, after_beat=bool(action)))
    if not audit.open:  # if the proof breaks later, the work starts with a clean slate
        cursor = replace(cursor, streak=Streak(), effort=replace(cursor.effort, rung=0))
    seen = dict.fromkeys([*cursor.effort.seen, *(row.fingerprint for row in rows if row.is_users)])
    last_audit = replace(
        cursor.last_audit,
        tree=audit.tree.id,
        requirements=tuple(audit.summaries),
        completed_steps=tuple(audit.completed_steps),
        changes=tuple(audit.changes),
        patch=audit.patch,
        basis=audit.basis,
        to_sign=tuple(row.id for row in audit.open if any(finding.is_signoff for finding in row.unproved)),
        rows={row.id: (row.fingerprint, row.repeats) for row in rows},
        passing=regressions.passing(audit),
    )
    effort = replace(cursor.effort, seen=tuple(seen), failures=_failures(cursor.effort, audit))
    return replace(cursor, effort=effort, last_audit=last_audit, drift=audit.drift), audit


def _waiting_for_a_person(streak: Streak, audit: Audit, *, after_beat: bool) -> Streak:
    is_all_theirs = all(f.acceptable or f.needs_a_person for row in audit.open for f in row.unproved)
    paths = tuple(change.path for change in audit.changes if change.needs_person and is_all_theirs)
    return replace(streak, to_accept=paths, insists=after_beat and not set(paths).isdisjoint(streak.to_accept))


def _with_action_row(audit: Audit, cursor: Cursor, goal: Goal, *, is_a_task: bool) -> Sequence[Row]:
    action = cursor.effort.action if goal.agents else None
    shows_no_work = audit.is_unsigned or (not audit.open and audit.basis in (None, "unbroken"))
    if cursor.conflicts:
        conflicts = text.safe(text.listing(list(cursor.conflicts), 20))
        verdict = Verdict("contradicted", f"the work conflicts with newer work in {conflicts}", "Settle the conflict.")
    elif action and action.failure:
        verdict = Verdict("contradicted", f"{action.agent}: {action.failure}", action.remedy)
    elif action and action.blocked and is_a_task and shows_no_work:
        said = f"{action.agent} is blocked, and the checks that pass now passed before the task too"
        verdict = Verdict("weak", said, "Finish the task, and end without `BLOCKED:`.")
    elif action:
        shook_hands = " and shook hands" if goal.handshake else ""
        verdict = Verdict("proved", f"{action.agent} ended with exit 0{shook_hands}")
    elif goal.handshake:
        verdict = Verdict("missing", "no action has shaken hands yet", "Do the work, then end with the record.")
    else:
        return audit.rows
    users = len(goal.requirements)
    return (*audit.rows[:users], Row.built_in(ACTION, "The last action must end well", verdict), *audit.rows[users:])


def _steadied(row: Row, cursor: Cursor, tree: str, after_beat: bool) -> Row:
    """Return the row with its repeats counted. A command that fails again on an unchanged tree has one result."""

    def steadied(finding: Finding) -> Finding:
        if not finding.check:
            return finding
        if no_better := progress.no_better_than(cursor, finding):
            return replace(finding, same_as=no_better)
        failed_on, fingerprint = cursor.effort.failures.get(finding.check.key, ("", ""))
        return replace(finding, same_as=fingerprint) if failed_on == tree and finding.check.runs_in_copies else finding

    row = replace(row, findings=tuple(map(steadied, row.findings)))
    last, count = cursor.last_audit.rows.get(row.id, ("", 0))
    return replace(row, repeats=count + after_beat if last == row.fingerprint else 1)


def _failures(effort: Effort, audit: Audit) -> dict[str, tuple[str, str]]:
    failures = dict(effort.failures)
    for finding in audit.findings:
        if finding.check and (not finding.verdict.passed or finding.verdict.fingerprint == VARIES):
            failures[finding.check.key] = (audit.tree.id, finding.fingerprint)
        elif finding.check and failures.get(finding.check.key, ("",))[0] == audit.tree.id:
            failures[finding.check.key] = ("", "")
    return failures


def _after_beat(cursor: Cursor, action: Action, audit: Audit, goal: Goal, changed: Sequence[str], task: str) -> Cursor:
    effort = cursor.effort
    streak = cursor.streak
    was_open = {row.id for row in cursor.last_audit.requirements if row.required and row.status != "proved"}
    new = any(row.is_users and row.id in was_open and row.fingerprint not in effort.seen for row in audit.rows)
    clean = not action.failure
    if clean and not effort.had_clean_action and effort.iteration > 1:
        new = True

    failing = [row for row in audit.open if row.is_users] or audit.open
    failure = files.digest([row.fingerprint for row in failing])
    earlier = streak.rungs if failure == streak.failure else ()
    last_rung = max(len(goal.agents) - 1, 0)
    gave_up = action.blocked and action.rung >= last_rung
    streak = replace(
        streak,
        stalled=0 if new else streak.stalled + 1,
        failure=failure,
        rungs=(*earlier, action.rung)[-cursor.budget.stall :],
        blocked=f"{action.agent} is blocked: {action.blocked}" if gave_up else None,
    )
    rung = action.rung if new and not action.blocked else min(action.rung + 1, last_rung)

    said = f" It said: {action.message}" if action.message else ""
    files_changed = conceal(text.listing(list(changed), 6), hidden_paths(goal)) or "nothing"
    open_rows = audit.public(goal).open
    left = [_for_the_agent(row) for row in open_rows]
    caught = [row.evidence for row in open_rows if row.id == EXAMINATION and row.status != "missing"]
    summary = f"Beat {effort.iteration}, {action.agent}: changed {files_changed}; afterwards "
    summary += f"{text.listing(left, 3) or 'all is proved'}.{said}"
    beat = Beat(
        cursor.beat_number,
        action.agent,
        action.seconds,
        action.usage,
        files=tuple(changed[:FILES_KEPT]),
        changed=len(changed),
        open=tuple(row.id for row in audit.open),
        summary=text.one_line(summary, 1200),
        said=action.headline,
        task=task,
        broke=regressions.broken(cursor.last_audit.passing, audit),
        caught=text.one_line(" ".join(caught), 150),
    )
    return replace(
        cursor,
        effort=replace(effort, rung=rung, had_clean_action=effort.had_clean_action or clean),
        streak=streak,
        requests=replace(cursor.requests, guided=False),
        beats=(*cursor.beats, beat)[-BEATS_KEPT:],
    )


def _for_the_agent(row: Row) -> str:
    why = "" if row.awaits_only_a_person else f" ({text.head(row.evidence, 150)})"
    return f"{row.id} is {row.status}{why}"
