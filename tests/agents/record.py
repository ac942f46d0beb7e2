"""Records the scenarios anew, after a change of the pinned versions.

tests/agents/isolated env PYTHONPATH=tests .venv/bin/python -m agents.record
"""

import json
import re
import tempfile
from pathlib import Path

from agents.actions import CLIS, STREAMS, Action
from agents.scenarios import SCENARIOS
from agents.scripted_model import ScriptedModel

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
BULK = re.compile("uuid|timestamp|written_at|tools|slash_commands|skills|agents|plugins|cwd|.*_paths?|.*_file|.*_ms")
USAGE_KEYS = ("type", "id", "payload", "tokens", "message")


def trimmed(value):
    if isinstance(value, dict):
        return {key: trimmed(item) for key, item in value.items() if not BULK.fullmatch(key)}
    return [trimmed(item) for item in value] if isinstance(value, list) else value


def entries(action):
    for event in map(json.loads, action.stdout.splitlines()):
        if event.get("subtype") == "init":
            event = {key: event[key] for key in ("type", "subtype", "session_id", "model")}
        yield "stdout", trimmed(event)
    # Transcripts also hold the CLI's own prompts. Only the lines on usage are kept.
    for path in sorted(action.session.transcripts()):
        for record in map(json.loads, path.read_text().splitlines()):
            if "tokens" in record or record.get("type") in ("token_usage_record", "assistant"):
                name = re.sub(r"projects/[^/]+", "projects/workspace", str(path.relative_to(action.home)))
                yield name, trimmed({key: record[key] for key in USAGE_KEYS if key in record})
    yield "exit", {"code": action.exit_code, "stderr": ""}


def scrubbed(text, action, model):
    for number, found in enumerate(sorted({match[0] for match in UUID.finditer(text)}), 1):
        text = text.replace(found, f"{number:08}-0000-0000-0000-000000000000")
        text = text.replace(f"-{found[:8]}.jsonl", f"-{number:08}.jsonl")
    return text.replace(str(action.folder), "/project").replace(model.url.removeprefix("http://"), "model.test")


if __name__ == "__main__":
    for cli in CLIS:
        (STREAMS / cli).mkdir(parents=True, exist_ok=True)
        for name, scenario in SCENARIOS.items():
            with tempfile.TemporaryDirectory() as folder:
                action, model = Action(Path(folder), cli), ScriptedModel()
                scenario.play(action, model)
                model.close()
                text = "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries(action))
                (STREAMS / cli / f"{name}.jsonl").write_text(scrubbed(text, action, model))
