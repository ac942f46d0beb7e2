"""Works out what a copy holds from outside the project, and the variables that send tools there."""

import os
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.system.place import Place
from donewhen.workspace.copies import BIG, mentions
from donewhen.workspace.copies.contents import Contents, is_larger, is_system
from donewhen.workspace.copies.needs import Needs, Project, aliases
from donewhen.workspace.copies.paths import PathMap, within
from donewhen.workspace.copies.tools import cargo, node, python

TOOLS = (cargo.needs, node.needs, python.needs)
# Tools look for these in every folder above the project.
_INHERITED = (
    *(".cargo/config.toml", ".cargo/config", "rust-toolchain", "rust-toolchain.toml", ".tool-versions"),
    *(".python-version", ".nvmrc", ".node-version", ".editorconfig", "go.work", "ruff.toml", ".ruff.toml"),
    *("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "conftest.py"),
)


@dataclass(frozen=True)
class Layout:
    """Where the copy has each thing."""

    project: Project
    needs: Needs
    paths: PathMap
    links: dict[str, str]
    """The links that lead to something of which the copy has its own version, each with where it leads."""
    scripts: Set[str] = frozenset()
    """Scripts and folders of tests outside the project that are copied because they name it."""


def read_project(
    top: str, place: Place, mirror: str, sources: Collection[str], commands: Iterable[str], *, with_ignored: bool
) -> Project:
    """Follow the commands and the manifests, to learn which paths they name."""
    env = {name: value for name, value in place.env.items() if name != "PYTHONPYCACHEPREFIX"}
    named = mentions.Mentions(str(place.root), env)
    named.follow_commands(commands)
    manifests = [path for path in sources if os.path.basename(path) in mentions.MANIFESTS]
    for path in (*manifests, *_inherited_settings(top)):
        named.follow_manifest(path)
    in_variables = mentions.full_paths("\n".join(env.values()).replace(":", "\n"))
    in_root = {entry.path for entry in os.scandir(place.root) if os.path.isdir(entry)}
    paths = {*named.paths, *named.relative, *named.programs, *in_variables, *in_root}
    return Project(top, Place(place.root, env, place.sandbox), mirror, sources, with_ignored, named, paths)


def lay_out(project: Project) -> Layout:
    """Ask each tool what it needs, and give all of that a place in the mirror."""
    needs = Needs(neighbours=project.named.relative, spelled=project.paths)
    for tool in TOOLS:
        needs |= tool(project)
    layout = _placed(project, needs)
    if scripts := _outside_scripts(project, layout.paths):
        return replace(_placed(project, needs | Needs(copied=scripts)), scripts=scripts)
    return layout


def _placed(project: Project, needs: Needs) -> Layout:
    mirror = project.mirror
    own = needs.copied | needs.emptied
    targets = {path: mirror + path for path in (project.top, *_outside(project, own))}
    targets |= {path: f"{mirror}/active{path}" for path in needs.set_aside}
    links = aliases(own | needs.spelled, targets)
    targets |= {link: mirror + link for link in links}
    return Layout(project, needs, PathMap(mirror, targets, project.env), links)


def _outside(project: Project, paths: Iterable[str]) -> list[str]:
    """Return where the paths really lie, less those that are in the project or that hold the project or the mirror."""
    real = sorted(set(map(os.path.realpath, paths)))
    apart = [path for path in real if not within(path, project.top) and not within(project.top, path)]
    return [path for path in apart if not within(project.mirror, path)]


def _inherited_settings(top: str) -> list[str]:
    found = (str(folder / name) for folder in Path(top).parents for name in _INHERITED)
    return list(filter(os.path.isfile, found))


def _outside_scripts(project: Project, paths: PathMap) -> set[str]:
    """Return the scripts and the folders of tests that lie outside the project and name it."""
    found = set()
    named = project.named
    for path in {*named.scripts, *named.paths}:
        if paths.place_of(path) or is_system(path) or within(project.top, path):
            continue
        scripts = [path] if path in named.scripts else mentions.scripts_in(path)
        names_it = any(paths.translate(text) != text for text in map(mentions.read, scripts))
        if names_it and not is_larger(path, BIG):
            found.add(path)
    return found


def add_surroundings(layout: Layout, contents: Contents) -> None:
    """Add all that lies outside the project to the contents of the copy."""
    project = layout.project
    needs = layout.needs
    paths = layout.paths
    for path in sorted({*_outside(project, needs.copied), *needs.set_aside, *_inherited_settings(project.top)}):
        contents.add(path)
    for path in _outside(project, needs.emptied):  # so that no link to a big neighbour takes its place
        contents.add_folder(os.path.dirname(paths.target(path)))
    for path in sorted(needs.neighbours):
        _add_neighbour(path, project, contents)
    for link, real in layout.links.items():
        contents.add_link(project.mirror + link, paths.target(real))
    for script in filter(os.path.isfile, layout.scripts):  # it may look for files beside itself
        for beside in Path(script).parent.iterdir():
            contents.add_link(project.mirror + str(beside), paths.translate(os.path.realpath(beside)))


def _add_neighbour(path: str, project: Project, contents: Contents) -> None:
    """Add all of `held-out` for a path that is named as `../held-out/x`, or less if that is big."""
    steps = [str(step) for step in (Path(path), *Path(path).parents) if not within(project.top, str(step))]
    if not steps or contents.paths.place_of(path) or not os.path.exists(steps[-1]):
        return
    for neighbour in reversed(steps):
        if not within(project.mirror, neighbour) and not is_system(neighbour) and not is_larger(neighbour, BIG):
            contents.add(neighbour)
            return
    contents.add_link(project.mirror + path, path)


def variables(layout: Layout) -> dict[str, str]:
    """Return the environment for commands in the copy."""
    paths = layout.paths
    env = {**layout.project.env, **layout.needs.variables}
    with_scripts = {os.path.dirname(script) for script in layout.scripts}
    search = []
    for folder in env.get("PATH", os.defpath).split(":"):
        is_set_aside = paths.target(folder) != paths.mirror + folder.rstrip("/")  # a `setup` may make it anew
        if folder in with_scripts or is_set_aside:
            search.append(paths.mirror + folder)
        search.append(paths.translate(folder))
    translated = {name: paths.translate(value) for name, value in env.items()}
    return translated | {"PATH": ":".join(search), "PWD": paths.target(str(layout.project.root))}
