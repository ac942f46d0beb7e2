"""Narrows `go test` to the packages that hold the selected tests, and to those tests within them."""

import os
import re
import subprocess
from pathlib import Path

from . import selection

_SWITCH = re.compile(
    r"--?(?:[anvx]|asan|benchmem|buildvcs|cover|fullpath|json|modcacherw|msan|race|short|trimpath|work)"
)
_TAKES_A_VALUE = re.compile(
    r"--?(?:bench|benchtime|count|covermode|coverpkg|cpu|exec|mod|modfile|o|outputdir|overlay|p|parallel|run|shuffle"
    r"|skip|tags|timeout|trace|vet|\w+flags|\w+profile)"
)
_FINDS_PACKAGES = ("tags", "mod", "modfile", "overlay")
_LONGEST_PATTERN = 100_000  # an argument may have 128 kB


def sources(folder: str) -> dict[str, str]:
    """Return the file of each function in a package's tests."""
    found = {}
    for path in sorted(Path(folder).glob("*_test.go")):
        functions = re.findall(r"(?m)^func (\w+)\(", path.read_text("utf-8", "replace"))
        found.update(dict.fromkeys(functions, str(path)))
    return found


def narrowed(go: list[str], args: list[str], flags: set[str]) -> list[str] | None:
    """Return the arguments that run only the selected tests, or None if these packages hold none of them."""
    selected = selection.read()
    if not selected:
        return args
    selection.applied()
    folders = {os.path.dirname(path) for path in selected.paths}
    names = sorted({name for folder in folders for name, file in sources(folder).items() if selected.holds(file, name)})
    if not names:
        return None
    pattern = f"^({'|'.join(names)})$"
    # The project's own `-run` would be displaced, and Go's regexes cannot ask for both.
    can_name = flags.isdisjoint({"run", "test.run"}) and len(pattern) < _LONGEST_PATTERN
    kept = _with_packages_in(folders, go, args)
    return [f"-run={pattern}", *kept] if can_name and kept is not None else kept


def _with_packages_in(folders: set[str], go: list[str], args: list[str]) -> list[str] | None:
    """Return the arguments with only the packages in these folders, or None if there is none. In doubt, all stay."""
    start, end = _packages_at(args)
    patterns = args[start:end]
    if not patterns or any(pattern.endswith(".go") for pattern in patterns):
        return args
    argv = [*go, "list", "-e", "-find", "-f", "{{.ImportPath}}\t{{.Dir}}", *_finding_flags(args), *patterns]
    listed = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    if listed.returncode:
        return args
    places = dict(line.partition("\t")[::2] for line in listed.stdout.splitlines())
    packages = [package for package, folder in places.items() if folder and os.path.realpath(folder) in folders]
    return [*args[:start], *packages, *args[end:]] if packages else None


def _packages_at(args: list[str]) -> tuple[int, int]:
    """Return where the packages start and end among the arguments. After an unknown flag, none can be told."""
    start = 0
    while start < len(args) and args[start].startswith("-"):
        name, has_value, _ = args[start].partition("=")
        if not (_SWITCH.fullmatch(name) or _TAKES_A_VALUE.fullmatch(name)):
            return 0, 0
        start += 1 if has_value or _SWITCH.fullmatch(name) else 2
    return start, next((n for n in range(start, len(args)) if args[n].startswith("-")), len(args))


def _finding_flags(args: list[str]) -> list[str]:
    """Return the flags that decide which packages a pattern matches."""
    found = []
    for n, arg in enumerate(args):
        if arg.startswith("-") and arg.lstrip("-").partition("=")[0] in _FINDS_PACKAGES:
            found += [arg] if "=" in arg else args[n : n + 2]
    return found
