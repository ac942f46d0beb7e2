"""A workspace's ignore rules as they stood at one time, so that later changes to them hide nothing."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from pathspec import GitIgnoreSpec

from donewhen.workspace.workspace import Workspace

Rules = list[tuple[str, list[str]]]
"""The patterns of each folder (named from the repository's top), weakest first."""


def ignore_rules(workspace: Workspace, root: Path, paths: Iterable[str]) -> Rules:
    """Return the rules in force for a checkout of the workspace at `root`, which holds `paths`."""
    if workspace.plain:
        return []
    repo = workspace.repository
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    personal = workspace.git("config", "--path", "core.excludesFile", ok=(0, 1)) or config / "git/ignore"
    sources = [("", Path(personal)), ("", repo.common_dir / "info/exclude")]
    above = reversed(list(zip(Path(repo.prefix).parents, root.parents, strict=False)))
    sources += [(f"{named}/".removeprefix("./"), folder / ".gitignore") for named, folder in above]
    inside = sorted((path for path in paths if path.rpartition("/")[2] == ".gitignore"), key=len)
    sources += [(repo.prefix + path.removesuffix(".gitignore"), root / path) for path in inside]
    return [(at, file.read_text("utf-8-sig", "replace").splitlines()) for at, file in sources if file.is_file()]


def ignored_by(rules: Rules, prefix: str) -> Callable[[str], bool]:
    specs = [(folder, GitIgnoreSpec.from_lines(filter(is_pattern, lines))) for folder, lines in reversed(rules)]

    def ignored(entry: str) -> bool:
        path = prefix + entry
        results = (spec.check_file(path[len(at) :]).include for at, spec in specs if path.startswith(at))
        return next((result for result in results if result is not None), False)

    return ignored


def is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True
