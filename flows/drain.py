"""A drain: the loop, with a snapshot before it and an acknowledgment after it."""

import contextlib
from dataclasses import replace
from pathlib import Path

from donewhen.flows.beats import approve, beats
from donewhen.flows.lifecycle import FAULTS
from donewhen.loop.cursor import Cursor, Decision
from donewhen.loop.evidence import absorb
from donewhen.result import Result
from donewhen.state.prefect.store import Store
from donewhen.system import text
from donewhen.tasks.context import Context
from donewhen.tasks.step import Step, say, warn

_acknowledge = Step[int]("acknowledge", lambda count: ("Acknowledged", text.counted(count, "item"), True))


def drain(context: Context, cursor: Cursor, *, approving: bool) -> Result:
    store, settings, root = context.store, context.file.goal.inbox, context.file.root
    assert settings
    if not (root / settings.path).exists():
        warn(f"the inbox {root / settings.path} does not exist")
    position = cursor.inbox.at(root / settings.path)
    inbox, acknowledged, first = store.inbox(position, warn), 0, None
    most = min(filter(None, [settings.batch, position.take if settings.set_aside else None]), default=None)
    position, snapshot = inbox.take(position, most)
    context = replace(context, snapshot=snapshot)

    def settle(archive: Path | None) -> int:
        store.claim.confirm()
        settled = replace(inbox.settle(position, snapshot, archive).forgiven(), take=None)
        store.save(replace(store.cursor, inbox=settled))  # from here on, the next drain finishes what this one does not
        return snapshot.count - release(store)

    try:
        cursor = store.save(cursor.for_next_drain(position))
        inbox.tidy(position)
        if snapshot.count:
            say(f"snapshot {snapshot.id} · {text.counted(snapshot.count, 'item')}")
        if approving:
            cursor, first = approve(context, cursor)
        keeps_failing = position.failed_items == snapshot.digest and position.failures >= cursor.budget.stall
        if keeps_failing or not snapshot.count:
            cursor = absorb(cursor, first, context.file.goal)[0] if first else cursor
            failed = Decision("escalated", f"{text.counted(position.failures, 'drain')} failed on exactly these items")
            store.save(cursor.decided(failed if snapshot.count else Decision("idle", "nothing is pending")))
        elif (cursor := beats(context, cursor, first)[0]).decision.outcome == "proved":
            acknowledged = _acknowledge("acknowledge", lambda: settle(root / settings.archive_folder))
        elif cursor.decision.outcome == "interrupted":  # that is no failure of these items
            pass
        elif not settings.set_aside or snapshot.count > 1:
            store.save(replace(cursor, inbox=position.failed(snapshot.digest, snapshot.count)))
        elif settle(None):
            note = text.safe(f"`{snapshot.first}` failed alone, and was set aside in {settings.set_aside}")
            store.save(store.cursor.decided(replace(cursor.decision, reason=f"{cursor.decision.reason}; {note}")))
            warn(note)
    except BaseException:
        with contextlib.suppress(*FAULTS):
            release(store)
        raise
    release(store)
    return store.result(acknowledged)


def release(store: Store) -> int:
    """Finish or undo the open snapshot, this drain's or a crashed one's. Returns how many items had to stay."""
    position, snapshot_id = store.cursor.inbox, store.cursor.inbox.snapshot
    if not snapshot_id or not store.file.root.is_dir():  # putting items back would make a workspace anew
        return 0
    if store.file.goal.inbox and not Path(position.source).parent.exists():  # the workspace has moved
        position = position.at(store.file.root / store.file.goal.inbox.path)
    inbox = store.inbox(position, warn)
    position, stayed = inbox.release(position, snapshot_id)
    store.save(replace(store.cursor, inbox=position))
    inbox.tidy(position)
    return stayed
