"""Finds the folders in which Cargo builds, so that a copy never builds in the workspace's."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path

from donewhen.copies import CopyError, mentions

_SETTINGS = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def build_folders(root: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Return the folders that variables or Cargo's settings name, each by the variable that overrides it."""
    home = Path(env.get("CARGO_HOME") or f"{env.get('HOME')}/.cargo")
    folders = [home, *(folder / ".cargo" for folder in reversed((root, *root.parents)))]
    found: dict[str, Path] = {}
    for file in (folder / name for folder in folders for name in ("config.toml", "config")):  # the last one decides
        try:
            settings = tomllib.loads(mentions.read(str(file)).removeprefix("\ufeff")).get("build", {})
        except tomllib.TOMLDecodeError as error:
            raise CopyError(f"{file} is not TOML, so where Cargo builds is not known: {error}") from None
        for key, variable in _SETTINGS.items():
            if key in settings and "{" not in settings[key]:
                found[variable] = file.parents[1] / settings[key]
    found |= {name: root / env[name] for name in ("CARGO_TARGET_DIR", *_SETTINGS.values()) if env.get(name)}
    return {variable: os.path.normpath(folder) for variable, folder in found.items()}
