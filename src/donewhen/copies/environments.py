"""Finds the Python environments that commands use, and gives the copy its own of those that it could harm or follow."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from donewhen.copies import CopyError, mentions, python
from donewhen.copies.paths import within
from donewhen.copies.places import Places
from donewhen.copies.plan import Plan, is_environment

_INSTALLING = {"install", "uninstall", "sync", "develop", "poetry", "pipenv", "pdm", "--active"}
_MAKING_ENVIRONMENTS = {"venv", "virtualenv", "activate", "tox", "nox", "poetry", "pipenv"}
_KEYED_BY_PATH = {"poetry": ("env", "info", "--path"), "pipenv": ("--venv",)}


class Environments:
    def __init__(self, places: Places, named: mentions.Mentions, env: dict[str, str]) -> None:
        """It adds to `places` and to `env`."""
        self.places, self.named, self.env = places, named, env
        self._installers = [path for path in named.programs if re.search(r"/(pip|python)[\d.]*$", path)]
        self._prefixes: dict[str, str] = {}
        self._system_sites: dict[str, str] = {}
        """Site-packages that lead to the workspace and cannot be copied, each with the user site that precedes it."""

    def find(self, paths: Iterable[str], *, ignored: bool) -> None:
        """`paths` are all that the commands or their variables name."""
        self._ask_tools()
        active = [self.env[name] for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if self.env.get(name)]
        on_path = [os.path.dirname(folder.rstrip("/")) for folder in self.env.get("PATH", "").split(":")]
        paths = {*paths, *active, *self._prefixes.values()}
        folders = {str(folder) for path in paths for folder in (Path(path), *Path(path).parents[:2])}
        installs = bool(_INSTALLING & self.named.words)
        for folder in sorted(filter(is_environment, folders)):
            real = os.path.realpath(folder)
            self.places.find_aliases(mentions.full_paths(mentions.read(f"{real}/bin/activate")))
            leading_back = list(filter(self._leads_back, python.sites(real)))
            is_named = any(within(path, folder) for path in (*self.named.paths, *self._installers))
            if leading_back or (installs and (is_named or folder in active)):
                self.places.add(folder)
            if not ignored and within(real, self.places.top) and folder in (*active, *on_path):
                self.places.set_aside(real)
        if folder := self.env.get("UV_PROJECT_ENVIRONMENT", ""):
            self.places.add(os.path.join(self.named.root, folder))

    def _leads_back(self, site: str) -> bool:
        text = python.pointers(site)
        self.places.find_aliases(mentions.full_paths(text))
        relative = [os.path.join(site, line) for line in text.splitlines() if line.startswith("../")]
        return self.places.names_workspace(text) or any(map(self.places.is_workspace, relative))

    def _ask_tools(self) -> None:
        """These find an environment by the project's path, so in a copy they would make an empty one."""
        for tool, question in _KEYED_BY_PATH.items():
            program = shutil.which(tool, path=self.env.get("PATH", ""))
            if not program or tool not in self.named.words:
                continue
            folder = python.output_of([program, *question], self.named.root, self.env, timeout=120).strip()
            self.env |= dict.fromkeys(("POETRY_VIRTUALENVS_PATH", "WORKON_HOME"), f"{self.places.mirror}/environments")
            if is_environment(folder) and not self.places.is_workspace(folder):
                self.env["VIRTUAL_ENV"] = folder

    def ask_pythons(self) -> None:
        """Learn where each Python that the commands may run imports from."""
        on_path = [shutil.which(name, path=self.env.get("PATH", "")) for name in ("python", "python3")]
        shebangs = [re.match(r"#!(\S+)", text) for text in self.named.scripts.values()]
        named = {*self.named.paths, *self.named.programs, *filter(None, on_path), *(m[1] for m in shebangs if m)}
        programs = [path for path in sorted(named) if re.search(r"/python[\d.]*$", path)]
        for program in {path.removesuffix("3"): path for path in programs}.values():
            prefix = self._prefixes[program] = os.path.dirname(os.path.dirname(program))
            if not python.is_sealed(prefix):
                self._take_sites(program)

    def _take_sites(self, program: str) -> None:
        """A system's Python cannot be copied, but it can be given another user site."""
        found = python.ask(program, self.named.root, {k: v for k, v in self.env.items() if k != "PYTHONPATH"})
        if found is None:
            return
        self._prefixes[program] = found.prefix
        self.places.find_aliases(found.imports_from)
        own = python.sites(os.path.realpath(found.prefix)) if is_environment(found.prefix) else []
        sites = [site for site in found.imports_from if site.endswith("-packages")]
        leading_back = [site for site in sites if os.path.realpath(site) not in own and self._leads_back(site)]
        if leading_back and not found.user_site:
            raise CopyError(
                f"the project is installed in {leading_back[0]}, which a copy cannot replace while Python's user "
                "site is off. Install it in a virtual environment"
            )
        user_base = self.places.mirror + found.user_base
        if found.user_site and not own and self._pip_installs_with(program):
            self.env |= {"PIP_USER": "1", "PATH": f"{user_base}/bin:{self.env['PATH']}"}
        elif not leading_back:
            return
        self.places.add(found.user_site)
        self.env["PYTHONUSERBASE"] = user_base
        self._system_sites |= dict.fromkeys(leading_back, found.user_site)

    def _pip_installs_with(self, program: str) -> bool:
        words = self.named.words
        is_used = os.path.dirname(program) in map(os.path.dirname, self._installers)
        return is_used and "install" in words and bool(words & {"pip", "pip3"}) and not words & _MAKING_ENVIRONMENTS

    @property
    def turned(self) -> list[str]:
        """The Pythons that had to be turned towards the copy."""
        return [program for program, prefix in self._prefixes.items() if self._system_sites or prefix in self.places]

    def mend(self, plan: Plan) -> None:
        """Once the files are there: do what rewriting the workspace's path cannot."""
        paths = plan.paths
        for environment in plan.environments:
            if re.search(r"/\.[tn]ox/", environment):  # they install the project anew for each run
                continue
            for site in python.sites(environment):
                if os.path.isdir(paths.target(site)) and within(os.path.realpath(paths.target(site)), paths.mirror):
                    python.follow_sources(site, paths.target(site), plan.top, plan.sources, paths)
        for site, user_site in self._system_sites.items():
            python.follow_sources(site, paths.target(user_site), plan.top, plan.sources, paths)
        for user_site in set(self._system_sites.values()):
            python.install_hook(paths.target(user_site), paths)
