"""Tells which of the credentials that the sandbox withholds a CLI logs in with."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_SERVICES = {
    "bedrock|anthropic_aws": ("AWS_*",),
    "vertex": ("GOOGLE_*", "CLOUDSDK_*"),
    "foundry|azure": ("AZURE_*",),
    "github-copilot|github-models": ("GH_TOKEN", "GITHUB_TOKEN"),
    "gitlab/": ("GITLAB_TOKEN",),
    "huggingface": ("HF_TOKEN",),
    "cloudflare-": ("CLOUDFLARE_*",),
}
"""For each service that serves models, how CLIs name it and the variables that it takes."""
_SWITCHES = re.compile(r"CLAUDE_CODE_USE_\w+|GOOGLE_GENAI_USE_VERTEXAI")
_SETTINGS = ("settings.json", "config.toml", "config.json", "opencode.json", "opencode.jsonc", "model.json")
_NAMED_KEY = re.compile(r"""(?:env_key|envKey)"?\s*[=:]\s*["'](\w+)""")


def borrowed(arguments: Iterable[str], folders: Iterable[Path], env: Mapping[str, str]) -> list[str]:
    """Return globs for the variables of each service that a CLI's arguments, settings or switches name.

    The project's settings do not count, since a repository could then ask for the user's keys.
    """
    said = [*arguments, *(name for name in env if _SWITCHES.fullmatch(name) and env[name] not in ("", "0", "false"))]
    for path in filter(os.path.isfile, (folder / name for folder in folders for name in _SETTINGS)):
        with contextlib.suppress(OSError):
            said.append(path.read_text("utf-8", "replace"))
    words = "\n".join(said)
    globs = [glob for service, globs in _SERVICES.items() if re.search(service, words, re.I) for glob in globs]
    return [*globs, *_NAMED_KEY.findall(words)]
