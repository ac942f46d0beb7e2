"""Records the scenarios anew, after a change of the pinned versions. A pattern such as `pi/` chooses some of them.

tests/agents/isolated env PYTHONPATH=tests .venv/bin/python -m agents.record [PATTERN]
"""

import contextlib
import json
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from agents.actions import OPENCODE_COLUMNS, OPENCODE_DATABASE, STREAMS, Action
from agents.scenarios import CASES, SCENARIOS
from agents.scripted_model import ScriptedModel

from donewhen.agents import stream

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# The CLIs' own prompts and lists are not ours to keep, and nothing reads the rest.
BULK_FIELDS = re.compile(
    "timestamp|time|written_at|tools|slash_commands|skills|agents|plugins|cwd|.*_paths?|.*_file|.*_ms"
    "|messages|toolTelemetry|requestFingerprint|responseHeaders|parentId|interactionId|.*[mM]essageI[dD]"
)
BULK_EVENTS = re.compile(
    r"message_start|message_update|turn_end|user\.message|session\.background_tasks_changed|.*_delta"
    r"|model\.call_(start|finished|final_result)|assistant\.turn_(start|end)"
)
USAGE_KEYS = ("type", "id", "uuid", "payload", "tokens", "message", "systemPayload", "data")
USAGE_TYPES = ("token_usage_record", "session.usage_record")


def trimmed(value):
    if isinstance(value, dict):
        return {key: trimmed(item) for key, item in value.items() if not BULK_FIELDS.fullmatch(key)}
    return [trimmed(item) for item in value] if isinstance(value, list) else value


def events(action):
    for event in map(json.loads, action.stdout.splitlines()):
        if event.get("subtype") == "init":
            event = {key: event[key] for key in ("type", "subtype", "session_id", "model")}
        if not BULK_EVENTS.fullmatch(event["type"]) and '"role": "system"' not in json.dumps(event.get("message")):
            yield "stdout", trimmed(event)


def is_about_usage(cli, record):
    if cli == "qwen":
        return record.get("subtype") == "ui_telemetry" and "qwen-code.api_" in json.dumps(record)
    return "tokens" in record or record.get("type") in (*USAGE_TYPES, "assistant")


def private_files(action):
    cli = action.agent.use
    for path in sorted(filter(Path.exists, action.session.transcripts())):
        name = re.sub(r"projects/[^/]+", "projects/workspace", str(path.relative_to(action.home)))
        if cli == "copilot":  # the preset chooses a new id for each action
            name = name.replace(action.session.conversation, "CONVERSATION")
        for record in map(json.loads, path.read_text().splitlines()):
            if is_about_usage(cli, record):
                yield name, trimmed({key: record[key] for key in USAGE_KEYS if key in record})
    if (action.home / OPENCODE_DATABASE).exists():
        with contextlib.closing(sqlite3.connect(action.home / OPENCODE_DATABASE)) as database:
            yield OPENCODE_DATABASE, database.execute(f"SELECT {OPENCODE_COLUMNS} FROM session").fetchall()


def complaints(action):
    """Return as much of standard error as a preset reads."""
    stderr = action.stderr.decode()
    if action.agent.use == "opencode":
        return "\n".join(re.findall(r'^opencode run .*|^.* message="?(?:stream|failed).{0,300}', stderr, re.MULTILINE))
    return stderr.partition("\nUsage:")[0] if action.exit_code and len(action.stdout.splitlines()) < 2 else ""


def scrubbed(text, action, model):
    for number, found in enumerate(sorted({match[0] for match in UUID.finditer(text)}), 1):
        text = text.replace(found, f"{number:08}-0000-0000-0000-000000000000")
        text = text.replace(f"-{found[:8]}.jsonl", f"-{number:08}.jsonl")
    text = text.replace(str(Path(shutil.which("codex")).parents[2]), "/clis")
    return text.replace(str(action.folder), "/project").replace(model.url.removeprefix("http://"), "model.test")


def record(cli, name):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(ScriptedModel()) as model:
        action = Action(Path(folder), cli, args=SCENARIOS[name].args).connect(model)
        SCENARIOS[name].play(action, model)
        ending = "exit", {"code": action.exit_code, "stderr": complaints(action)}
        entries = [*events(action), *private_files(action), ending]
        text = "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)
        (STREAMS / cli).mkdir(exist_ok=True)
        (STREAMS / cli / f"{name}.jsonl").write_text(scrubbed(text, action, model))


if __name__ == "__main__":
    stream.PATIENCE = 4  # for the CLIs that would retry for minutes
    for cli, name in CASES:
        if re.search(sys.argv[1] if sys.argv[1:] else "", f"{cli}/{name}"):
            print(f"{cli}/{name}", flush=True)
            record(cli, name)
