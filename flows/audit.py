"""The report-only audit as a flow run."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.runtime import deployment

from donewhen.flows import parameters
from donewhen.flows.events import announce_regressions
from donewhen.flows.lifecycle import FAULTS, failure, final_state, opened
from donewhen.result import Result
from donewhen.tasks import publish
from donewhen.tasks.gate import gate
from donewhen.tasks.report_only import report_only


@flow(name="completion-audit", persist_result=False)
def completion_audit(
    goal: parameters.GoalPath = "goal.yaml",
    base: parameters.Base = "",
    repo: parameters.Repo = "",
    ref: parameters.Ref = "",
) -> Any:
    """Run every check once, and report which requirements are proved. No agent starts."""
    return _audit(goal, base, repo, ref)


@flow(name="completion-audit", persist_result=False)
def audit_accepting(goal: str, base: parameters.Base, accept: Sequence[str]) -> Any:
    """Do the same, and accept the changes to some paths. Only the command offers that, and no deployment."""
    return _audit(goal, base, accept=accept)


def _audit(goal: str, base: str, repo: str = "", ref: str = "", accept: Sequence[str] = ()) -> State[Any]:
    result = Result(goal=Path(goal).stem, outcome="running", reason="")
    try:
        with opened(goal, repo, ref) as store:
            result = result.but(goal=store.file.goal.id)
            store.site.fetch(store.refs)
            with store.workspace() as workspace:
                store.site.set_up(workspace)
            result, audit = report_only(store, base, functools.partial(gate, store.claim, "audit"), accept=accept)
            if deployment.id:
                result = announce_regressions(store, result, repo, ref)
            publish.publish_audit(publish.artifact_key("audit", store), store.file.goal, result, audit)
    except FAULTS as error:
        result = failure(error, result)
    return final_state(result, repo)
