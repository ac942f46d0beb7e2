"""The report-only audit: the loop's gates, with no agent and no goal state."""

import uuid
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment

from donewhen.engine.place import Place
from donewhen.flows import parameters
from donewhen.flows.frame import failure, final_state, opened
from donewhen.proof.approval import from_revision
from donewhen.proof.baseline import Goalposts
from donewhen.proof.rows import Audit
from donewhen.report import folder
from donewhen.result import Result
from donewhen.system import process
from donewhen.tasks import admit, gate, publish
from donewhen.tasks.job import FAULTS


@flow(name="completion-audit", persist_result=False)
def completion_audit(
    goal: parameters.GoalPath = "goal.yaml",
    base: parameters.Base = "",
    repo: parameters.Repo = "",
    ref: parameters.Ref = "",
) -> Any:
    """Run every check once, and report which requirements are proved. No agent starts."""
    result = Result(goal=Path(goal).stem, outcome="running", reason="")
    try:
        with opened(goal, repo, ref) as (place, clone):
            result = result.but(goal=place.file.goal.id)
            if clone:
                clone.fetch_work(place.file.goal.id, place.refs)
                admit.set_up(place.file)
            result, audit, baseline = _audit(place, base, new_clone=clone is not None)
            folder.write_reports(place.file, result, audit, baseline, with_cursor=False)
            publish.publish_audit(place.file.goal, result, audit, baseline)
            if deployment.id:
                publish.announce_regressions(place.records, result, repo, ref)
            if place.is_inside:
                result = folder.public_result(place.file, result, audit)
    except FAULTS as error:
        result = failure(error, result)
    return final_state(result, repo)


def _audit(place: Place, base: str | None, *, new_clone: bool) -> tuple[Result, Audit, str | None]:
    goal = place.file.goal
    cursor, baseline = (None if base else place.load()) or (None, None)
    workspace = place.workspace(cursor).read_only()
    goalposts = Goalposts(place.file, workspace, baseline) if baseline else None
    if goalposts and new_clone:
        goalposts = goalposts.restamped(workspace.survey())
    run_id, iteration = uuid.uuid4().hex, cursor.iteration if cursor else 0
    own = {
        "DONEWHEN_GOAL": goal.id,
        "DONEWHEN_ITERATION": str(iteration),
        "DONEWHEN_RUN_ID": run_id,
        place.marker: run_id,
    }
    auditor = gate.auditor_for(place, workspace, goalposts, cursor, process.inherited_environment() | own, "audit")
    if base:
        auditor = from_revision(auditor, base)
    audit = auditor.take()
    result = Result(
        goal=goal.id,
        outcome="unproved" if audit.open else "proved",
        reason=audit.verdict,
        completed_steps=[row.id for row in audit.rows if row.is_users and row.status == "proved"],
        tree=audit.tree,
        requirements=[row.summary() for row in audit.rows],
    )
    return result, audit, auditor.goalposts.baseline.commit if auditor.goalposts else None
