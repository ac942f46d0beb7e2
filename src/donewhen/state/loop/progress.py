"""New bests: a requirement proved, a test passing or a metric reached for the first time."""

from dataclasses import replace

from donewhen.goal.model import EXAMINATION
from donewhen.proof.rows import Audit, Finding
from donewhen.state.loop.cursor import Cursor
from donewhen.system import files


def no_better_than(cursor: Cursor, finding: Finding) -> str | None:
    """Return the best earlier result of a metric, if this one does not beat it."""
    distance = finding.verdict.distance
    if not (finding.check and distance and finding.check.key in cursor.effort.best):
        return None
    best, fingerprint = cursor.effort.best[finding.check.key]
    return fingerprint if distance >= best else None


def absorb(cursor: Cursor, audit: Audit, *, after_beat: bool) -> Cursor:
    effort = cursor.effort
    best = dict(cursor.effort.best)
    for finding in audit.findings:
        if finding.check and finding.verdict.distance and not no_better_than(cursor, finding):
            best[finding.check.key] = (finding.verdict.distance, finding.fingerprint)
    if not cursor.budget.patience:
        return replace(cursor, effort=replace(effort, best=best))

    required = [row for row in audit.rows if row.is_users and row.requirement.required]
    names = [row.id for row in required if row.status == "proved"]
    for finding in (finding for row in required for finding in row.findings):
        names += [case.id for case in finding.verdict.report.having("passed")] if finding.verdict.report else []
        names += [finding.check.key] if finding.check and finding.verdict.distance == 0 else []
    earlier = set(effort.achieved.split())
    achieved = earlier | {files.digest(name, 8) for name in names}
    effort = replace(effort, best=best, achieved=" ".join(sorted(achieved)))

    unproved = [finding for row in required for finding in row.unproved if row.id != EXAMINATION]
    ranked = unproved and all(finding.check and finding.check.measures_progress for finding in unproved)
    advanced = achieved != earlier or best != cursor.effort.best
    fruitless = cursor.streak.fruitless + after_beat if ranked and not advanced else 0
    return replace(cursor, effort=effort, streak=replace(cursor.streak, fruitless=fruitless))
