"""Folds an audit into the cursor, and says whether it brought new evidence."""

from dataclasses import replace

from donewhen.checks.base import Verdict
from donewhen.checks.run import CommandCheck
from donewhen.goal.model import ACTION, Goal
from donewhen.loop.cursor import Action, Cursor, Streaks
from donewhen.proof.rows import VARIES, Audit, Finding, Row
from donewhen.system import files, text

_TRIED = 8


def settle_action(cursor: Cursor, action: Action) -> Cursor:
    """Charge an action that has ended. One that spends no run gives its beat back."""
    cursor = cursor.but(pending=None, usage=cursor.usage + action.usage, seconds=cursor.seconds + action.seconds)
    if not action.spends_a_run:
        return cursor.but(iteration=cursor.iteration - 1, action=action if action.failure else cursor.action)
    return cursor.but(action=action)


def with_action_row(audit: Audit, cursor: Cursor, goal: Goal) -> Audit:
    action = cursor.action if goal.agents else None
    if action and action.failure:
        verdict = Verdict("contradicted", f"{action.agent}: {action.failure}", action.remedy)
    elif action:
        verdict = Verdict(
            "proved", f"{action.agent} ended with exit 0" + (" and shook hands" if goal.handshake else "")
        )
    elif goal.handshake:
        verdict = Verdict("missing", "no action has shaken hands yet", "Do the work, then end with the record.")
    else:
        return audit
    row = Row.built_in(ACTION, "The last action ended well", verdict)
    users = [row for row in audit.rows if row.is_users]
    return replace(audit, rows=(*users, row, *audit.rows[len(users) :]))


def absorb(cursor: Cursor, audit: Audit, goal: Goal, *, after_beat: bool, started_on: str) -> tuple[Cursor, Audit]:
    """`started_on` is the tree before the checks ran. Returns the audit too, with its repeats counted."""
    rows = [replace(row, findings=tuple(_steadied(f, cursor, started_on) for f in row.findings)) for row in audit.rows]
    repeats = {}
    for row in rows:
        last, count = cursor.streaks.rows.get(row.id, ("", 0))
        repeats[row.id] = (row.fingerprint, count + after_beat if last == row.fingerprint else 1)
    audit = replace(audit, rows=tuple(replace(row, repeats=repeats[row.id][1]) for row in rows))
    if after_beat:
        cursor = _after_beat(cursor, audit, goal)
    if not audit.open:  # if the proof breaks later, the work starts with a clean slate
        cursor = cursor.but(streaks=Streaks(), blocked=None, rung=0)
    seen = set(cursor.seen)
    return cursor.but(
        seen=cursor.seen + [row.fingerprint for row in rows if row.is_users and row.fingerprint not in seen],
        streaks=cursor.streaks.but(rows=repeats),
        failures=_failures(cursor, audit),
        drift=audit.drift,
        tree=audit.tree,
        requirements=[row.summary() for row in audit.rows],
        completed_steps=[row.id for row in rows if row.is_users and row.status == "proved"],
    ), audit


def _steadied(finding: Finding, cursor: Cursor, tree: str) -> Finding:
    """A command that fails again on an unchanged tree has the same result, whatever it prints."""
    check, verdict = finding.check, finding.verdict
    if not isinstance(check, CommandCheck) or check.external or verdict.status == "proved":
        return finding
    failed_on, fingerprint = cursor.failures.get(check.key, ("", ""))
    return replace(finding, same_as=fingerprint) if failed_on == tree else finding


def _failures(cursor: Cursor, audit: Audit) -> dict[str, tuple[str, str]]:
    failures = dict(cursor.failures)
    for finding in audit.findings:
        if finding.check and (not finding.verdict.passed or finding.verdict.fingerprint == VARIES):
            failures[finding.check.key] = (audit.tree, finding.fingerprint)
        elif finding.check and failures.get(finding.check.key, ("",))[0] == audit.tree:
            failures[finding.check.key] = ("", "")
    return failures


def _after_beat(cursor: Cursor, audit: Audit, goal: Goal) -> Cursor:
    action = cursor.action if goal.agents else None
    was_open = {row.id for row in cursor.requirements if row.required and row.status != "proved"}
    new = any(row.is_users and row.id in was_open and row.fingerprint not in cursor.seen for row in audit.rows)
    clean = bool(action and not action.failure)
    new = new or (clean and not cursor.had_clean_action and cursor.iteration > 1)

    failure = files.digest([row.fingerprint for row in [row for row in audit.open if row.is_users] or audit.open])
    earlier = cursor.streaks.rungs if failure == cursor.streaks.failure else []
    rung, last_rung = action.rung if action else 0, max(len(goal.agents) - 1, 0)
    blocked = action.blocked if action else None
    said = f" It said: {action.message}" if action and action.message else ""
    left = audit.public(goal).verdict
    tried = f"Beat {cursor.iteration}, {action.agent if action else 'waiting'}: afterwards {left}.{said}"
    return cursor.but(
        streaks=Streaks(
            stalled=0 if new else cursor.streaks.stalled + 1,
            failure=failure,
            rungs=[*earlier, rung][-cursor.budget.stall :],
        ),
        rung=rung if new and not blocked else min(rung + 1, last_rung),
        blocked=f"{action.agent} is blocked: {blocked}" if action and blocked and rung >= last_rung else None,
        had_clean_action=cursor.had_clean_action or clean,
        guided=False,
        tried=[*cursor.tried, text.one_line(tried, 800)][-_TRIED:],
    )
