"""The report-only audit as a flow run."""

import functools
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment

from donewhen.flows import parameters
from donewhen.flows.lifecycle import FAULTS, failure, final_state, opened
from donewhen.result import Result
from donewhen.system.observer import observer
from donewhen.tasks import judge, publish
from donewhen.tasks.report_only import report_only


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
        with opened(goal, repo, ref) as store:
            result = result.but(goal=store.file.goal.id)
            store.site.fetch(store.refs)
            with store.workspace() as workspace:
                store.site.set_up(workspace)
            as_tasks = functools.partial(judge.gate, store, "audit")
            result, audit = report_only(store, base, as_tasks, accept=observer().accepting)
            if deployment.id:
                result = publish.announce_regressions(store, result, repo, ref)
            publish.publish_audit(store, store.file.goal, result, audit)
    except FAULTS as error:
        result = failure(error, result)
    return final_state(result, repo)
