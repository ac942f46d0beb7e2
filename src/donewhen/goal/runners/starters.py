"""The commands by which a project is likely to run its tests, told from its files."""

import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from donewhen.goal.runners.tools import RUNNERS
from donewhen.system import files
from donewhen.system.shell.recipes import MAKEFILES

_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
_GRADLE_REPORT = "**/build/test-results/test/*.xml"


@dataclass(frozen=True)
class Starter:
    command: str
    report: str | None = None
    note: str = ""
    """What a person must know or do for it to run."""


def starters(root: Path, paths: Sequence[str], env: Mapping[str, str]) -> list[Starter]:
    """Return the commands to try, the likeliest first, given the project's files. They are all for one language."""
    python_tests = list(filter(files.names([*RUNNERS["python"].tests, "test*.py"]).search, paths))
    launcher = _own_python(root, env)
    make = []
    if any(re.search(r"(?m)^(?:[\w-]+ +)*test(?: +[\w-]+)* *:(?!:?=)", _text(root / name)) for name in MAKEFILES):
        make = [Starter("make test")]
    if launcher and python_tests:
        return [*_python(root, launcher, python_tests), *make]
    if found := _javascript(root, env):
        return [*found, *make]
    if found := _compiled(root):
        return [*make, *found]
    if python_tests or launcher or (root / "pyproject.toml").exists():
        return [*make, *_python(root, launcher or _given_python(env), python_tests)]
    return make


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


@dataclass(frozen=True)
class _Python:
    python: str
    pytest: str | None = None
    """The command for pytest, or None if it must be run as `python -m pytest`."""
    note: str = ""


def _own_python(root: Path, env: Mapping[str, str]) -> _Python | None:
    """Go by a lock file, unless its tool is not installed and the project has a virtual environment."""
    folders = (".venv", "venv", *sorted(os.listdir(root)))
    venv = next((name for name in folders if os.path.isfile(root / name / "pyvenv.cfg")), None)
    locked = [tool for tool in ("uv", "poetry") if (root / f"{tool}.lock").exists()]
    tools = [tool for tool in locked if not venv or shutil.which(tool, path=env.get("PATH"))]
    if "uv" in tools:
        run = f"uv run{_uv_options(root)}"
        has_pytest = 'name = "pytest"' in _text(root / "uv.lock")  # or uv would run one from outside the project
        return _Python(f"{run} python", f"{run} pytest" if has_pytest else None)
    if "poetry" in tools:
        return _Python("poetry run python")
    return _Python(shlex.quote(f"{venv}/bin/python")) if venv else None


def _uv_options(root: Path) -> str:
    """Return the option that has uv install pytest, where that is in an extra or in a group other than `dev`."""
    try:
        settings = tomllib.loads(_text(root / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return ""  # uv will say what is wrong
    project = settings.get("project", {})
    lists = {f" --group {name}": held for name, held in settings.get("dependency-groups", {}).items()}
    lists |= {f" --extra {name}": held for name, held in project.get("optional-dependencies", {}).items()}
    holding = [option for option, held in lists.items() if "pytest" in str(held)]
    if not holding or " --group dev" in holding:
        return ""
    return min(holding, key=lambda option: "test" not in option)


def _given_python(env: Mapping[str, str]) -> _Python:
    python = shutil.which("python", path=env.get("PATH"))
    active = env.get("VIRTUAL_ENV") or env.get("CONDA_PREFIX")
    if not active:
        return _Python("python" if python else "python3", "pytest")
    if python and Path(python).parent == Path(active, "bin"):
        return _Python("python", note=f"It needs the environment {active} to be active.")
    return _Python(shlex.quote(f"{active}/bin/python"))


def _python(root: Path, launcher: _Python, tests: list[str]) -> list[Starter]:
    commands = [f"{launcher.pytest} -q"] if launcher.pytest else []
    commands.append(f"{launcher.python} -m pytest -q")
    discovery = ""
    for folder in ("test", "tests"):  # unittest looks only into packages
        if any(path.startswith(f"{folder}/") for path in tests) and not (root / folder / "__init__.py").exists():
            discovery = f" discover -s {folder}"
    commands.append(f"{launcher.python} -m unittest{discovery}")
    if tests and (root / "src").is_dir():  # for a package that is not installed
        commands.insert(-1, f"PYTHONPATH=src {commands[0]}")
        commands.append(f"PYTHONPATH=src {commands[-1]}")
    return [Starter(command, note=launcher.note) for command in commands]


def _package_manager(root: Path, package: dict[str, Any]) -> str:
    named = str(package.get("packageManager", "")).partition("@")[0]
    if named in _LOCK_FILES.values():
        return named
    locked = (
        name for folder in (root, *root.parents) for lock, name in _LOCK_FILES.items() if (folder / lock).exists()
    )
    return next(locked, "npm")


def _javascript(root: Path, env: Mapping[str, str]) -> list[Starter]:
    if not (root / "package.json").is_file():
        return []
    try:
        package = json.loads(_text(root / "package.json"))
        script = package.get("scripts", {}).get("test", "")
        needs = {**package.get("dependencies", {}), **package.get("devDependencies", {})}
    except (ValueError, AttributeError, TypeError):
        return [Starter("npm test", note="package.json is not valid.")]
    manager = _package_manager(root, package)
    if (root / "node_modules").is_dir() and not shutil.which(manager, path=env.get("PATH")):
        manager = "npm"  # it can run what another has installed
    marks = (folder / name for folder in (root, *root.parents) for name in ("node_modules", ".pnp.cjs"))
    note = (
        f"Its packages are not installed: run `{manager} install`."
        if needs and not any(map(Path.exists, marks))
        else ""
    )
    if script and "no test specified" not in str(script):  # what `npm init` writes
        return [Starter(f"{manager} test", note=note)]
    if runners := [name for name in ("vitest", "jest", "mocha") if name in needs]:
        return [Starter(f"npx --no {name}", note=note) for name in runners]
    if (root / "pnpm-workspace.yaml").exists():
        return [Starter("pnpm --recursive --no-bail test", note=note)]
    return [Starter("npm test --workspaces --if-present", note=note)] if "workspaces" in package else []


def _compiled(root: Path) -> list[Starter]:
    if (root / "go.mod").exists():
        return [Starter("go test ./...")]
    if (root / "Cargo.toml").exists():
        return [Starter("cargo test --workspace" if "[workspace]" in _text(root / "Cargo.toml") else "cargo test")]
    if (root / "pom.xml").exists():
        return [Starter("mvn -B test", "**/target/surefire-reports/TEST-*.xml")]
    if (root / "gradlew").exists():
        return [Starter("./gradlew cleanTest test --no-build-cache", _GRADLE_REPORT)]
    if any(root.glob("build.gradle*")):
        return [Starter("gradle cleanTest test --no-build-cache", _GRADLE_REPORT)]
    return []
