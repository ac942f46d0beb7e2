"""The loop inside an agent's own session. It is taken a beat at a time, and the agent is sent on by its hook."""

import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.states import Completed

from donewhen.agents.action import Action
from donewhen.agents.handshake import Ending
from donewhen.agents.hooks import HOOKS
from donewhen.errors import DonewhenError
from donewhen.flows import baselines
from donewhen.flows.lifecycle import FAULTS, failure, final_state, opened
from donewhen.flows.loop import judge
from donewhen.flows.page import write_page
from donewhen.flows.run import Run
from donewhen.flows.takeover import closing_if_cut, take_over, take_request, with_a_sessions_changes
from donewhen.goal.load import GoalFile
from donewhen.proof.rows import Audit
from donewhen.report import folder
from donewhen.report.contract import protected_lines
from donewhen.report.envelope import Brief, envelope
from donewhen.result import Result
from donewhen.state.loop.budget import exhausted
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.state.prefect.store import Store, store_of
from donewhen.state.request import Request
from donewhen.state.session_files import SessionFiles
from donewhen.state.settings import Settings
from donewhen.state.sites.in_place import InPlace
from donewhen.system import files, text
from donewhen.tasks.notify import notify

LARGEST_REASON = 8000
"""In bytes. Codex cuts a longer one."""


@flow(name="attach", persist_result=False)
def attach(goal: str, agent: str, approve: bool = False, amend: bool = False) -> Any:
    """Admit the goal as `run` does, and give it to the agent's next session."""
    approved = Path(goal).read_bytes()
    with opened(goal) as store:
        try:
            store.refuse_from_inside("attach")
            with store.claimed():
                store.load()
                store.cursor = store.cursor.leave_out(HOOKS[agent].settings)
                with store.workspace() as workspace, closing_if_cut(Run.of(store, workspace)) as run:
                    take_over(run)
                    cursor, approving = take_request(run, Request(approve=approve, amend=amend, resume=True))
                    cursor, first = baselines.approve(run, cursor) if approving else (cursor, None)
                    result = _to_the_next_session(agent, approved, run, *judge(run, cursor, first)).result()
        except FAULTS as error:
            result = failure(error, store.result())
    return _ending(result, "Attached")


def _to_the_next_session(agent: str, approved: bytes, run: Run, cursor: Cursor, report: Audit) -> Cursor:
    store = run.state
    file = run.file
    note = SessionFiles(store.home)
    if cursor.decision.outcome == "proved":  # the session may break it, so only one of its own beats proves it
        cursor = cursor.with_decision(exhausted(cursor) or Decision())
    if cursor.decision.outcome != "running":
        return store.cursor
    files.remove(note.folder)
    note.approved(file.path).parent.mkdir(parents=True, mode=0o700)
    note.approved(file.path).write_bytes(approved)
    note.workspace.symlink_to(file.root)
    if cursor.attachment.agent not in ("", agent):
        Settings(file, cursor.attachment.agent, store.home).remove()
    Settings(file, agent, store.home).add()
    cursor = store.save(cursor.attach(agent, "", report.tree.whole))
    files.write_whole(note.contract, _envelope(run, cursor, report))
    return cursor


def session_beat(file: GoalFile, note: SessionFiles, session: str, said: str) -> Result:
    """End a beat, since the agent would stop. On a retry, the envelope is left in the next beat's folder."""

    # It takes no parameters, since Prefect would store what was said, and import FastAPI to do so.
    @flow(name="session-beat", flow_run_name=file.goal.id, persist_result=False)
    def beat() -> Any:
        with store_of(InPlace(file)) as store:
            try:
                with store.held() as workspace:
                    action = _action(store, session, said, time.time() - note.session.stat().st_mtime)
                    with closing_if_cut(Run.of(store, workspace)) as run:
                        result = _beat(run, session, action)
                    if result.outcome != "running":
                        write_page(store, workspace, file)
            except FAULTS as error:
                result = failure(error, store.result())
            if result.outcome != "running":
                notify(store, result)
        return _ending(result, "Retry")

    result: Result = beat()
    return result


def _action(store: Store, session: str, said: str, seconds: float) -> Action:
    """Return what the session has done since it was last sent to work."""
    attachment = store.cursor.attachment
    goal = store.file.goal
    if not attachment.agent or attachment.session not in ("", session):
        raise DonewhenError("the Prefect that this session's settings lead to has not given it the goal")
    if store.cursor.contract.meaning != goal.meaning:
        raise DonewhenError("the goal was amended after it was attached")
    answer = Ending(None)
    blocked = None
    for line in said.encode().splitlines(keepends=True):  # in a conversation, a question often follows that line
        answer.hear(line)
        blocked = answer.blocked or blocked
    last_rung = max(len(goal.agents) - 1, 0)  # there is nobody to hand over to
    action = Action(uuid.uuid4().hex, attachment.agent, last_rung, attachment.tree, failure=None, blocked=blocked)
    return replace(
        action, message=answer.message, no_test=answer.no_test, disputes=answer.disputes, seconds=max(seconds, 0)
    )


def _beat(run: Run, session: str, action: Action) -> Result:
    store = run.state
    cursor = store.cursor.charge_action().attach(action.agent, session, action.started_on)
    if cursor.decision.outcome == "proved":  # by a `run` meanwhile, on another tree
        cursor = cursor.with_decision(Decision())
    cursor = store.save(cursor if exhausted(cursor) else cursor.start_action(action))
    run.secure_baseline()
    return _back_to_the_session(run, *judge(run, cursor)).result()


def _back_to_the_session(run: Run, cursor: Cursor, report: Audit) -> Cursor:
    if cursor.decision.outcome != "running":
        return cursor
    cursor = run.state.save(cursor.attach(cursor.attachment.agent, cursor.attachment.session, report.tree.whole))
    path = folder.made(run.file, "beats", str(cursor.beat_number + 1)) / "envelope.md"
    files.write_whole(path, _envelope(run, cursor, report))
    return cursor


def _envelope(run: Run, cursor: Cursor, report: Audit) -> str:
    goal = run.file.goal
    baseline = run.baseline
    brief = Brief(protected_lines(goal, baseline.protected), largest=LARGEST_REASON)
    return envelope(goal, cursor.start_action(Action("", "")), report, brief)


def _ending(result: Result, name: str) -> Any:
    if result.outcome == "running":
        return Completed(name=name, message=text.safe(result.reason), data=result)
    return final_state(result)


def detach(store: Store) -> list[Path]:
    """Take the goal from its session. Returns the settings files that held the goal's hooks."""
    store.refuse_from_inside("detach")
    with store.held() as workspace:
        cursor = store.cursor
        settings = [Settings(store.file, agent, store.home) for agent in HOOKS]
        changed = [each.path for each in settings if each.remove()]
        if store.baseline and cursor.attachment.agent:
            cursor = with_a_sessions_changes(Run.of(store, workspace), cursor)
            ending = Decision("interrupted", "it was detached") if cursor.decision.outcome == "running" else None
            store.save(cursor.attach("", "", "").with_decision(ending or cursor.decision))
        files.remove(SessionFiles(store.home).folder)
    return changed
