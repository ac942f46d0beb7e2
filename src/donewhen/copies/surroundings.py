"""What a copy needs from outside the repository, and the variables that send tools there."""

import os
import tomllib
from collections.abc import Collection
from pathlib import Path

from donewhen.copies import BIG, CopyError, mentions
from donewhen.copies.environments import Environments
from donewhen.copies.paths import within
from donewhen.copies.places import Places
from donewhen.copies.plan import Plan, is_larger, is_system
from donewhen.workspace.git import LOCATION

_CARGO_FOLDERS = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
# Tools look for these in every folder above the project.
_INHERITED = (
    *(".cargo/config.toml", ".cargo/config", "rust-toolchain", "rust-toolchain.toml", ".tool-versions"),
    *(".python-version", ".nvmrc", ".node-version", ".editorconfig", "go.work", "ruff.toml", ".ruff.toml"),
)


class Surroundings:
    def __init__(self, places: Places, named: mentions.Mentions, sources: Collection[str], *, ignored: bool) -> None:
        root, env = named.root, named.env
        self.places, self.root, self.ignored = places, root, ignored
        self._env = {name: value for name, value in env.items() if name not in (*LOCATION, "PYTHONPYCACHEPREFIX")}
        self._scripts: set[str] = set()
        self._named = named
        for path in sources:
            if os.path.basename(path) in mentions.MANIFESTS:
                named.follow_manifest(path)
        self._inherit()
        self._find_cargo_folders()

        in_variables = mentions.full_paths("\n".join(env.values()).replace(":", "\n"))
        in_root = {entry.path for entry in os.scandir(root) if os.path.isdir(entry)}
        everything = {*named.paths, *named.relative, *named.programs, *in_variables, *in_root}
        self.environments = Environments(places, named, self._env)
        if any(path.endswith(".py") for path in sources):
            self.environments.ask_pythons()
        self.environments.find(everything, ignored=ignored)
        places.find_aliases(everything)
        self._find_scripts()
        self.paths = places.paths(env)

    def _inherit(self) -> None:
        for folder in Path(self.places.top).parents:
            for path in (str(folder / name) for name in _INHERITED if os.path.isfile(folder / name)):
                self.places.copied.add(path)
                self._named.follow_manifest(path)
            if self.ignored and os.path.isdir(folder / "node_modules"):
                self._named.relative.add(str(folder / "node_modules"))

    def _find_cargo_folders(self) -> None:
        home = self._env.get("CARGO_HOME") or f"{self._env.get('HOME')}/.cargo"
        folders = [*(folder / ".cargo" for folder in (Path(self.root), *Path(self.root).parents)), Path(home)]
        for file in (folder / name for folder in folders for name in ("config", "config.toml")):
            try:
                settings = tomllib.loads(mentions.read(str(file)).removeprefix("\ufeff")).get("build", {})
            except tomllib.TOMLDecodeError as error:
                raise CopyError(f"{file} is not TOML, so where Cargo builds is not known: {error}") from None
            for key, variable in _CARGO_FOLDERS.items():
                if key in settings and "{" not in settings[key]:
                    self._env.setdefault(variable, os.path.normpath(file.parents[1] / settings[key]))
        named = [self._env.get(name) for name in ("CARGO_TARGET_DIR", *_CARGO_FOLDERS.values())]
        built = [path for path in self._named.paths if os.path.exists(f"{path}/.rustc_info.json")]
        for folder in (os.path.normpath(os.path.join(self.root, path)) for path in (*named, *built) if path):
            # One that many projects share may be huge; then the copy builds from nothing.
            self.places.add(folder, copied=self.ignored and not is_larger(folder, BIG))

    def _find_scripts(self) -> None:
        """Scripts and held-out tests that lie outside the workspace may name it."""
        paths = self.places.paths(self._env)
        for path in sorted({*self._named.scripts, *self._named.paths}):
            if paths.place_of(path) or is_system(path) or within(self.places.top, path):
                continue
            scripts = [path] if path in self._named.scripts else mentions.scripts_in(path)
            names_it = any(paths.translate(text) != text for text in map(mentions.read, scripts))
            if names_it and not is_larger(path, BIG):
                self.places.add(path)
                self._scripts.add(path)

    def add_to(self, plan: Plan) -> None:
        mirror = self.places.mirror
        for path in sorted(self.places.copied):
            plan.add(path)
        for path in sorted(self._named.relative):
            self._add_neighbour(path, plan)
        for alias, real in self.places.aliases.items():
            plan.add_link(mirror + alias, self.paths.target(real))
        for script in filter(os.path.isfile, self._scripts):  # it may look for files beside itself
            for beside in Path(script).parent.iterdir():
                plan.add_link(mirror + str(beside), self.paths.translate(os.path.realpath(beside)))

    def _add_neighbour(self, path: str, plan: Plan) -> None:
        """What is named as `../held-out/x` brings all of `held-out` along, unless that is big."""
        mirror = self.places.mirror
        steps = [str(step) for step in (Path(path), *Path(path).parents) if not within(self.places.top, str(step))]
        if not steps or path in self.places or not os.path.exists(steps[-1]):
            return
        for neighbour in reversed(steps):
            if not within(mirror, neighbour) and not is_system(neighbour) and not is_larger(neighbour, BIG):
                plan.add(neighbour)
                return
        plan.add_link(mirror + path, path)

    def variables(self) -> dict[str, str]:
        """The environment for commands in the copy."""
        paths = self.paths
        env = {name: paths.translate(value) for name, value in self._env.items()}
        with_scripts = {os.path.dirname(script) for script in self._scripts}
        folders = []
        for folder in self._env.get("PATH", os.defpath).split(":"):
            is_set_aside = paths.target(folder) != paths.mirror + folder.rstrip("/")  # a `setup` may make it anew
            if folder in with_scripts or is_set_aside:
                folders.append(paths.mirror + folder)
            folders.append(paths.translate(folder))
        env |= {"PATH": ":".join(folders), "PWD": paths.target(self.root)}
        # Installers link files to their caches, and so to the workspace's environment.
        env["UV_LINK_MODE"] = "copy"
        if os.path.exists(f"{self.places.top}/pnpm-lock.yaml"):
            env["npm_config_package_import_method"] = "clone-or-copy"
        return env
