"""Splits the one cursor that format 2 had for a whole task list, so that each task has its own."""

from collections import Counter
from dataclasses import replace
from typing import Any

from donewhen.agents.base import Usage
from donewhen.errors import UsageError
from donewhen.flows.run import Run
from donewhen.flows.task import run_of
from donewhen.goal import task_file
from donewhen.goal.model import TASK
from donewhen.goal.task_file import ListedTask
from donewhen.proof.examination import Examination
from donewhen.state import list_guard
from donewhen.state.history import History
from donewhen.state.loop.cursor import Cursor, Decision, Effort, Finished, Move, Requests, TaskRecord
from donewhen.system import files, text
from donewhen.tasks import record


def split_the_shared_cursor(run: Run) -> None:
    """Give each unfinished task its own state, and key the tasks as they are read today. It asks no new approval."""
    store = run.state
    shared = store.checklist.shared_cursor
    if not shared:
        return
    run.site.fetch(store.refs)
    old_tasks = store.tasks
    old_records = store.checklist.records
    tasks, keys = _as_read_today(run, shared)
    store.set_tasks(tasks)
    records = {
        keys.get(key, key): _finished(run, old_tasks.get(key), each, tasks.get(keys.get(key, key)))
        for key, each in old_records.items()
    }
    progress = replace(store.checklist, records=records, tip=run.baseline.commit, shared_cursor=None)
    old = shared["checklist"]
    handover = old["handover"] or {}
    if handover.get("message"):
        now = run.workspace.survey().whole
        commit = run.workspace.commit(now, handover["message"], run.workspace.commit(now, "The same", None))
        ignored = tuple(handover["ignored_files"])
        progress = replace(progress, joining=Finished(commit, now, handover["message"], ignored), ignored_files=ignored)
    store.cursor = replace(store.cursor, checklist=progress)
    for key, stored in old["records"].items():
        new_key = keys.get(key, key)
        if stored["status"] == "unsigned" and (signature := store.signature(TASK, key)):
            store.sign(TASK, [store.task_statement(new_key)], signature.who, signature.tree)
        if stored["status"] in ("open", "stopped") and _give_its_own_state(run, shared, key, new_key):
            store.cursor = store.cursor.with_checklist(occupant=new_key)
    record.keep(run, {"tip": progress.tip})
    store.save(store.cursor)


def _as_read_today(run: Run, shared: dict[str, Any]) -> tuple[dict[str, ListedTask], dict[str, str]]:
    """Return the approved tasks under today's keys, and the new key for each old one."""
    store = run.state
    name = task_file.list_path(store.file)
    approved = run.workspace.read(run.baseline.commit, name) if name else None
    if name in shared["drift"] and approved:  # an agent has changed the list
        files.write_whole(list_guard.copy_for(store), approved)
        list_guard.release(store, run.workspace)
    try:
        now = task_file.read_tasks(store.file)
    except UsageError:
        now = {}
    seen = Counter[str]()
    keys = {}
    for key, task in now.items():
        title = task.title if name else task.id
        seen[title] += 1
        keys[files.digest([title, seen[title]], 12)] = key
    protected = run.baseline.protected
    if name and run.site.lasts and protected.digest(store.file.root, name) != protected.digests.get(name):
        # A person has edited it. The tasks stay as they were approved, so that the edit still needs --amend.
        return {
            keys.get(key, key): _still_asking(old, now.get(keys.get(key, ""))) for key, old in store.tasks.items()
        }, keys
    was_open = {keys.get(key) for key, task in store.tasks.items() if not task.ticked}
    return {key: replace(task, ticked=task.ticked and key not in was_open) for key, task in now.items()}, keys


def _still_asking(old: ListedTask, now: ListedTask | None) -> ListedTask:
    return replace(now, ticked=old.ticked) if now and text.safe(now.details) in old.details else old


def _finished(run: Run, old: ListedTask | None, known: TaskRecord, task: ListedTask | None) -> TaskRecord:
    """Return a record with what a finished task asked, and with its work as its beats show it."""
    if not (old and task and known.stage in ("proved", "unsigned")):
        return known
    kept = History(run.state, run.workspace).commits
    commits = [kept[beat.number] for beat in run.state.cursor.beats if beat.task == old.id and beat.number in kept]
    commit = run.workspace.commit(f"{commits[-1]}^{{tree}}", old.title, f"{commits[0]}^") if commits else ""
    if commit:
        record.keep(run, {f"finished-{commit[:12]}": commit})
    return replace(known, asked=task.asked, commit=commit)


def _give_its_own_state(run: Run, shared: dict[str, Any], old_key: str, key: str) -> bool:
    """Save an unfinished task's cursor. Returns whether its work is in the list's workspace."""
    store = run.state
    old = shared["checklist"]
    stored = old["records"][old_key]
    handover = old["handover"] or {}
    is_current = old_key == old["current"]
    if is_current:
        cursor = replace(Cursor.read(shared | {"checklist": None}), format=store.cursor.format, beats=(), remarks=())
        effort = replace(cursor.effort, usage=Usage(tokens=cursor.effort.usage.tokens))
        is_stopped = old["has_ended"] and stored["status"] == "stopped" and cursor.decision.cause != "audit"
        decision = Decision.read(stored["decision"]) if is_stopped else cursor.decision
        cursor = replace(cursor, effort=effort, decision=decision, earlier_beats=0, began_on=store.checklist.tip)
        if handover.get("bring_back") and not run.workspace.diff(run.baseline.commit, run.workspace.survey().whole):
            cursor = replace(cursor, aside=handover["bring_back"])
    else:
        cursor = Cursor(
            store.cursor.goal,
            store.cursor.contract,
            requests=Requests(guidance=tuple(stored["guidance"]), guided=stored["guided"]),
            effort=Effort(iteration=stored["iteration"], usage=Usage(tokens=stored["tokens"])),
            decision=Decision.read(stored["decision"]),
            examination=Examination.read(stored["examination"]),
            aside=stored["work"]
            or run.workspace.commit(f"{store.checklist.tip}^{{tree}}", "No work", store.checklist.tip),
        )
    is_leaving = bool(stored["work"]) and handover.get("put_aside") == stored["work"]
    if is_leaving:
        cursor = replace(cursor, move=Move(stored["work"], f"{stored['work']}^"))
    task = replace(run_of(store.of_task(key), run.workspace), claim=run.claim)
    if cursor.examination.objective:  # its tests were written for the same task, which is worded otherwise now
        cursor = replace(
            cursor, examination=replace(cursor.examination, objective=files.digest(task.file.goal.objective))
        )
    record.keep(task, {"baseline": run.baseline.commit} | ({"aside": cursor.aside} if cursor.aside else {}))
    task.state.save(cursor, run.baseline)
    if is_current:
        _copy_signatures(run, task)
    return is_current or is_leaving


def _copy_signatures(run: Run, task: Run) -> None:
    for requirement in task.file.goal.requirements:
        for statement in requirement.statements:
            if signature := run.state.signature(requirement.id, statement):
                task.state.sign(requirement.id, [statement], signature.who, signature.tree)
