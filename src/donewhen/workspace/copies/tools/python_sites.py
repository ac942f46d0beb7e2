"""Reads what in a site-packages leads to the workspace, and makes the copy's lead to the copy."""

import csv
import glob
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from donewhen.system import files, process
from donewhen.system.place import Place
from donewhen.workspace.copies import CopyError, mentions
from donewhen.workspace.copies.contents import Contents
from donewhen.workspace.copies.paths import PathMap, within

_POINTERS = ("*.pth", "*.egg-link", "__editable__*.py", "_*editable*.py", "*.dist-info/direct_url.json")
_TIMEOUT = 120
_PTH = "_donewhen_copy.pth"
# Only modules that are loaded already: the project may have a json.py.
_PROBE = """
import site, sys
found = list(sys.path)
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        found += getattr(module, "MAPPING", {}).values()
for finder in sys.meta_path:
    found += getattr(finder, "_redirections", {}).values()
user = site.getusersitepackages() if site.ENABLE_USER_SITE else ""
sys.stdout.write("\\0".join(["", "donewhen", sys.prefix, site.getuserbase(), user] + found))
"""
# The system's site-packages cannot be copied, so this mends what they have set up, as each Python starts.
_HOOK = """
import sys

def _moved(path):
    for place, target in {places!r}:
        if path == place or path.startswith(place + "/"):
            return target + path[len(place):]
    return path

sys.path[:] = map(_moved, sys.path)
_tables = [getattr(finder, "_redirections", {{}}) for finder in sys.meta_path]
for _name, _module in list(sys.modules.items()):
    if _name.startswith("__editable__"):
        _tables.append(getattr(_module, "MAPPING", {{}}))
        for _folders in getattr(_module, "NAMESPACES", {{}}).values():
            _folders[:] = map(_moved, _folders)
for _table in _tables:
    _table.update({{name: _moved(path) for name, path in _table.items()}})
"""


@dataclass(frozen=True)
class Interpreter:
    prefix: str
    user_base: str
    user_site: str
    """It is empty where the user site is switched off, as in most virtual environments."""
    imports_from: list[str]


def output_of(argv: list[str], place: Place) -> str:
    """Return what a program prints. It may load the agent's code, so it runs in the sandbox."""
    output = bytearray()
    if process.run(argv, place, timeout=_TIMEOUT, stdout=output.extend, stderr=lambda _: None).stopped:
        raise CopyError(f"{argv[0]} did not answer within two minutes, so which environment it uses is not known")
    return os.fsdecode(bytes(output))


def ask(program: str, place: Place) -> Interpreter | None:
    """Return where a Python imports from. Return None if it does not start, since it then imports nothing."""
    answer = output_of([program, "-B", "-c", _PROBE], place).partition("\0donewhen\0")[2]
    if not answer:
        return None
    prefix, user_base, user_site, *folders = answer.split("\0")
    return Interpreter(prefix, user_base, user_site, [folder for folder in folders if os.path.isabs(folder)])


def is_sealed(environment: str) -> bool:
    """Return whether a folder is a virtual environment that sees no site-packages but its own."""
    settings = mentions.read(f"{environment}/pyvenv.cfg")
    return bool(settings) and not re.search(r"include-system-site-packages\s*=\s*true", settings)


def sites(environment: str) -> list[str]:
    found = glob.glob(f"{glob.escape(environment)}/lib*/py*/site-packages")
    return sorted({os.path.realpath(site) for site in found if within(os.path.realpath(site), environment)})


def pointers(site: str) -> str:
    """Return the text of the files by which installers tie a site-packages to a project's folder."""
    found = [file for pattern in _POINTERS for file in Path(site).glob(pattern) if os.access(file, os.R_OK)]
    return "\n".join(os.fsdecode(file.read_bytes()) for file in found if file.is_file())


def install_hook(user_site: str, paths: PathMap) -> None:
    """Make each Python that starts with this user site import from the copy in place of the workspace."""
    hook = Path(user_site, "usercustomize.py")
    users_own = hook.read_bytes() if hook.exists() else b""
    places = sorted(paths.places.items(), key=lambda pair: -len(pair[0]))
    _replace(hook, users_own + _HOOK.format(places=places).encode())


def follow_sources(site: str, own_site: str, contents: Contents) -> None:
    """Turn each plain install of the project, which holds its code as it once was, into an editable one.

    `own_site` is the copy's version of `site`, or else a folder that Python searches before it.
    """
    top = contents.top
    sources = contents.sources
    paths = contents.paths
    for origin in Path(site).glob("*.dist-info/direct_url.json"):
        about = json.loads(origin.read_bytes())
        project = os.path.realpath(unquote(urlparse(about["url"]).path))
        is_editable = about.get("dir_info", {}).get("editable")
        if is_editable or not about["url"].startswith("file:") or not within(project, top):
            continue
        with open(origin.with_name("RECORD"), newline="", encoding="utf-8") as record:
            installed = [row[0] for row in csv.reader(record) if row and not row[0].startswith("..")]
        is_wheel = "archive_info" in about
        homes = _homes(installed, top if is_wheel else project, sources)
        if not homes and not is_wheel and any(path.endswith(".py") for path in installed):
            raise CopyError(
                f"{origin.parent.stem} is installed in {site} from code that a copy cannot find in {project}. "
                "Install it in editable mode, or give the goal a `setup`"
            )
        if homes:
            _make_editable(origin.parent, installed, {n: paths.target(h) for n, h in homes.items()}, Path(own_site))


def _homes(installed: Iterable[str], project: str, sources: Collection[str]) -> dict[str, str]:
    """Return, for each installed package or module, the project's folder that holds its source."""
    modules = [path for path in sources if path.endswith(".py") and within(path, project)]
    homes: dict[str, str] = {}
    for path in installed:
        name = path.partition("/")[0]
        if path.endswith(".py") and name not in homes:
            found = [module.removesuffix(f"/{path}") for module in modules if module.endswith(f"/{path}")]
            if found:
                homes[name] = min(found, key=len)
    return homes


def _make_editable(info: Path, installed: list[str], homes: dict[str, str], own_site: Path) -> None:
    for path in installed:
        home = homes.get(path.partition("/")[0])
        is_built = path.endswith((".so", ".dylib", "/_version.py"))
        if home and is_built and not os.path.lexists(f"{home}/{path}") and Path(home, path).parent.is_dir():
            shutil.copy2(info.parent / path, f"{home}/{path}")
    for name in homes:
        files.purge(own_site / name)
    pth = f"{info.stem}{_PTH}"
    _replace(own_site / pth, os.fsencode("".join(f"{home}\n" for home in sorted(set(homes.values())))))
    if (record := own_site / info.name / "RECORD").exists():  # so that installing it again removes the .pth
        _replace(record, record.read_bytes() + f"{pth},,\n".encode())


def _replace(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(content)
