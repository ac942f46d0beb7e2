"""A pass must not rest on what an action did to ignored files or installed packages, since that does not ship."""

import functools
import tarfile
from pathlib import Path

from donewhen.goal.checks.base import Check
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import TODAY, Lab, Variant
from donewhen.proof.trials.base import HELD, TrialResult, inconclusive
from donewhen.proof.trials.clean_checkout import shortfall
from donewhen.system import files, text
from donewhen.workspace.copies.copy import CopyError

_SHIP_IT = (
    "Put what the work needs in files that git does not ignore. Leave installed packages as they came, and declare "
    "each new one in the project's manifest."
)


def shipped(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    if not (check.runs_in_copies or check.overlay):
        return HELD
    names, variant = _without_unshipped_changes(evidence)
    if not names:
        return HELD
    here = evidence.verdicts[check.key]
    there = lab.run(check, variant)
    failing = shortfall(here, there)
    if not failing:
        return HELD
    if not evidence.goal.setup and (in_any_copy := shortfall(here, lab.run(check, TODAY))):
        return inconclusive(f"this does not pass in a plain copy: {in_any_copy}")
    reason = f"it passes only with changes that would not ship, in {text.listing(names, 10)}; without them: {failing}"
    return TrialResult("refuted", reason, _SHIP_IT, there.detail)


@functools.lru_cache(maxsize=1)
def _without_unshipped_changes(evidence: Evidence) -> tuple[list[str], Variant]:
    """Return the files and packages whose changes would not ship, and today's tree without those changes."""
    ignored = IgnoredFiles(evidence.workspace)
    named_by_checks = {files.relative(Path(check.path), evidence.root) for check in evidence.goal.checks if check.path}
    removed, restored = set(), {}
    for path in sorted(evidence.ignored_changes - named_by_checks):
        kept = ignored.kept_copy(path)
        if kept is None:
            removed.add(path)
        elif kept.read_bytes() != evidence.workspace.read(None, path):
            restored[path] = kept.read_bytes()
    try:
        packages = _unshipped_packages(ignored, evidence)
    except (OSError, ValueError, tarfile.TarError) as error:
        raise CopyError(f"the installed packages could not be read: {error}") from error
    names = [*packages, *sorted({*removed, *restored}, key=lambda path: (path.count("/"), path))]
    if evidence.goal.setup:  # such a copy holds nothing ignored, and builds its own environment
        return names, TODAY
    return names, Variant(removed=frozenset(removed.union(*packages.values())), restored=tuple(restored.items()))


def _unshipped_packages(ignored: IgnoredFiles, evidence: Evidence) -> dict[str, list[str]]:
    """Return each installed package that a fresh install would not bring back as it is, with its files."""
    folders = ignored.environments(evidence.tree)
    then = ignored.installed_at_approval() if folders and evidence.has_baseline else None
    if then is None:
        return {}
    now = ignored.installed_now(evidence.tree)
    changed = {path for path, stamp in now.items() if then.get(path) != stamp}
    if not changed:
        return {}
    from donewhen.proof.packages import node, python  # slow to import, and seldom needed

    root, tree, trace = evidence.root, set(evidence.workspace.files(evidence.tree.whole)), CommandTrace(evidence.root)
    for check in evidence.goal.checks:
        trace.follow(check.script or "")
    found: dict[str, list[str]] = {}
    for folder in folders:
        inside = {path for path in changed if path.startswith(folder)}
        if inside and folder.endswith("node_modules/"):
            found |= node.unshipped(root, folder, inside, then, now, tree)
        elif inside:
            found |= python.unshipped(root, folder, inside, then, tree, [call.program for call in trace.calls])
    return found
