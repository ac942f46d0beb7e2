"""Listens to the runners that a command starts, however deep in its scripts, and reads what they recorded."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from donewhen.goal.runners import junit
from donewhen.goal.runners.base import Launch, Runner
from donewhen.goal.runners.hooks import record
from donewhen.goal.runners.hooks import selection as selection_hook
from donewhen.goal.runners.pytest import FALLBACK
from donewhen.goal.runners.registry import ALL
from donewhen.goal.runners.report import Case, Report
from donewhen.goal.runners.selection import Selection
from donewhen.system import files, output, text

_JVM_UNBUILT = r"COMPILATION ERROR|Compilation (?:failed|failure|error)"
_UNBUILT = "|".join([_JVM_UNBUILT, *(runner.unbuilt for runner in ALL if runner.unbuilt)])
_TOO_LITTLE_COVERAGE = (
    r"^(?:FAIL Required test coverage of|ERROR: Coverage failure: |ERROR: (?:Coverage for|Uncovered) .* threshold"
    r"|Jest: .*(?:threshold|Coverage data)|. Error: [\d.]+% \w+ coverage does not meet)"
)
_BY_NAME = {runner.name: runner for runner in ALL}


def listen(launch: Launch) -> None:
    """Put the hooks in the command and its environment. All that they write goes to its temporary folder."""
    folder = launch.folder
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(__file__).with_name("hooks"), folder / "donewhen_hooks", ignore=caches)
    (folder / "bin").mkdir()
    (folder / "runs").mkdir()
    for hook in dict.fromkeys(runner.hook for runner in ALL):  # runners share hooks
        hook(launch)
    launch.prepend("PATH", folder / "bin")
    launch.env[record.FOLDER] = launch.added[record.FOLDER] = str(folder / "runs")
    launch.env[record.ADDED] = json.dumps(launch.added)


def narrow(folder: Path, root: Path, selection: Selection) -> None:
    """Have the hooks in this folder leave out the tests that are not selected."""
    (folder / selection_hook.FILE).write_text(selection.for_hooks(root))


def was_narrowed(folder: Path) -> bool:
    return (folder / selection_hook.APPLIED).exists()


def heard(folder: Path, root: Path) -> list[Report | str]:
    """Return, for each run of a runner, its report or why it has none."""
    runs = [_read(path, root) for path in sorted((folder / "runs").iterdir())]
    if (folder / FALLBACK).is_file():
        runs.append(junit.read([folder / FALLBACK], root))
    return runs


def says_unbuilt(printed: str) -> bool:
    return bool(re.search(_UNBUILT, printed, re.MULTILINE))


def says_too_little_coverage(printed: str) -> bool:
    """Tell whether a coverage threshold was missed. Runners report that by the exit code of a failed test."""
    return bool(re.search(_TOO_LITTLE_COVERAGE, printed, re.MULTILINE))


def _read(path: Path, root: Path) -> Report | str:
    name = path.suffix[1:]
    if path.stat().st_size > files.LARGEST:
        return f"the report of {name} is over the limit of 100 MB"
    try:
        *lines, last = map(json.loads, path.read_bytes().splitlines())
        if last == {"end": True}:
            roots = f"{root.resolve()}/", f"{root}/"
            errors = [_within(line["error"], roots) for line in lines if "error" in line]
            cases = [_case(_BY_NAME[name], line, roots) for line in lines if "error" not in line]
            return Report(cases, list(dict.fromkeys(errors)), runner=name)
    except (ValueError, LookupError, TypeError):
        pass
    return f"{name} ended with no full report of its tests"


def _within(words: str, roots: tuple[str, str]) -> str:
    return output.shortened(words.strip(), 2000).replace(roots[0], "").replace(roots[1], "")


def _case(runner: Runner, line: dict[str, Any], roots: tuple[str, str]) -> Case:
    def said(field: str) -> str:
        return text.printable(_within(line.get(field) or "", roots))

    origin = said("stands_for") if "stands_for" in line else None
    names = said("classname"), said("name"), said("file")
    case = Case(*names, line["result"], said("message"), said("function"), origin, line.get("by_subtests", False))
    # A test is named after `file`. Where its text lies elsewhere, the hook gives that as `source`.
    return replace(case, classname=runner.classname(case), file=said("source") or case.file)
