"""What a copy of a Python project needs: its own version of each environment that it could harm or be misled by."""

import functools
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from donewhen.system.place import Place
from donewhen.workspace.copies import CopyError, mentions
from donewhen.workspace.copies.contents import Contents, is_environment
from donewhen.workspace.copies.needs import Needs, Project, aliases
from donewhen.workspace.copies.paths import PathMap, within
from donewhen.workspace.copies.tools import python_sites
from donewhen.workspace.copies.tools.python_sites import Interpreter

_INSTALLING = {"install", "uninstall", "sync", "develop", "poetry", "pipenv", "pdm", "--active"}
_MAKING_ENVIRONMENTS = {"venv", "virtualenv", "activate", "tox", "nox", "poetry", "pipenv"}
_KEYED_BY_PATH = {"poetry": ("env", "info", "--path"), "pipenv": ("--venv",)}


def needs(project: Project) -> Needs:
    """Return the environments to copy, and the steps that make them import the copy's code."""
    # uv links installed files to its cache, and so to the workspace's environment.
    found = Needs(variables={"UV_LINK_MODE": "copy", **_variables_for_managers(project)}, finish=(_follow_sources,))
    prefixes = {}
    for program in _pythons(project):
        prefixes[program] = os.path.dirname(os.path.dirname(program))
        if python_sites.is_sealed(prefixes[program]):
            continue
        env = {name: value for name, value in project.env.items() if name != "PYTHONPATH"}
        if interpreter := python_sites.ask(program, replace(project.place, env=env)):
            prefixes[program] = interpreter.prefix
            found |= _own_user_site(project, program, interpreter)
    found |= _environments(project, {**project.env, **found.variables}, prefixes.values())
    return found | Needs(finish=(functools.partial(_confirm_own_versions, prefixes),))


def _variables_for_managers(project: Project) -> dict[str, str]:
    """Activate the environment of Poetry or Pipenv. They find it by the project's path, which differs in a copy."""
    variables: dict[str, str] = {}
    for tool, question in _KEYED_BY_PATH.items():
        program = shutil.which(tool, path=project.env.get("PATH", ""))
        if not program or tool not in project.named.words:
            continue
        folder = python_sites.output_of([program, *question], project.place).strip()
        variables |= dict.fromkeys(("POETRY_VIRTUALENVS_PATH", "WORKON_HOME"), f"{project.mirror}/environments")
        if is_environment(folder) and not project.holds(folder):
            variables["VIRTUAL_ENV"] = folder
    return variables


def _pythons(project: Project) -> Iterable[str]:
    """Return each Python that the commands may run."""
    if not any(path.endswith(".py") for path in project.sources):
        return []
    named = project.named
    on_path = filter(None, (shutil.which(name, path=project.env.get("PATH", "")) for name in ("python", "python3")))
    shebangs = [found[1] for text in named.scripts.values() if (found := re.match(r"#!(\S+)", text))]
    paths = sorted({*named.paths, *named.programs, *on_path, *shebangs})
    return {path.removesuffix("3"): path for path in paths if re.search(r"/python[\d.]*$", path)}.values()


def _installers(project: Project) -> list[str]:
    return [path for path in project.named.programs if re.search(r"/(pip|python)[\d.]*$", path)]


def _environments(project: Project, env: Mapping[str, str], prefixes: Iterable[str]) -> Needs:
    """Return the virtual and conda environments that import from the project, or that a command may install into."""
    active = [env[name] for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name)]
    on_path = [os.path.dirname(folder.rstrip("/")) for folder in env.get("PATH", "").split(":")]
    paths = map(Path, {*project.paths, *active, *prefixes})
    folders = {str(folder) for path in paths for folder in (path, *path.parents[:2])}
    installs = bool(_INSTALLING & project.named.words)
    in_commands = [*project.named.paths, *_installers(project)]
    copied = set()
    set_aside = set()
    spelled = set()
    for folder in filter(is_environment, folders):
        real = os.path.realpath(folder)
        pointers = {site: python_sites.pointers(site) for site in python_sites.sites(real)}
        spelled |= mentions.full_paths("\n".join([mentions.read(f"{real}/bin/activate"), *pointers.values()]))
        is_used = folder in active or any(within(path, folder) for path in in_commands)
        if (installs and is_used) or any(_leads_back(project, site, text) for site, text in pointers.items()):
            copied.add(folder)
        # A clean copy holds nothing ignored, yet the shell's active environment stays active.
        if not project.with_ignored and project.holds(real) and folder in (*active, *on_path):
            set_aside.add(real)
    if folder := env.get("UV_PROJECT_ENVIRONMENT", ""):
        copied.add(os.path.join(project.root, folder))
    return Needs(copied=copied, set_aside=set_aside, spelled=spelled)


