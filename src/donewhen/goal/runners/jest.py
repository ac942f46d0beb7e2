"""jest. The preload takes its results, in hooks/jest.cjs."""

from donewhen.goal.runners.base import Runner, Tool
from donewhen.goal.runners.node import hook_node

JEST = Runner(
    "jest",
    "javascript",
    Tool(
        programs=("jest",),
        settings=("jest.config.*", "jest.setup.*", "setupTests.*"),
        sections={"package.json": ("jest", "jest-junit")},
    ),
    hook_node,
    unbuilt=r"^No tests found, exiting with code 1",
)
