"""The agent CLIs that donewhen knows. A new preset is one module, and one line in `PRESETS`."""

from donewhen.agents.preset import Preset
from donewhen.agents.presets.claude import Claude
from donewhen.agents.presets.codex import Codex
from donewhen.agents.presets.gemini import Gemini

PRESETS: dict[str, type[Preset]] = {
    "codex": Codex,
    "claude": Claude,
    "gemini": Gemini,
}
