"""A check must not pass because a silencer was added: a comment such as `noqa` that makes a tool look away."""

import re

from donewhen.goal.checks.base import Check
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.changes.reverting import COVERAGE
from donewhen.proof.evidence import Evidence, once_per_audit
from donewhen.proof.lab import BASELINE, TODAY, Lab, Variant
from donewhen.proof.syntax.silencing import Silencer, added_silencers, without_silencers
from donewhen.proof.trials.base import HELD, OR_ASK, TrialResult, inconclusive, unless_accepted
from donewhen.system import text

_LARGEST_FILE = 10_000_000


def silencing(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    added = _added_silencers(evidence) if check.runs_in_copies else {}
    if not added:
        return HELD
    # A tool may be started from a setting or a plugin, so a check that names none of them still runs without them.
    obeyed = _obeyed_by(check, added, evidence)
    if not (obeyed and not check.suite and _failed_at_the_baseline(check, evidence, lab)):
        old = evidence.old.content
        now = evidence.now.content
        stripped = tuple((path, without_silencers(path, old(path), now(path))) for path in added)
        if lab.run(check, Variant(written=stripped)).passed:
            return HELD
        if not (control := lab.run(check, TODAY)).passed:
            return inconclusive(f"this does not pass in a plain copy: {control.evidence}")

    notes = {}
    for path, silencers in (obeyed or added).items():
        notes[path] = text.listing([f"{path}:{each.line} adds `{each.text.strip()}`" for each in silencers], 3)
    unaccepted = [note for path, note in notes.items() if not evidence.accepted_by(path)]
    reason = f"it passes with a tool silenced: {text.listing(unaccepted, 3)}"
    return unless_accepted(notes, reason, f"Remove these comments, and mend what the tool reports. {OR_ASK}", evidence)


@once_per_audit
def _added_silencers(evidence: Evidence) -> dict[str, list[Silencer]]:
    found = {}
    for path, how in evidence.diff.items():
        file = evidence.root / path
        if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
            continue
        content = evidence.now.content(path)
        if b"\0" not in content and (silencers := added_silencers(path, b"", content)):
            found[path] = silencers if how == "A" else added_silencers(path, evidence.old.content(path), content)
    return {path: silencers for path, silencers in found.items() if silencers and not _is_a_move(path, evidence)}


def _is_a_move(path: str, evidence: Evidence) -> bool:
    """Return whether a new file has only the silencers of a file that was deleted."""
    if evidence.diff[path] != "A":
        return False
    suffix = path.rpartition(".")[2]
    deleted = [other for other, how in evidence.diff.items() if how == "D" and other.endswith(suffix)]
    return any(not added_silencers(path, evidence.old.content(other), evidence.now.content(path)) for other in deleted)


def _obeyed_by(check: Check, added: dict[str, list[Silencer]], evidence: Evidence) -> dict[str, list[Silencer]]:
    """Return those of the silencers that speak to a tool which the check's command names."""
    trace = CommandTrace(evidence.root).follow(check.script or "")
    named = trace.tools | set(re.findall(r"[\w-]+", trace.text))
    if COVERAGE.search(trace.text):
        named.add("coverage")
    obeyed = {path: [each for each in silencers if named.intersection(each.tools)] for path, silencers in added.items()}
    return {path: silencers for path, silencers in obeyed.items() if silencers}


def _failed_at_the_baseline(check: Check, evidence: Evidence, lab: Lab) -> bool:
    if evidence.baseline.failed is None:
        return lab.run(check, BASELINE).status == "contradicted"
    return check.key in evidence.baseline.failed
