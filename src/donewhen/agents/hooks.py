"""The presets that `attach` can gate, each with the facts about its hooks."""

from donewhen.agents.presets import PRESETS

HOOKS = {name: preset.hooks for name, preset in sorted(PRESETS.items()) if preset.hooks}
