"""`go test`. A shim on PATH hands it to hooks/go.py."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from donewhen.goal.runners.base import Runner, Tool


def flags_without_cache(env: Mapping[str, str]) -> str:
    """Return GOFLAGS with the test cache off. It includes what `go env -w` saved, which the variable displaces."""
    home = Path(env.get("HOME", ""))
    settings = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    if sys.platform == "darwin":
        settings = home / "Library/Application Support"
    file = Path(env.get("GOENV") or settings / "go/env")
    saved = re.findall(r"(?m)^GOFLAGS=(.*)", file.read_text(errors="replace")) if file.is_file() else []
    return f"{env.get('GOFLAGS') or ''.join(saved[-1:])} -count=1".strip()


GO = Runner(
    "go",
    "go",
    Tool(programs=("go test", "gotestsum"), tests=("*_test.go",)),
    lambda launch: launch.stand_in("go", "test"),
    unbuilt=r"^(?:vet: )?\S+\.go:\d+:\d+: |^no packages to test",
)
