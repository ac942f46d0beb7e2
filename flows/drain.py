"""A drain: the loop, with a snapshot before it and an acknowledgment after it."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.flows.baselines import approve
from donewhen.flows.lifecycle import FAULTS
from donewhen.flows.loop import pursue
from donewhen.flows.run import Run
from donewhen.proof.rows import Audit
from donewhen.result import Result
from donewhen.state.inbox.base import Inbox, Snapshot
from donewhen.state.inbox.position import Position
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.state.loop.evidence import absorb
from donewhen.state.prefect.store import Store
from donewhen.state.reader import Reader
from donewhen.system import cancel, files, text
from donewhen.tasks.step import Ending, say, step, warn
from donewhen.value import Stored

_WAITING = "waiting.json"


def _ending(count: int) -> Ending:
    return Ending("Acknowledged", text.counted(count, "item"))


@step(title=lambda settle: "acknowledge", ending=_ending)
def acknowledge(settle: Callable[[], int]) -> int:
    """Take the snapshot's items out of the inbox, and return how many they are."""
    cancel.check()
    return settle()


@dataclass(frozen=True)
class _Waiting(Stored):
    """The snapshot of a drain whose work is done, and lacks only a person's sign-off or ruling.

    Its items are pending again. If the next drain takes the same ones, it audits that work and starts no agent.
    """

    id: str
    digest: str
    count: int

    def save(self, store: Store) -> None:
        files.write_whole(store.home / _WAITING, json.dumps(self.dump()))

    @classmethod
    def pop(cls, store: Store) -> "_Waiting | None":
        """Read it and delete it, so that one action can never acknowledge two snapshots."""
        file = store.home / _WAITING
        if not file.exists():
            return None
        content = file.read_bytes()
        file.unlink()
        return cls.read(json.loads(content))

    def named_again(self, inbox: Inbox, position: Position, snapshot: Snapshot) -> tuple[Position, Snapshot]:
        """Give a snapshot of the same items the earlier id, which the agent's output may hold and a check look for."""
        new = inbox.store / snapshot.id
        old = inbox.store / self.id
        files.remove(old)
        new.rename(old)
        snapshot = replace(snapshot, id=self.id, path=old / snapshot.path.relative_to(new))
        return replace(position, snapshot=self.id), snapshot


def drain(run: Run, cursor: Cursor, *, approving: bool) -> Result:
    store = run.state
    settings = run.file.goal.inbox
    root = run.file.root
    assert settings
    if not (root / settings.path).exists():
        warn(f"the inbox {root / settings.path} does not exist")
    position = cursor.inbox.at(root / settings.path)
    inbox = store.inbox(position, warn)
    acknowledged = 0
    first = None
    waiting = _Waiting.pop(store)
    if approving or cursor.requests.guided or _needs_a_ruling(cursor):  # then the agent has more to do
        waiting = None
    most = min(filter(None, [settings.batch, position.take if settings.set_aside else None]), default=None)
    position, snapshot = inbox.take(position, waiting.count if waiting else most)
    if waiting and waiting.digest == snapshot.digest:
        position, snapshot = waiting.named_again(inbox, position, snapshot)
        cursor = replace(cursor, inbox=position)
    else:
        store.api.forget(store.name("signoff-"))  # a signature is for the work on one snapshot
        cursor = cursor.for_next_drain(position)
    run = replace(run, snapshot=snapshot)

    def settle(archive: Path | None) -> int:
        store.claim.confirm()
        settled = replace(inbox.settle(position, snapshot, archive).forgiven(), take=None)
        store.save(replace(store.cursor, inbox=settled))  # from here on, the next drain finishes what this one does not
        return snapshot.count - release(store)

    try:
        cursor = store.save(cursor)
        inbox.tidy(position)
        if snapshot.count:
            say(f"snapshot {snapshot.id} · {text.counted(snapshot.count, 'item')}")
        if approving:
            cursor, first = approve(run, cursor)
        keeps_failing = position.failed_items == snapshot.digest and position.failures >= cursor.budget.stall
        if keeps_failing or not snapshot.count:
            cursor = absorb(cursor, first, run.file.goal)[0] if first else cursor
            failed = Decision("escalated", f"{text.counted(position.failures, 'drain')} failed on exactly these items")
            store.save(cursor.with_decision(failed if snapshot.count else Decision("idle", "nothing is pending")))
        else:
            cursor, report = pursue(run, cursor, first)
            if cursor.decision.outcome == "proved":
                acknowledged = acknowledge(lambda: settle(root / settings.archive_folder))
            else:
                _note_stop(run, snapshot, report, set_aside=lambda: settle(None))
    except BaseException:
        with contextlib.suppress(*FAULTS):
            release(store)
        raise
    release(store)
    return store.result(acknowledged)


def has_stopped_items(state: Reader) -> bool:
    """Tell whether the items on which the last drain stopped are still pending, and were not set aside."""
    return bool(state.cursor.inbox.failed_items) or (state.home / _WAITING).exists()


def _needs_a_ruling(cursor: Cursor) -> bool:
    """Return whether a person has yet to accept a change, or to rule on a disputed test."""
    return bool(cursor.streak.to_accept or cursor.examination.disputed)


def _note_stop(run: Run, snapshot: Snapshot, report: Audit, set_aside: Callable[[], int]) -> None:
    """Record that the items wait for a person, or have failed. One that has failed alone may be set aside."""
    store = run.state
    cursor = store.cursor
    settings = run.file.goal.inbox
    assert settings
    needs_only_signing = all(finding.is_signoff for row in report.open for finding in row.unproved)
    waits = needs_only_signing or _needs_a_ruling(cursor)
    if waits:
        _Waiting(snapshot.id, snapshot.digest, snapshot.count).save(store)
    if needs_only_signing or cursor.decision.outcome == "interrupted":  # that is no failure of these items
        return
    # An agent's question keeps its item pending for an answer. If none comes, the item must not block the rest.
    has_just_asked = cursor.streak.blocked and cursor.inbox.failed_items != snapshot.digest
    if waits or has_just_asked or not settings.set_aside or snapshot.count > 1:
        store.save(replace(cursor, inbox=cursor.inbox.failed(snapshot.digest, snapshot.count)))
    elif set_aside():
        note = text.safe(f"`{snapshot.first}` failed alone, and was set aside in {settings.set_aside}")
        store.save(store.cursor.with_decision(replace(cursor.decision, reason=f"{cursor.decision.reason}; {note}")))
        warn(note)


def release(store: Store) -> int:
    """Finish or undo the open snapshot, this drain's or a crashed one's. Returns how many items had to stay."""
    position = store.cursor.inbox
    snapshot_id = store.cursor.inbox.snapshot
    if not snapshot_id or not store.file.root.is_dir():  # putting items back would make a workspace anew
        return 0
    if store.file.goal.inbox and not Path(position.source).parent.exists():  # the workspace has moved
        position = position.at(store.file.root / store.file.goal.inbox.path)
    inbox = store.inbox(position, warn)
    position, stayed = inbox.release(position, snapshot_id)
    store.save(replace(store.cursor, inbox=position))
    inbox.tidy(position)
    return stayed
