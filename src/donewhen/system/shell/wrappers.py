"""Sees through programs that only start another program, such as `env`, `timeout` and `uv run`."""

import os
import re
from dataclasses import dataclass

from donewhen.system.shell.programs import names


@dataclass(frozen=True)
class _Wrapper:
    values: str = ""
    """Its options that take a value."""
    subcommands: str = ""
    """The words of which one must come first, if it does other things too."""
    operands: int = 0
    """How many operands of its own stand before the program."""
    folders: str = ""
    """Its options whose value is the folder to run in."""
    scripts: str = ""
    """Its options whose value is a whole command."""
    runs_modules: bool = False
    """It takes `-m MODULE`, as Python does."""


_UV = """--extra --no-extra --group --no-group --only-group -w --with --with-editable --with-requirements --from
    --package -p --python --project --env-file --index --default-index -i --index-url --extra-index-url -f --find-links
    --index-strategy --keyring-provider --resolution --prerelease --fork-strategy --exclude-newer --link-mode -P
    --upgrade-package --reinstall-package --refresh-package --no-binary-package --no-build-package -C --config-setting
    --cache-dir --config-file --color --python-platform --python-preference -c --constraints --overrides"""
_COVERAGE = "--source --include --omit --rcfile --data-file --context --concurrency --debug"
_C8 = """-r --reporter -o --reports-dir --report-dir -x --exclude -n --include -e --extension -c --config --src -i
    --require --temp-directory --lines --functions --branches --statements"""
_CONDA = _Wrapper("-n --name -p --prefix", "run", folders="--cwd")
_NPX = _Wrapper("-p --package --cache --registry -w --workspace", scripts="-c --call")

WRAPPERS = {
    **dict.fromkeys(("builtin", "command", "nohup", "setsid", "chronic", "unbuffer", "cross-env"), _Wrapper()),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    **dict.fromkeys(("npx", "pnpx", "bunx"), _NPX),
    **dict.fromkeys(("c8", "nyc"), _Wrapper(_C8)),
    **dict.fromkeys(("timeout", "gtimeout"), _Wrapper("-k --kill-after -s --signal", operands=1)),
    "env": _Wrapper("-u --unset", folders="-C --chdir", scripts="-S --split-string"),
    "exec": _Wrapper("-a"),
    "time": _Wrapper("-f --format -o --output"),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c --class -n --classdata"),
    "stdbuf": _Wrapper("-i -o -e"),
    "taskset": _Wrapper(operands=1),
    "flock": _Wrapper("-w --timeout -E", operands=1, scripts="-c --command"),
    "sudo": _Wrapper("-u --user -g --group", folders="-D --chdir"),
    "xargs": _Wrapper("-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s"),
    "xvfb-run": _Wrapper("-n --server-num -s --server-args -e --error-file -f --auth-file"),
    "corepack": _Wrapper(),
    "bundle": _Wrapper(subcommands="exec"),
    "uv": _Wrapper(_UV, "run", folders="--directory", runs_modules=True),
    "uvx": _Wrapper(_UV, folders="--directory"),
    "poetry": _Wrapper("-P --project", "run", folders="-C --directory"),
    "pdm": _Wrapper("-p --project --venv", "run"),
    "pipenv": _Wrapper(subcommands="run"),
    "pipx": _Wrapper("--spec --python", "run"),
    "coverage": _Wrapper(_COVERAGE, "run", runs_modules=True),
}


def unwrap(words: tuple[str, ...]) -> tuple[tuple[str, ...], str] | None:
    """Return the command that a wrapper starts, and the folder that it starts it in. Return None for any other call."""
    program, *rest = words
    wrapper = WRAPPERS.get(os.path.basename(program))
    if wrapper is None or (program == "command" and rest[:1] in (["-v"], ["-V"])):
        return None
    folder = ""
    operands = wrapper.operands
    subcommands = names(wrapper.subcommands)
    while rest:
        word = rest.pop(0)
        option, has_value, value = word.partition("=")
        if option in names(f"{wrapper.values} {wrapper.folders} {wrapper.scripts}"):
            if rest and not has_value:
                value = rest.pop(0)
            if option in names(wrapper.scripts):
                return ("sh", "-c", " ".join([value, *rest])), folder
            if option in names(wrapper.folders):
                folder = value
        elif word in ("-m", "--module") and wrapper.runs_modules:
            return ("python", "-m", *rest), folder
        elif word.startswith("-") or re.match(r"\w+=", word) or (subcommands and word == "tool"):
            continue
        elif subcommands:
            if word not in subcommands:
                return None
            subcommands = frozenset()
        elif operands:
            operands -= 1
        else:
            return (word, *rest), folder
    return None
