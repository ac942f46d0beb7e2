"""A drain's snapshot before the loop, and its acknowledgment after it."""

from pathlib import Path

from donewhen.loop.cursor import STOPS
from donewhen.system import text
from donewhen.tasks.job import Job, say, warn
from donewhen.tasks.step import Step

_acknowledge = Step[int]("acknowledge", lambda count: ("Acknowledged", text.counted(count, "item"), True))


def release(job: Job) -> int:
    """Finish or undo the open snapshot, this drain's or a crashed one's. Returns how many items had to stay."""
    position = job.cursor.inbox
    if not position.snapshot:
        return 0
    if not job.file.root.is_dir():  # putting items back would make an empty workspace in its place
        return 0
    inbox = job.place.inbox(job.home, position, warn)
    position, stayed = inbox.release(position, position.snapshot)
    job.cursor = job.cursor.but(inbox=position)
    job.save()
    inbox.tidy(position)
    return stayed


def take_snapshot(job: Job) -> None:
    assert job.goal.inbox
    position = job.cursor.inbox.at(path := job.file.root / job.goal.inbox.path)
    if not path.exists():
        warn(f"the inbox {path} does not exist")
    job.inbox = job.place.inbox(job.home, position, warn)
    most = min(filter(None, [job.goal.inbox.batch, position.take if job.goal.inbox.set_aside else None]), default=None)
    position, job.snapshot = job.inbox.take(position, most)
    job.cursor = job.cursor.for_next_drain().but(inbox=position)
    job.save()
    job.inbox.tidy(position)
    if job.snapshot.count:
        say(f"snapshot {job.snapshot.id} · {text.counted(job.snapshot.count, 'item')}")


def keeps_failing(job: Job) -> bool:
    position = job.cursor.inbox
    same = job.snapshot is not None and position.failed_items == job.snapshot.digest
    return same and position.failures >= job.cursor.budget.stall


def acknowledge(job: Job) -> int:
    """Settle the snapshot by how the loop ended. Returns how many items were acknowledged."""
    assert job.inbox and job.snapshot and job.goal.inbox
    inbox, snapshot, position, settings = job.inbox, job.snapshot, job.cursor.inbox, job.goal.inbox

    def settle(archive: Path | None) -> int:
        job.claim.confirm()
        job.cursor = job.cursor.but(inbox=inbox.settle(position, snapshot, archive).forgiven().but(take=None))
        job.save()  # the intent: from here on, the next drain finishes what this one does not
        return snapshot.count - release(job)

    if job.cursor.outcome == "proved":
        return _acknowledge("acknowledge", lambda: settle(job.file.root / settings.archive_folder))
    if job.cursor.outcome not in STOPS:
        return 0
    if settings.set_aside and snapshot.count == 1:
        if settle(None):
            note = f"`{snapshot.first}` failed alone, and was set aside in {settings.set_aside}"
            job.cursor = job.cursor.but(reason=text.safe(f"{job.cursor.reason}; {note}"))
            job.save()
            warn(note)
    else:
        failures = position.failures + 1 if position.failed_items == snapshot.digest else 1
        failed = position.but(failed_items=snapshot.digest, failures=failures, take=snapshot.count // 2 or None)
        job.cursor = job.cursor.but(inbox=failed)
        job.save()
    return 0
