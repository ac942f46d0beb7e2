"""What a copy of a Rust project needs: a build folder of its own.

Cargo tells by the time whether a build is fresh. So it would take what a trial built for the workspace's own build.
"""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from donewhen.workspace.copies import BIG, CopyError, mentions
from donewhen.workspace.copies.contents import is_larger
from donewhen.workspace.copies.needs import Needs, Project

_SETTINGS = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def needs(project: Project) -> Needs:
    """Return the folders in which Cargo builds, and the variables that lead to the copy's."""
    crates = [manifest.parent for manifest in project.sources_named("Cargo.toml")]
    folders = {*build_folders(project.root, crates, project.env), *filter(is_build, project.paths)}
    # One that many projects share may be huge; then the copy builds from nothing.
    copied = {folder for folder in folders if project.with_ignored and not is_larger(folder, BIG)}
    # The settings in the project are rewritten for the copy. The user's own are not, so variables override them.
    return Needs(copied=copied, emptied=folders - copied, variables=_in_force(project.root, project.env))


def is_build(folder: str) -> bool:
    """Return whether Cargo has built in a folder."""
    return os.path.exists(f"{folder}/.rustc_info.json") or "cargo" in mentions.read(f"{folder}/CACHEDIR.TAG")


def build_folders(root: Path, crates: Iterable[Path], env: Mapping[str, str]) -> set[str]:
    """Return every folder that a variable or a setting tells Cargo to build in, for the workspace or for a crate."""
    home = _home(env)
    above = {folder for crate in (root, *crates) for folder in (crate, *crate.parents)}
    found = set(_in_force(root, env).values())
    for file in _settings_files([home, *(folder / ".cargo" for folder in above)]):
        found.update(_folders_in(file, home).values())
        found.update(filter(is_build, mentions.full_paths(mentions.read(str(file)))))  # as in an alias
    return found


def _in_force(root: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Return the build folders of a command that runs in `root`, each by the variable that can override it."""
    home = _home(env)
    found: dict[str, str] = {}
    for file in _settings_files([home, *(folder / ".cargo" for folder in reversed((root, *root.parents)))]):
        found |= _folders_in(file, home)
    variables = filter(env.get, ("CARGO_TARGET_DIR", *_SETTINGS.values()))
    return found | {name: os.path.normpath(root / env[name]) for name in variables if "{" not in env[name]}


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CARGO_HOME") or f"{env.get('HOME')}/.cargo")


def _settings_files(folders: Iterable[Path]) -> list[Path]:
    return list(filter(os.path.isfile, (folder / name for folder in folders for name in ("config.toml", "config"))))


def _folders_in(file: Path, home: Path) -> dict[str, str]:
    try:
        settings = tomllib.loads(mentions.read(str(file)).removeprefix("\ufeff")).get("build", {})
    except tomllib.TOMLDecodeError as error:
        raise CopyError(f"{file} is not TOML, so where Cargo builds is not known: {error}") from None
    found = {}
    for key, variable in _SETTINGS.items():
        folder = settings.get(key, "").replace("{cargo-cache-home}", str(home))
        if folder and "{" not in folder:  # the other placeholders depend on the project's path, so a copy has its own
            found[variable] = os.path.normpath(file.parents[1] / folder)
    return found