def _leads_back(project: Project, site: str, pointers: str) -> bool:
    """Return whether the files by which installers tie a site-packages to a folder name the project."""
    if not pointers:
        return False
    relative = [os.path.join(site, line) for line in pointers.splitlines() if line.startswith("../")]
    spellings = [project.top, *aliases({*project.paths, *mentions.full_paths(pointers)}, [project.top])]
    paths = PathMap(project.mirror, {path: project.mirror + path for path in spellings}, {})
    return paths.translate(pointers) != pointers or any(map(project.holds, relative))


def _own_user_site(project: Project, program: str, python: Interpreter) -> Needs:
    """Give a system's Python, which cannot be copied, another user site if the copy could harm it or be misled."""
    own = python_sites.sites(os.path.realpath(python.prefix)) if is_environment(python.prefix) else []
    others = [site for site in python.imports_from if site.endswith("-packages") and os.path.realpath(site) not in own]
    pointers = {site: python_sites.pointers(site) for site in others}
    leading_back = [site for site, text in pointers.items() if _leads_back(project, site, text)]
    if leading_back and not python.user_site:
        raise CopyError(
            f"the project is installed in {leading_back[0]}, which a copy cannot replace while Python's user "
            "site is off. Install it in a virtual environment"
        )
    found = Needs(spelled={*python.imports_from, *mentions.full_paths("\n".join(pointers.values()))})
    user_base = project.mirror + python.user_base
    user_site = Needs(copied={python.user_site}, variables={"PYTHONUSERBASE": user_base})
    if python.user_site and not own and _pip_installs_with(project, program):
        found |= user_site | Needs(variables={"PIP_USER": "1", "PATH": f"{user_base}/bin:{project.env['PATH']}"})
    if leading_back:
        found |= user_site | Needs(finish=(functools.partial(_redirect, program, leading_back, python.user_site),))
    return found


def _pip_installs_with(project: Project, program: str) -> bool:
    words = project.named.words
    is_used = os.path.dirname(program) in map(os.path.dirname, _installers(project))
    return is_used and "install" in words and bool(words & {"pip", "pip3"}) and not words & _MAKING_ENVIRONMENTS


def _follow_sources(contents: Contents, _: Place) -> None:
    """Make each copied environment import the copy's sources, even where the project was installed as it once was."""
    paths = contents.paths
    for environment in contents.environments:
        if re.search(r"/\.[tn]ox/", environment):  # they install the project anew for each run
            continue
        for site in python_sites.sites(environment):
            if os.path.isdir(paths.target(site)) and within(os.path.realpath(paths.target(site)), paths.mirror):
                python_sites.follow_sources(site, paths.target(site), contents)


def _redirect(program: str, sites: list[str], user_site: str, contents: Contents, copy: Place) -> None:
    """Make the copy's user site override the system's site-packages that lead to the workspace."""
    own_site = contents.paths.target(user_site)
    for site in sites:
        python_sites.follow_sources(site, own_site, contents)
    python_sites.install_hook(own_site, contents.paths)
    _confirm_imports(program, contents, copy)


def _confirm_own_versions(prefixes: Mapping[str, str], contents: Contents, copy: Place) -> None:
    for program, prefix in prefixes.items():
        if contents.paths.place_of(prefix):
            _confirm_imports(program, contents, copy)


def _confirm_imports(program: str, contents: Contents, copy: Place) -> None:
    """Raise CopyError if this Python, run in the copy, would import from the workspace."""
    python = python_sites.ask(program, copy)
    for folder in filter(contents.leads_back, python.imports_from if python else ()):
        raise CopyError(
            f"in a copy, {program} would still import from {folder}. Install the project in a virtual environment"
        )
