"""Finds the scripts of package.json that a call of npm, pnpm, yarn or bun runs."""

import fnmatch
import glob
import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from donewhen.system.shell.programs import names
from donewhen.system.shell.recipes import Reader

MANAGERS = names("npm pnpm yarn bun")
SCRIPT_RUNNERS = names("npm-run-all npm-run-all2 run-s run-p")
_FOLDER_OPTIONS = names("--prefix -C --dir --cwd")
_MEMBER_OPTIONS = names("--workspace --filter -F workspace")
_EVERY_MEMBER = names("--workspaces -ws --ws -r --recursive recursive workspaces")
_OTHER_VALUES = names("--loglevel --reporter --workspace-concurrency --registry --include --exclude -j --jobs")
_SHORT_FOR = {"t": "test", "tst": "test"}
_OWN_COMMANDS = names("install i ci add remove audit ls list outdated pack publish why dedupe config version rebuild")


@dataclass
class PackageScripts:
    names: set[str] = field(default_factory=set)
    """The names that were looked up, with their `pre` and `post` scripts, whether or not those exist."""
    commands: list[tuple[str, Path]] = field(default_factory=list)
    """Each command with its folder, in order."""
    in_turn: bool = True
    """A command starts only once those before it have passed."""

    def add(self, name: str, args: Sequence[str], folder: Path, read: Reader) -> None:
        scripts = _scripts(folder, read)
        for stage in (f"pre{name}", name, f"post{name}") if name in scripts else ():
            self.names.add(stage)
            if stage in scripts:
                self.commands.append((f"{scripts[stage]} {shlex.join(args if stage == name else ())}", folder))


def _manifest(folder: Path, read: Reader) -> dict[str, Any]:
    try:
        manifest = json.loads(read(folder / "package.json") or "")
    except ValueError:
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _scripts(folder: Path, read: Reader) -> dict[str, Any]:
    scripts = _manifest(folder, read).get("scripts")
    return scripts if isinstance(scripts, dict) else {}


def _package_of(folder: Path, read: Reader) -> Path:
    return next((home for home in (folder, *folder.parents) if _manifest(home, read)), folder)


def _members(folder: Path, wanted: list[str], read: Reader) -> list[Path]:
    """Return the wanted packages of a workspace, or all of them where a filter is not a plain name or path."""
    listed = _manifest(folder, read).get("workspaces")
    if isinstance(listed, dict):
        listed = listed.get("packages")
    if not isinstance(listed, list):
        listed = re.findall(r"""(?m)^ *- *['"]?([^'"\s]+)""", read(folder / "pnpm-workspace.yaml") or "")
    # A recursive glob would walk through every node_modules.
    patterns = [str(pattern).replace("**", depth) for pattern in listed for depth in ("*", "*/*")]
    members = sorted({folder / name for pattern in patterns for name in glob.glob(pattern, root_dir=folder)})
    paths = [folder / name for name in wanted]
    return [each for each in members if each in paths or _manifest(each, read).get("name") in wanted] or members


def of_manager(program: str, args: Sequence[str], folder: Path, read: Reader) -> PackageScripts:
    rest = list(args)
    wanted = []
    operands = list[str]()
    in_members = False
    while rest and rest[0] != "--":
        word = rest.pop(0)
        option, has_value, value = word.partition("=")
        if program == "npm" and option == "-w":
            option = "--workspace"
        if option in _FOLDER_OPTIONS | _MEMBER_OPTIONS | _OTHER_VALUES:
            if rest and not has_value:
                value = rest.pop(0)
            if option in _FOLDER_OPTIONS:
                folder /= value
            elif option in _MEMBER_OPTIONS:
                wanted.append(value)
        elif word in _EVERY_MEMBER:
            in_members = True
        elif not word.startswith("-") and word not in ("run", "run-script", "foreach"):
            operands.append(word)
            if program != "npm" or word in ("exec", "x"):  # npm alone reads options that follow the script's name
                break
    package = _package_of(folder, read)
    packages = _members(package, wanted, read) if in_members or wanted else [package]
    found = PackageScripts(in_turn=len(packages) == 1)
    name, *passed = [*operands, *(word for word in rest if word != "--")] or ["install"]
    if name in _OWN_COMMANDS and "run" not in args:
        return found
    for package in packages:
        if name in ("exec", "x", "dlx"):
            found.commands.append((shlex.join(["npx", *passed]), package))
        elif program == "npm" or _SHORT_FOR.get(name, name) in _scripts(package, read):
            found.add(_SHORT_FOR.get(name, name), passed, package, read)
        elif name != "test" and not in_members:  # the others fall back on an installed program of that name
            found.commands.append((shlex.join([name, *passed]), package))
    return found


def of_script_runner(program: str, args: Sequence[str], folder: Path, read: Reader) -> PackageScripts:
    """Read a call of npm-run-all, which takes the names of scripts as globs."""
    goes_on = program == "run-p" or any(re.match(r"-[a-z]*[pc]|--parallel|--continue", arg) for arg in args)
    found = PackageScripts(in_turn=not goes_on)
    package = _package_of(folder, read)
    for pattern in args:
        for name in fnmatch.filter(_scripts(package, read), pattern.partition(" ")[0]):
            found.add(name, (), package, read)
    return found
