"""What `init` and `plan` share: where the objective comes from, and where the goal file goes."""

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console

from donewhen.agents import PRESETS
from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.report.terminal import as_argument
from donewhen.state.sites import checkout
from donewhen.system import text
from donewhen.workspace.repository import Repository

LONGEST_OBJECTIVE = 100_000
_COMMON_NAMES = ("pi", "copilot")
"""Other programs have these names too."""
Objective = Annotated[str, Parameter(help="What is to be done: a sentence, or a file such as an issue's text.")]
Output = Annotated[Path | None, Parameter(help="The goal file to write; goal.yaml by default.", alias="-o")]
Examiner = Annotated[str | None, Parameter(help="The agent that tests the work without seeing it, or `none`.")]
Agents = Annotated[list[str] | None, Parameter(help="A preset or a command. By default, the installed presets.")]


def read_objective(given: str) -> str:
    words = given
    if os.path.isfile(given):
        try:
            with open(given, encoding="utf-8-sig") as file:
                words = file.read(LONGEST_OBJECTIVE + 1)
        except UnicodeDecodeError:
            raise UsageError(f"{given} is not UTF-8 text") from None
    elif re.fullmatch(r"[!-~]*(/[!-~]*|\.(md|txt|rst))", given):
        raise UsageError(f"{given} is not a file. Give a sentence, or the path of a file that holds the objective")
    if len(words) > LONGEST_OBJECTIVE:
        raise UsageError(f"the objective is over the limit of {LONGEST_OBJECTIVE:,} characters. Split it")
    words = text.printable(words).strip()
    if not words:
        raise UsageError("the objective is empty")
    return words


def is_replaceable(path: Path) -> bool:
    """Tell whether the file is that of a goal which has landed, and so has done its job."""
    with contextlib.suppress(UsageError):
        return checkout.landed(load(path)) is not None
    return False


def refuse_if_taken(path: Path) -> None:
    if os.path.lexists(path) and not is_replaceable(path):
        raise UsageError(f"{path} exists, and is never overwritten. Move it away, or name another file with --output")
    if any(folder.exists() and not folder.is_dir() for folder in path.parents):
        raise UsageError(f"{path.parent} is not a folder")


def make_way(path: Path) -> None:
    """Remove a landed goal's file, just before the next is written."""
    refuse_if_taken(path)
    path.unlink(missing_ok=True)


def workspace_for(path: Path, root: Path) -> Path | None:
    """Return what a goal file at `path` must give as its `workspace`. One inside the project can move with it."""
    folder = path.parent.resolve()
    if folder == root:
        return None
    return Path(os.path.relpath(root, folder)) if folder.is_relative_to(root) else root


def offer_a_branch(out: Console, goal: Path) -> None:
    if Repository.around(Path.cwd()):
        out.print(f"  or, to leave your folder alone: donewhen run{as_argument(goal)} --branch", soft_wrap=True)


def installed_agents() -> list[str]:
    return [name for name in PRESETS if shutil.which(name) and (name not in _COMMON_NAMES or _has_been_used(name))]


def _has_been_used(preset: str) -> bool:
    return any(map(os.path.exists, PRESETS[preset].model_validate({"use": preset}).own_paths(os.environ)))


def choose_examiner(given: str | None, ladder: list[str], *, has_tests: bool) -> str | None:
    """Take the one that was named. Else, for a ladder with a preset, take another installed preset, or that one."""
    if given == "none":
        return None
    if given is not None and not (given.strip() and has_tests):
        raise UsageError("--examiner needs an agent, and a project with tests that donewhen can read")
    presets = [name for name in ladder if name in PRESETS]
    if given or not (presets and has_tests):
        return given
    return next((name for name in installed_agents() if name != presets[0]), presets[0])
