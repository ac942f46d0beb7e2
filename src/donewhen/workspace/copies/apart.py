"""Looks at a finished copy for ways back into the workspace."""

import glob
from collections.abc import Iterable, Mapping

from donewhen.workspace.copies import CopyError, mentions
from donewhen.workspace.copies.contents import Contents, is_environment
from donewhen.workspace.copies.tools import cargo


def confirm(contents: Contents, env: Mapping[str, str], commands: Iterable[str]) -> None:
    """Raise CopyError if a shared path, a link, a variable or a command would lead from the copy to the workspace."""
    leads_back = contents.leads_back
    for path in contents.shared:
        packages = [link for depth in ("*", "@*/*") for link in glob.glob(f"{glob.escape(path)}/{depth}")]
        links_back = path.endswith("/node_modules") and any(map(leads_back, packages))
        if links_back or is_environment(path) or cargo.is_build(path):
            raise CopyError(f"`share` names {path}, through which a copy would use the workspace. Take it out")
    for link in filter(leads_back, contents.links):
        path = link.removeprefix(contents.paths.mirror)
        raise CopyError(f"in a copy, the link {path} would lead back into the workspace. Make it a relative link")
    for name, value in env.items():
        if any(part.startswith("/") and leads_back(part) for part in value.split(":")):
            raise CopyError(f"in a copy, ${name} would still name the workspace. Unset it, or give it a plain path")
    for command in commands:
        for word in mentions.words(contents.paths.translate(command)):
            if word.startswith("/") and leads_back(word):
                raise CopyError(f"in a copy, `{command}` would still name {word}. Write that as a relative path")
