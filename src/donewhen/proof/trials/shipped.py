"""A pass must not rest on what an action did to ignored files or installed packages, since that does not ship."""

from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.evidence import Evidence, once_per_audit
from donewhen.proof.lab import TODAY, Lab, Variant
from donewhen.proof.packages.installed import ChangedEnvironment
from donewhen.proof.packages.reinstall import paths_to_clear, reinstall_command
from donewhen.proof.trials.base import HELD, TrialResult, inconclusive, unless_accepted
from donewhen.proof.trials.clean_checkout import shortfall
from donewhen.system import files, process, text
from donewhen.workspace.copies.copy import CopyError

_SHIP_IT = (
    "Put what the work needs in files that git does not ignore. Leave installed packages as they came, and declare "
    "each new one in the project's manifest."
)
_MAKE_IT_INSTALL = (
    "Declare each new package in the project's manifest and lock file, so that they install. If it cannot be "
    "installed here, end with `BLOCKED:` and the reason."
)


@dataclass
class _Unshipped:
    """What actions have changed outside the tree."""

    paths: list[str]
    """The ignored files."""
    undone: Variant
    """Today's tree without the changes to those files."""
    environments: list[ChangedEnvironment]
    reinstalled: dict[str, Verdict] | str | None = None
    """Each check's verdict after a new install, or why there was none. All checks share that install."""

    @property
    def packages(self) -> dict[str, list[str]]:
        return {name: paths for each in self.environments for name, paths in each.packages.items()}

    def without(self, paths: list[str]) -> Variant:
        return replace(self.undone, removed=self.undone.removed.union(paths))


def shipped(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    if not _is_tried(check):
        return HELD
    unshipped = _unshipped(evidence)
    if not (unshipped.paths or unshipped.environments):
        return HELD
    here = evidence.verdicts[check.key]
    names = [*unshipped.packages, *unshipped.paths]
    if evidence.goal.setup:  # such a copy holds nothing ignored, and builds its own environment
        return _compared(here, lab.run(check, TODAY), names)
    there = lab.run(check, unshipped.without([path for paths in unshipped.packages.values() for path in paths]))
    if not shortfall(here, there):
        return HELD
    if in_any_copy := shortfall(here, lab.run(check, TODAY)):
        return inconclusive(f"this does not pass in a plain copy: {in_any_copy}")
    if not unshipped.environments:
        return _compared(here, there, names)
    if unshipped.reinstalled is None:
        unshipped.reinstalled = _reinstall(unshipped, evidence, lab)
    if isinstance(unshipped.reinstalled, dict):
        return _compared(here, unshipped.reinstalled[check.key], names)
    by_files = _compared(here, lab.run(check, unshipped.undone), unshipped.paths)
    return by_files if by_files is not HELD else _left_to_a_person(unshipped, unshipped.reinstalled, evidence)


def _is_tried(check: Check) -> bool:
    return bool(check.runs_in_copies or check.overlay)


def _compared(here: Verdict, there: Verdict, names: list[str]) -> TrialResult:
    failing = shortfall(here, there)
    if not failing:
        return HELD
    reason = f"it passes only with changes that would not ship, in {text.listing(names, 10)}; without them: {failing}"
    return TrialResult("refuted", reason, _SHIP_IT, there.detail)


def _left_to_a_person(unshipped: _Unshipped, fault: str, evidence: Evidence) -> TrialResult:
    notes = {each.folder: f"changed: {text.listing(list(each.packages))}" for each in unshipped.environments}
    changed = text.listing(list(unshipped.packages), 10)
    reason = f"it passes only with the changed packages {changed}, which could not be installed anew: {fault}"
    return unless_accepted(notes, reason, _MAKE_IT_INSTALL, evidence)


def _reinstall(unshipped: _Unshipped, evidence: Evidence, lab: Lab) -> dict[str, Verdict] | str:
    """Install the changed packages anew in a copy. Return the passing checks' verdicts there, or what went wrong."""
    trace = CommandTrace(evidence.root)
    for check in evidence.goal.checks:
        trace.follow(check.script or "")
    tools = [call.program for call in trace.calls]
    checks = [check for check in evidence.goal.checks if _is_tried(check) and evidence.verdicts[check.key].passed]
    cleared = [path for environment in unshipped.environments for path in paths_to_clear(environment)]
    with lab.open(unshipped.without(cleared)) as opened:
        try:
            command = reinstall_command(unshipped.environments, evidence.root, opened.copy.root, tools)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            return f"a manifest could not be read: {error!r}"
        if not command:
            return "no manifest declares them"
        lab.announce(f"installing in a copy: {command}")
        if fault := process.run_script(command, opened.copy.place):
            return fault
        verdicts = opened.judge_together([check for check in checks if not check.overlay])
        return verdicts | {check.key: opened.judge(check) for check in checks if check.overlay}


@once_per_audit
def _unshipped(evidence: Evidence) -> _Unshipped:
    ignored = IgnoredFiles(evidence.workspace)
    named_by_checks = {files.relative(Path(check.path), evidence.root) for check in evidence.goal.checks if check.path}
    removed = set()
    restored = {}
    for path in sorted(evidence.ignored_changes - named_by_checks):
        kept = ignored.kept_copy(path)
        if kept is None:
            removed.add(path)
        elif kept.read_bytes() != evidence.workspace.read(None, path):
            restored[path] = kept.read_bytes()
    try:
        environments = ignored.changed_environments(evidence.tree) if evidence.has_baseline else []
    except (OSError, ValueError) as error:
        raise CopyError(f"the installed packages could not be read: {error}") from error
    return _Unshipped(
        paths=sorted({*removed, *restored}, key=lambda path: (path.count("/"), path)),
        undone=Variant(removed=frozenset(removed), restored=tuple(restored.items())),
        environments=environments,
    )
