"""Finds the folders outside the workspace that honest work on a project writes."""

import contextlib
import glob
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from donewhen.system.sandbox import usual
from donewhen.workspace.copies import CopyError
from donewhen.workspace.copies.tools import cargo
from donewhen.workspace.workspace import Workspace

_MANIFESTS = ("Cargo.toml", "package.json", "pyproject.toml", "go.work", "pom.xml", "settings.gradle")


def project_top(workspace: Workspace) -> Path:
    """Return the workspace or, if it is one package of a larger project, the folder of that project.

    Package managers keep the lock file, the environment and the build of all the packages there.
    """
    above = [folder for folder in workspace.root.parents if folder.is_relative_to(workspace.repository.top)]
    projects = [folder for folder in above if any((folder / name).is_file() for name in _MANIFESTS)]
    return next((folder for folder in reversed(projects) if not Path.home().is_relative_to(folder)), workspace.root)


def environments(root: Path, env: Mapping[str, str]) -> list[Path]:
    """Return the project's Python environments. donewhen's own is among them only if the user has activated it."""
    active = [root / env[name] for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT") if env.get(name)]
    likely = [root / ".venv", root / "venv"]
    if python := shutil.which("python", path=env.get("PATH")):
        likely.append(Path(python).parent.parent)
    found = [folder for folder in likely if os.path.isfile(folder / "pyvenv.cfg") and not folder.samefile(sys.prefix)]
    return [*active, *found]


def build_folders(workspace: Workspace, env: Mapping[str, str]) -> list[Path]:
    """Return the folders outside the workspace in which Cargo builds.

    An agent can edit the settings that name them, so a folder that holds anything but a build is left out.
    """
    root = workspace.root
    tracked = [path for path in workspace.tracked() if path.endswith("/Cargo.toml")]
    crates = [(root / manifest).parent for manifest in (*tracked, *glob.glob("*/Cargo.toml", root_dir=root))]
    try:
        named = map(Path, cargo.build_folders(root, crates, env))
    except CopyError:  # Cargo will say the same
        return []
    folders = [folder for folder in (*named, (root / "target").resolve()) if not folder.is_relative_to(root)]
    usual.make_folders(*folders)
    return [each for each in filter(os.path.isdir, folders) if cargo.is_build(str(each)) or not any(each.glob("*"))]


def pnpm_store(top: Path, env: Mapping[str, str]) -> Path | None:
    """Return the store that pnpm uses for this project outside a sandbox, if the project may use pnpm."""
    with contextlib.suppress(OSError):
        noted = (top / "node_modules/.modules.yaml").read_text(errors="replace")
        found = re.search(r"""storeDir"?: ["']?(/.*)/v\d+["']?,?$""", noted, re.MULTILINE)
        if found and any(Path(found[1]).glob("v*/files")):
            return Path(found[1])
    has_pnpm = (top / "pnpm-lock.yaml").exists() or shutil.which("pnpm", path=env.get("PATH"))
    uses_another = any((top / name).exists() for name in ("package-lock.json", "yarn.lock"))
    if has_pnpm and not uses_another and (top / "package.json").exists():
        return usual.pnpm_home(env) / "store"
    return None
