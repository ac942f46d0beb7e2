"""The agent CLIs that donewhen knows. A new preset is one module, and one line in `PRESETS`."""

from donewhen.agents.preset import Preset
from donewhen.agents.presets.claude import Claude
from donewhen.agents.presets.codex import Codex
from donewhen.agents.presets.copilot import Copilot
from donewhen.agents.presets.gemini import Gemini
from donewhen.agents.presets.opencode import Opencode
from donewhen.agents.presets.pi import Pi
from donewhen.agents.presets.qwen import Qwen

PRESETS: dict[str, type[Preset]] = {
    "codex": Codex,
    "claude": Claude,
    "gemini": Gemini,
    "opencode": Opencode,
    "pi": Pi,
    "qwen": Qwen,
    "copilot": Copilot,
}
