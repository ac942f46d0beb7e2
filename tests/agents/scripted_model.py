"""A model that follows a script, on loopback, in the wire formats of OpenAI, Anthropic and Google."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CACHED, OUTPUT, THINKING = 5000, 40, 2
PER_REPLY = 1000 + OUTPUT + THINKING
"""What one reply counts for, unless it says otherwise."""
KEY, MODELS = "not-a-real-key", ("model", "chosen-model")


@dataclass
class Say:
    text: str
    fresh: int = 1000


@dataclass
class Call:
    tool: str
    arguments: dict
    fresh: int = 1000
    namespace: str | None = None


@dataclass
class Shell:
    command: str
    fresh: int = 1000


@dataclass
class Refuse:
    status: int
    error: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


class Hang:
    """No answer, for as long as the server lives."""


def events(*named):
    return "".join(f"event: {name}\ndata: {json.dumps({'type': name, **body})}\n\n" for name, body in named)


def openai(step, serial, request):
    if isinstance(step, Shell):
        step = Call("exec_command", {"cmd": step.command}, step.fresh)
    if isinstance(step, Say):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]}
    else:
        item = {"type": "function_call", "call_id": f"call{serial}", "name": step.tool, "namespace": step.namespace}
        item["arguments"] = json.dumps(step.arguments)
    usage = {
        "input_tokens": step.fresh + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT + THINKING,
        "output_tokens_details": {"reasoning_tokens": THINKING},
        "total_tokens": step.fresh + CACHED + OUTPUT + THINKING,
    }
    return events(
        ("response.output_item.done", {"item": item}),
        ("response.completed", {"response": {"id": f"reply{serial}", "usage": usage}}),
    )


def shell_call(step, request):
    """Five CLIs speak Anthropic's format, and each has its own name for the shell."""
    offered = {tool["name"]: tool for tool in request.get("tools", [])}
    name = next((name for name in ("Bash", "bash", "run_shell_command") if name in offered), "bash")
    required = offered.get(name, {}).get("input_schema", {}).get("required", [])
    described = {"description": "A scripted command"} if "description" in required else {}
    return Call(name, {"command": step.command, **described}, step.fresh)


def anthropic(step, serial, request):
    if isinstance(step, Shell):
        step = shell_call(step, request)
    if isinstance(step, Say):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    else:
        block = {"type": "tool_use", "id": f"call{serial}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    usage = {
        "input_tokens": step.fresh - 100,
        "cache_creation_input_tokens": 100,
        "cache_read_input_tokens": CACHED,
        "output_tokens": 1,
    }
    message = {"id": f"reply{serial}", "type": "message", "role": "assistant", "model": request["model"]}
    ending = {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"}
    return events(
        ("message_start", {"message": message | {"content": [], "usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": ending, "usage": {"output_tokens": OUTPUT + THINKING}}),
        ("message_stop", {}),
    )


def google(step, serial, request):
    if isinstance(step, Shell):
        step = Call("run_shell_command", {"command": step.command}, step.fresh)
    said = isinstance(step, Say)
    part = {"text": step.text} if said else {"functionCall": {"name": step.tool, "args": step.arguments}}
    usage = {
        "promptTokenCount": step.fresh + CACHED,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT,
        "thoughtsTokenCount": THINKING,
        "totalTokenCount": step.fresh + CACHED + OUTPUT + THINKING,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}\n\n"


DIALECTS = {"/responses": openai, "/messages": anthropic, ":streamGenerateContent": google}
ROUTED = json.dumps({"complexity_reasoning": "scripted", "complexity_score": 80})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body="{}", kind="application/json", headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body.encode()), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.answer(426 if "Upgrade" in self.headers else 404)  # Codex tries a WebSocket first

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith(":generateContent"):  # Gemini asks which model to use; the answer is free here
            return self.answer(200, json.dumps({"candidates": [{"content": {"parts": [{"text": ROUTED}]}}]}))
        dialect = next((dialect for ending, dialect in DIALECTS.items() if path.endswith(ending)), None)
        if not dialect:
            return self.answer(404)
        step, serial = self.server.take(f"{path} {body.decode()}")
        if isinstance(step, Hang):
            self.close_connection = True
            return self.server.closed.wait()
        if isinstance(step, Refuse):
            error = {"message": f"scripted {step.status}", **step.error}
            if dialect is google:
                error["code"] = step.status
            return self.answer(step.status, json.dumps({"type": "error", "error": error}), headers=step.headers)
        return self.answer(200, dialect(step, serial, json.loads(body)), "text/event-stream")


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the next step of `script`. The last step repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
        self._lock, self.closed = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def take(self, request):
        with self._lock:
            self.requests.append(request)
            return self.script.pop(0) if len(self.script) > 1 else self.script[0], len(self.requests)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a CLI that is stopped hangs up
            super().handle_error(request, client_address)

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def environment(self, home):
        """Point every CLI here, with settings under `home`."""
        gemini = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        priced = {"input": 3, "output": 15}
        opencode = {
            "model": "scripted/model",
            "provider": {
                "scripted": {
                    "npm": "@ai-sdk/anthropic",
                    "options": {"baseURL": f"{self.url}/v1", "apiKey": KEY},
                    "models": {name: {"cost": priced} for name in MODELS},
                }
            },
        }
        pi = {"baseUrl": self.url, "api": "anthropic-messages", "apiKey": KEY}
        pi["models"] = [{"id": name, "cost": priced | {"cacheRead": 0, "cacheWrite": 0}} for name in MODELS]
        qwen = {
            "security": {"auth": {"selectedType": "anthropic"}},
            "model": {"name": "model"},
            "privacy": {"usageStatisticsEnabled": False},
        }
        files = {
            ".config/opencode/opencode.json": json.dumps(opencode),
            ".pi/agent/models.json": json.dumps({"providers": {"scripted": pi}}),
            ".pi/agent/settings.json": json.dumps({"defaultProvider": "scripted", "defaultModel": "model"}),
            ".qwen/settings.json": json.dumps(qwen),
            ".codex/config.toml": f'openai_base_url = "{self.url}/v1"\nanalytics.enabled = false\n',
            ".gemini/settings.json": json.dumps(gemini),
            ".gitconfig": "[user]\nname = Agent\nemail = agent@example.com\n",
        }
        for name, content in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content)
        return {
            "HOME": str(home),
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "PI_OFFLINE": "1",
            "COPILOT_CACHE_HOME": str(Path.home() / ".cache/copilot"),  # it unpacks 235 MB there, so tests share it
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": self.url,
            "COPILOT_MODEL": "model",
            **{f"{vendor}_API_KEY": KEY for vendor in ("CODEX", "ANTHROPIC", "GEMINI", "COPILOT_PROVIDER")},
        }
