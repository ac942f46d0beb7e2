"""Gives a copy the ignored documents that the objective names, such as the specification beside a task list."""

from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.evidence import Evidence
from donewhen.workspace.copies.copy import Copy

_SUFFIXES = (".md", ".markdown", ".txt", ".rst", ".json", ".yaml", ".yml")


def bring_documents(copy: Copy, evidence: Evidence, *, with_the_work: bool) -> None:
    """Write each document as it was approved. One that an action has made is brought only `with_the_work`."""
    workspace = evidence.workspace
    objective = evidence.goal.objective
    ignored = IgnoredFiles(workspace)
    for path in workspace.walk(entry for entry in evidence.tree.ignored if entry in objective):
        if path.endswith(_SUFFIXES) and path in objective:
            is_the_agents = path in evidence.ignored_changes
            approved = ignored.kept_copy(path) if is_the_agents else None
            source = approved or workspace.root / path
            if source.is_file() and (approved or with_the_work or not is_the_agents):
                copy.write(path, source.read_bytes())
