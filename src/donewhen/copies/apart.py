"""Looks at a finished copy for ways back into the workspace."""

import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from donewhen.copies import CopyError, mentions, python
from donewhen.copies.paths import within
from donewhen.copies.plan import Plan, is_environment


def confirm(plan: Plan, root: Path, env: Mapping[str, str], commands: Iterable[str], pythons: Iterable[str]) -> None:
    def leads_back(path: str) -> bool:
        real = os.path.realpath(path)
        return within(real, plan.top) and not any(within(real, shared) for shared in plan.shared)

    for path in plan.shared:
        packages = [link for depth in ("*", "@*/*") for link in glob.glob(f"{glob.escape(path)}/{depth}")]
        links_back = path.endswith("/node_modules") and any(map(leads_back, packages))
        if links_back or is_environment(path) or os.path.exists(f"{path}/.rustc_info.json"):
            raise CopyError(f"`share` names {path}, through which a copy would use the workspace. Take it out")
    for link in filter(leads_back, plan.links):
        path = link.removeprefix(plan.paths.mirror)
        raise CopyError(f"in a copy, the link {path} would lead back into the workspace. Make it a relative link")
    for name, value in env.items():
        if any(part.startswith("/") and leads_back(part) for part in value.split(":")):
            raise CopyError(f"in a copy, ${name} would still name the workspace. Unset it, or give it a plain path")
    for command in commands:
        for word in mentions.words(plan.paths.translate(command)):
            if word.startswith("/") and leads_back(word):
                raise CopyError(f"in a copy, `{command}` would still name {word}. Write that as a relative path")
    for program in pythons:
        found = python.ask(plan.paths.translate(program), root, env)
        for folder in filter(leads_back, found.imports_from if found else ()):
            raise CopyError(
                f"in a copy, {program} would still import from {folder}. Install the project in a virtual environment"
            )
