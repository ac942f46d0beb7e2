"""mocha. The preload listens to its runner, in hooks/mocha.cjs."""

from donewhen.goal.runners.base import Runner, Tool
from donewhen.goal.runners.node import hook_node

MOCHA = Runner(
    "mocha",
    "javascript",
    Tool(programs=("mocha",), settings=(".mocharc*",), sections={"package.json": ("mocha",)}),
    hook_node,
    unbuilt=r"^Error: No test files found|ERROR: .*Cannot find module '[./]",
)
