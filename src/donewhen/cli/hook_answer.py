"""The hook's answer when the session that holds the goal would stop."""

import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import Any

from donewhen.agents.hooks import HOOKS
from donewhen.cli.connection import connected
from donewhen.cli.exits import explain
from donewhen.goal.load import load
from donewhen.report.markdown import spending
from donewhen.result import NotProved, Result
from donewhen.state.prefect.launch import NO_TELEMETRY
from donewhen.state.session_files import SessionFiles
from donewhen.system import process, text
from donewhen.system.cancel import Interrupted


def judge(goal: Path, note: SessionFiles, event: dict[str, Any]) -> dict[str, str]:
    """End a beat, and return the hook's answer.

    Only a retry blocks. However else it ends, the agent may stop, and the hook stands aside from then on.
    """
    said = next((event[hooks.said] for hooks in HOOKS.values() if event.get(hooks.said)), "")
    try:
        os.chdir(goal.parent)  # Prefect reads settings from the current folder, which follows the agent's `cd`
        file = replace(load(note.approved(goal), goal.parent), path=goal)
        with process.set_for_ourselves(NO_TELEMETRY), connected(session=note.folder.parent):
            from donewhen.flows.session import session_beat

            result = session_beat(file, note, event["session_id"], text.printable(said))
        if result.outcome == "running":
            envelope = file.reports / "beats" / str(result.iteration + 1) / "envelope.md"
            note.session.touch()
            return {"decision": "block", "reason": envelope.read_text("utf-8")}
        message = _verdict(result)
    except NotProved as ending:
        message = _verdict(ending.result)
    except Interrupted as interrupt:
        late = interrupt.code == 128 + signal.SIGALRM
        message = "interrupted: the audit outlasted the hook's time" if late else "interrupted before a verdict"
    except Exception as error:
        message = f"error, and no verdict: {explain(error)}"
    note.close()
    return {"systemMessage": f"donewhen: {message}"}


def _verdict(result: Result) -> str:
    """Return the outcome without its evidence, since the agent can read its transcript and a check may be hidden."""
    verdict = f"{result.goal} · {result.outcome}: {text.one_line(result.reason, 1000)} ({spending(result)})"
    if result.outcome == "proved":
        return verdict
    left = text.listing([row.id for row in result.requirements if row.required and row.status != "proved"])
    return f"{verdict}. Open: {left or 'unknown'}. `donewhen status` says more, and `donewhen attach` goes on."
