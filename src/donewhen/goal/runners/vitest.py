"""vitest. The preload gives it a reporter, in hooks/vitest.cjs."""

from donewhen.goal.runners.base import Runner, Tool
from donewhen.goal.runners.node import EXTENSIONS, hook_node

VITEST = Runner(
    "vitest",
    "javascript",
    Tool(
        programs=("vitest",),
        settings=("vitest.config.*", "vitest.workspace.*", "vitest.setup.*"),
        sections={f"vite.config.{ext}": (r"""\btest["']?\s*:\s*\{""",) for ext in EXTENSIONS},
    ),
    hook_node,
    unbuilt=r"^No test files found, exiting with code 1",
)
