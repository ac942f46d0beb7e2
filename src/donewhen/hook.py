"""What an agent's hooks run: `python -m donewhen.hook GOAL HOME SECONDS`, with the event on stdin.

It runs at every stop of every session, so it imports next to nothing until it has a beat to judge.
"""

import gc
import json
import os
import sys
from pathlib import Path

from donewhen.state.session_files import SessionFiles

START = "SessionStart"


def main(goal: str, home: str, seconds: str) -> None:
    event = json.loads(sys.stdin.buffer.read().decode(errors="replace"))
    note = SessionFiles(Path(home))
    in_an_action = any(name.startswith("DONEWHEN_INSIDE_") for name in os.environ)
    if (
        in_an_action
        or not note.covers(os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or ".")
        or not note.meet(event["session_id"])
    ):
        return
    answer: object
    if event.get("hook_event_name") == START:
        answer = {"hookSpecificOutput": {"hookEventName": START, "additionalContext": note.contract.read_text("utf-8")}}
        print(json.dumps(answer), flush=True)
        return
    with open(os.dup(1), "w") as out:
        os.dup2(2, 1)  # any other text on stdout would void the answer
        from donewhen.system import cancel

        gc.set_threshold(300_000)  # importing makes many objects and no garbage
        answer = cancel.run_until_signalled(lambda: _judge(Path(goal), note, event), deadline=int(seconds))
        print(json.dumps(answer), file=out)


def _judge(goal: Path, note: SessionFiles, event: dict[str, object]) -> dict[str, str]:
    from donewhen.cli.hook_answer import judge

    return judge(goal, note, event)


if __name__ == "__main__":
    main(*sys.argv[1:])
    gc.freeze()  # a last collection is not worth waiting for
