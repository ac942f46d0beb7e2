"""What a copy of a Node project needs."""

import os
from pathlib import Path

from donewhen.workspace.copies.needs import Needs, Project

# pnpm links each installed file to its store, and so to the same file in the workspace's `node_modules`.
# Version 11 makes such links even under `clone-or-copy`.
_UNLINKED = {"package_import_method": "copy", "enable_global_virtual_store": "false"}
_PREFIXES = ("npm_config_", "pnpm_config_")  # pnpm reads the first up to version 10, and the second since 11


def needs(project: Project) -> Needs:
    """Return the packages that Node finds above the project, and settings under which installers make no links."""
    above = [str(folder / "node_modules") for folder in Path(project.top).parents]
    neighbours = set(filter(os.path.isdir, above)) if project.with_ignored else set()
    variables: dict[str, str] = {}
    if _may_use_pnpm(project):
        variables |= {prefix + name: value for prefix in _PREFIXES for name, value in _UNLINKED.items()}
    if project.sources_named(".yarnrc.yml"):
        variables["YARN_NM_MODE"] = "classic"
    return Needs(neighbours=neighbours, variables=variables)


def _may_use_pnpm(project: Project) -> bool:
    """Tell whether the project may use pnpm. npm warns of settings that it does not know, so only these get them."""
    is_named = any(word.startswith("pnpm") for word in project.named.words)
    folders = [manifest.parent for manifest in project.sources_named("package.json")]
    marks = (folder / mark for folder in folders for mark in ("pnpm-lock.yaml", "node_modules/.pnpm"))
    return is_named or any(map(os.path.exists, marks))
