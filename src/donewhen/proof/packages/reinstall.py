"""Words the command that installs changed packages anew, as far as the project declares them."""

import json
import posixpath
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from donewhen.goal.setup import node_setup, python_setup, touches_dependencies
from donewhen.proof.packages.installed import ChangedEnvironment
from donewhen.system import files


def paths_to_clear(environment: ChangedEnvironment) -> list[str]:
    """Return what must go before the install. Python keeps the other packages, since few declare them all."""
    if environment.is_node:  # its managers do not look for single packages that are missing
        return [environment.folder]
    return [path for paths in environment.packages.values() for path in paths]


def reinstall_command(
    environments: Sequence[ChangedEnvironment], root: Path, copy_root: Path, tools: Collection[str]
) -> str:
    """Return the command for a copy that has been cleared. It is empty if the project declares nothing.

    `tools` are the programs that the goal's checks name, which need no other declaration.
    """
    steps = []
    for environment in sorted(environments, key=lambda each: -each.folder.count("/")):  # a workspace's top comes last
        project = _project_of(environment.folder, copy_root)
        if environment.is_node:
            command = node_setup(copy_root / project)
        else:
            command = _python_command(environment, project, root, copy_root, tools)
        if command:
            steps.append(f"(cd {shlex.quote(f'./{project}')} && {command})" if project else command)
    return " && ".join(dict.fromkeys(steps))


def _project_of(folder: str, root: Path) -> str:
    """Return the nearest folder above an environment that has a manifest."""
    for each in Path(folder).parents[:-1]:
        if touches_dependencies(entry.name for entry in (root / each).glob("*")):
            return each.as_posix()
    return ""


def _python_command(
    environment: ChangedEnvironment, project: str, root: Path, copy_root: Path, tools: Collection[str]
) -> str | None:
    names = []
    also = []
    for record in (path for path in environment.packages if path.endswith(".dist-info")):
        spelled, _, version = posixpath.basename(record).removesuffix(".dist-info").partition("-")
        name = canonicalize_name(spelled)
        names.append(name)
        source = _source_folder(root / record, root)
        if source not in (None, project or "."):
            also += ["-e", f"./{posixpath.relpath(str(source), project or '.')}"]
        elif name in tools and source is None:
            also.append(f"{name}=={version}")
    venv = posixpath.relpath(environment.folder, project or ".")
    command = python_setup(copy_root / project, venv, names, also)
    # uv links installed files to those in its cache, so an edit to one is in the cache too.
    return command and f"export UV_NO_CACHE=1 && {command}"


def _source_folder(record: Path, root: Path) -> str | None:
    """Return the folder of the workspace that a package was installed from, if any."""
    file = record / "direct_url.json"
    origin = json.loads(file.read_bytes()) if file.is_file() else {}
    if "dir_info" not in origin:
        return None
    return files.relative(Path(unquote(origin["url"].removeprefix("file://"))), root)
