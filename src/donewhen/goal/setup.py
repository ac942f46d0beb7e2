"""Infers the command that installs a project's dependencies, from its lock file or its manifest."""

import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from donewhen.system import files

_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci --no-audit --no-fund",
    "npm-shrinkwrap.json": "npm ci --no-audit --no-fund",
}
_REQUIREMENTS = ("*requirements*.txt", "requirements/*.txt")
_DECLARES_DEPENDENCIES = files.names(
    [
        *_NODE_INSTALLS,
        *_REQUIREMENTS,
        *("package.json", "pnpm-workspace.yaml", "pyproject.toml", "setup.py", "setup.cfg", "environment.y*ml"),
        *("uv.lock", "poetry.lock", "Pipfile", "Pipfile.lock", "*requirements*.in", "requirements/*.in"),
    ]
)
_FOR_DEVELOPERS = re.compile(r"(?:^|[^a-z])(?:dev|develop|development|tests?|testing)(?:$|[^a-z])")


def touches_dependencies(paths: Iterable[str]) -> bool:
    """Return whether any path is a manifest or a lock file that a person installs from.

    Go's and Cargo's are not, since those tools fetch what they need when they build.
    """
    return any(map(_DECLARES_DEPENDENCIES.search, paths))


def inferred_setup(root: Path) -> str | None:
    """Return the shell command that installs what the project in `root` declares, or None if it has no manifest."""
    folders = (".venv", "venv", *sorted(os.listdir(root)))
    venv = next((name for name in folders if os.path.isfile(root / name / "pyvenv.cfg")), ".venv")
    return " && ".join(filter(None, [python_setup(root, venv), node_setup(root)])) or None


def node_setup(root: Path) -> str | None:
    """Return the command that fills the `node_modules` of the project in `root`."""
    if not (root / "package.json").is_file():
        return None
    for folder in (root, *root.parents):  # the member of a workspace has no lock file of its own
        if command := next((each for lock, each in _NODE_INSTALLS.items() if (folder / lock).is_file()), None):
            return command
        if (folder / ".git").exists():
            break
    try:
        manager = str(json.loads(_text(root / "package.json")).get("packageManager")).partition("@")[0]
    except (ValueError, AttributeError):  # npm will say what is wrong
        manager = "npm"
    return f"{manager} install" if manager in ("pnpm", "yarn", "bun") else "npm install --no-audit --no-fund"


def python_setup(root: Path, venv: str, needed: Collection[str] = (), also: Sequence[str] = ()) -> str | None:
    """Return the command that installs the project's Python dependencies in `venv`, and leaves the rest there.

    Of the optional lists, it takes those for developers and those that name a `needed` package. `also` holds more
    arguments for pip.
    """
    try:
        settings = tomllib.loads(_text(root / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        settings = {"build-system": {}}  # the installer will say what is wrong
    extras = _chosen(settings.get("project", {}).get("optional-dependencies", {}), needed)
    groups = _chosen(settings.get("dependency-groups", {}), needed)
    steps = []
    if (root / "uv.lock").is_file() and shutil.which("uv"):
        options = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
        place = "" if venv == ".venv" else f"UV_PROJECT_ENVIRONMENT={shlex.quote(venv)} "
        steps.append(place + shlex.join(["uv", "sync", "--inexact", *options]))
    elif (root / "poetry.lock").is_file() or "poetry" in settings.get("tool", {}):
        steps.append("poetry install --no-interaction --all-extras")
    elif (root / "Pipfile").is_file():
        steps.append("pipenv install --dev")
    else:
        also = [*_project(root, settings, extras, needed), *_members(groups, settings), *_lists(root, needed), *also]
    if also:
        steps.append(_pip_install(root, venv, also))
    return " && ".join(steps) or None


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def _chosen(lists: dict[str, Any], needed: Collection[str]) -> list[str]:
    """Return the names of the lists of requirements that are for developers, or that name a needed package."""

    def names_one(requirements: object) -> bool:
        return any(canonicalize_name(word) in needed for word in re.findall(r"\w[\w.-]*", str(requirements)))

    return [name for name, held in lists.items() if _FOR_DEVELOPERS.search(name) or names_one(held)]


def _project(root: Path, settings: dict[str, Any], extras: list[str], needed: Collection[str]) -> list[str]:
    """Return pip's arguments for the project, or for its dependencies alone if it is not meant to be built."""
    project = settings.get("project", {})
    is_built = "build-system" in settings and ("project" in settings or (root / "setup.cfg").is_file())
    if is_built or (root / "setup.py").is_file() or canonicalize_name(project.get("name", "")) in needed:
        return ["-e", f".[{','.join(extras)}]" if extras else "."]
    optional = [each for name in extras for each in project["optional-dependencies"][name]]
    return [*project.get("dependencies", []), *optional]


def _members(groups: list[str], settings: dict[str, Any]) -> list[str]:
    """Return the requirements in these groups, and in those that they include. An older pip cannot read groups."""
    found = []
    names = list(groups)
    for name in names:
        for member in settings["dependency-groups"].get(name, []):
            if isinstance(member, str):
                found.append(member)
            elif (included := member.get("include-group")) not in names:
                names.append(included)
    return found


def _lists(root: Path, needed: Collection[str]) -> list[str]:
    """Return pip's arguments for the main requirements file, and for the others that are chosen."""
    found = {str(file.relative_to(root)): _text(file) for glob in _REQUIREMENTS for file in sorted(root.glob(glob))}
    chosen = dict.fromkeys([*(found.keys() & {"requirements.txt"}), *_chosen(found, needed)])
    return [word for path in chosen for word in ("-r", path)]


def _pip_install(root: Path, venv: str, arguments: Sequence[str]) -> str:
    """Return the command that installs in `venv` with its own pip, or else with uv. It makes `venv` if need be."""
    python = shlex.quote(f"{venv}/bin/python")
    exists = os.path.lexists(root / venv / "bin/python")
    if any((root / venv).glob("lib/*/site-packages/pip/__main__.py")):
        return f"{python} -m pip install {shlex.join(arguments)}"
    if shutil.which("uv"):
        make = "" if exists else f"uv venv {shlex.quote(venv)} && "
        return f"{make}uv pip install --python {python} {shlex.join(arguments)}"
    make = f"{python} -m ensurepip" if exists else f"python3 -m venv {shlex.quote(venv)}"
    return f"{make} && {python} -m pip install {shlex.join(arguments)}"
