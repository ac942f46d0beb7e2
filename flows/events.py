"""The events that runs emit for automations."""

import time

from prefect.events import emit_event

from donewhen.errors import BusyError
from donewhen.result import Result
from donewhen.state import records
from donewhen.state.prefect.store import Store
from donewhen.system import files, text


def _labels(result: Result, repo: str | None) -> dict[str, str]:
    return {
        "prefect.resource.id": f"donewhen.goal.{result.goal}",
        "prefect.resource.name": result.goal,
        "goal": result.goal,
        "repo": text.without_credentials(repo or ""),
    }


def announce(result: Result, repo: str | None, event: str = "") -> None:
    payload = result.model_dump(include={"outcome", "reason", "iteration", "tokens", "cost_usd", "tree"})
    emit_event(f"donewhen.goal.{event or result.outcome}", _labels(result, repo), payload=payload)


def _proofs_of_the_loop(store: Store, ref: str | None) -> tuple[str, dict[str, dict[str, str | None]]]:
    """If the loop has proved the goal, return a digest of that proof, and when and where each row was proved."""
    goal = store.file.goal
    cursor = store.cursor
    saves = store.find("cursor-")
    # A worker proves its branch, not every ref. A drain's proof is of one snapshot.
    proves_the_same = (store.site.lasts or ref == f"donewhen/{goal.id}") and not goal.inbox
    if not (saves and proves_the_same and cursor.decision.outcome == "proved"):
        return "", {}
    at = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(time.time() - saves[-1].age))
    proved = [row.id for row in cursor.last_audit.requirements if row.status == "proved"]
    proof = {"last_proved_at": at, "last_proved_tree": cursor.last_audit.tree}
    return files.digest([cursor.last_audit.tree, cursor.beat_number]), {id: dict(proof) for id in proved}


def announce_regressions(store: Store, result: Result, repo: str | None, ref: str | None) -> Result:
    """Emit an event for each requirement that has stopped being proved.

    Return the result with a reason that says since when each is broken, and on which tree it was last proved.
    """
    prefix = store.name(f"statuses-{files.digest(ref, 8)}-")
    now = text.now()
    last, parts = records.latest(store.api, prefix)
    before = parts.get("statuses", {})
    proofs = parts.get("proofs", {})
    notes = []
    loop, loops_proofs = _proofs_of_the_loop(store, ref)
    if loop != parts.get("loop", ""):  # the loop's proof is newer than the last audit
        before = before | dict.fromkeys(loops_proofs, "proved")
        proofs = proofs | loops_proofs
    for row in result.requirements:
        if row.status == "proved":
            proofs[row.id] = {"last_proved_at": now, "last_proved_tree": result.tree}
        elif proof := proofs.get(row.id):
            since = proof.setdefault("since", now)
            tree = proof["last_proved_tree"][:10]
            at = proof["last_proved_at"]
            notes.append(f"{row.id} has been broken since {since}, and was last proved on the tree {tree} at {at}")
    told = result.but(reason="; ".join([result.reason, *notes]))
    statuses = {row.id: row.status for row in result.requirements}
    try:
        store.api.save(prefix, last, statuses=statuses, proofs=proofs, loop=loop)
    except BusyError:  # an audit that ran at the same time has announced them
        return told
    for row in result.requirements:
        if before.get(row.id) == "proved" and row.status != "proved":
            labels = _labels(result, repo) | {"requirement": row.id, "status": row.status}
            payload = {"evidence": row.evidence, **proofs.get(row.id, {})}
            emit_event("donewhen.requirement.regressed", labels, payload=payload)
    return told
