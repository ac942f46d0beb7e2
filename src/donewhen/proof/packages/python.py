"""Judges changes in a virtual environment, by the record that pip and uv keep of each package's files."""

import base64
import hashlib
import importlib.metadata
import json
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from importlib.metadata import Distribution, PackagePath
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from donewhen.system import files

_MANIFESTS = files.names(
    [
        *("pyproject.toml", "Pipfile", "setup.py", "setup.cfg", "environment.y*ml"),
        *("*requirements*.txt", "*requirements*.in", "requirements/*.txt", "requirements/*.in"),
    ]
)
_LISTS_PACKAGES = re.compile(r"dependenc|^requires$|^(dev-)?packages$")
_OF_INSTALLERS = files.names(["_virtualenv.py", "_virtualenv.pth", "easy-install.pth", "*.egg-link", ".lock"])
_SEEDS = ("pip", "setuptools", "wheel", "uv")


def unshipped(
    root: Path, folder: str, changed: set[str], then: Mapping[str, str], tree: Collection[str], tools: Collection[str]
) -> dict[str, list[str]]:
    """Return each package in `folder` that was edited or is not declared, and each stray file, with its files.

    `then` holds the installed files at approval, and `changed` those that differ. `tools` are the programs that the
    goal's checks name, which need no other declaration.
    """
    sites = [str(site) for site in (root / folder).glob("lib/*/site-packages")]
    installed = list(importlib.metadata.distributions(path=sites))
    declared = _declared([*_asked_by_the_project(root, tree), *tools, *_SEEDS], installed)
    faulty, strays = {}, set(changed)
    for package in installed:
        owned = {os.path.relpath(str(file.locate()), root): file for file in package.files or ()}
        if changed.isdisjoint(owned):
            continue
        strays -= owned.keys()
        record = next((path for path in owned if path.endswith(".dist-info/RECORD")), "")
        is_intact = all(_matches(root / path, owned[path]) for path in changed & owned.keys())
        is_expected = record in then or _name(package) in declared or _is_the_project(package, root, tree)
        if not (is_intact and is_expected):
            faulty[os.path.dirname(record) or folder + _name(package)] = list(owned)
    is_new = f"{folder}pyvenv.cfg" in changed
    for path in strays:
        can_run = not is_new if path.startswith(f"{folder}bin/") else "/site-packages/" in path or path.endswith(".py")
        if can_run and ".dist-info/" not in path and not _OF_INSTALLERS.search(path):
            faulty[path] = [path]
    return faulty


def _name(package: Distribution) -> str:
    return canonicalize_name(str(package.name))


def _matches(file: Path, recorded: PackagePath) -> bool:
    if not recorded.hash:
        return file.name == "RECORD" or file.parent.name.endswith(".dist-info")
    digest = hashlib.new(recorded.hash.mode, file.read_bytes())
    return recorded.hash.value in (base64.urlsafe_b64encode(digest.digest()).decode().rstrip("="), digest.hexdigest())


def _is_the_project(package: Distribution, root: Path, tree: Collection[str]) -> bool:
    """Return whether a package was installed from the tree, and is editable or still has the tree's code."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    source = Path(unquote(origin.get("url", "").removeprefix("file://")))
    manifests = {files.relative(source / name, root) for name in ("pyproject.toml", "setup.py")}
    if "dir_info" not in origin or manifests.isdisjoint(tree):
        return False
    if origin["dir_info"].get("editable"):
        return True
    for file in package.files or ():
        sources = [path for path in tree if f"/{path}".endswith(f"/{file}")] if file.suffix == ".py" else []
        if sources and not any(_matches(root / path, file) for path in sources):
            return False
    return True


def _asked_by_the_project(root: Path, tree: Collection[str]) -> Iterator[str]:
    """Yield what may be a requirement in any of the project's manifests."""
    for path in filter(_MANIFESTS.search, tree):
        if not (root / path).is_file():
            continue
        content = (root / path).read_text("utf-8-sig", "replace")
        if path.endswith((".toml", "Pipfile")):
            try:
                yield from _listed(tomllib.loads(content), is_list=False)
            except tomllib.TOMLDecodeError:
                continue
        elif path.endswith(".py"):
            yield from re.findall(r"""["']([^"'\n]+)["']""", content)
        else:
            yield from re.findall(r"(?m)^[ \t]*(?:- |\w+ *= +)?(\w[^#\\\r\n]*)", content)


def _listed(value: object, *, is_list: bool) -> Iterator[str]:
    """Yield the strings and keys that lie below any key for dependencies."""
    if isinstance(value, str) and is_list:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _listed(item, is_list=is_list)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if is_list and not isinstance(inner, list):  # Poetry's form: the key is the package
                extras = inner.get("extras", []) if isinstance(inner, dict) else []
                yield f"{key}[{','.join(extras)}]"
            yield from _listed(inner, is_list=is_list or bool(_LISTS_PACKAGES.search(key)))


def _declared(asked: list[str], installed: list[Distribution]) -> set[str]:
    """Return the installed packages that are asked for in their version, with all that those need."""
    by_name = {_name(package): package for package in installed}
    found, seen = set[str](), set[str]()
    while asked:
        line = asked.pop().strip()
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        package = by_name.get(canonicalize_name(requirement.name))
        if line in seen or not package or not requirement.specifier.contains(package.version, prereleases=True):
            continue
        seen.add(line)
        found.add(_name(package))
        extras = set(map(canonicalize_name, requirement.extras))
        for needed in package.requires or ():
            only_for = set(map(canonicalize_name, re.findall(r"""extra *== *["']([^"']+)""", needed)))
            if not only_for or only_for & extras:
                asked.append(needed)
    return found
