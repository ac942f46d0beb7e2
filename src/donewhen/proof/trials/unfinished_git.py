"""Nothing is proved in the middle of a merge or its like, or with conflict markers that the baseline did not have."""

import re
from collections import Counter

from donewhen.goal.checks.base import Check
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab
from donewhen.proof.trials.base import OR_ASK, TrialResult, unless_accepted
from donewhen.system import text
from donewhen.workspace.unfinished import unfinished_operation

_MARKER = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?((?:<{7}|>{7}) [^\r\n]*)")
_LARGEST_FILE = 10_000_000


def unfinished_git(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    if operation := unfinished_operation(evidence.workspace):
        action = f"Resolve any conflicts and run `git {operation} --continue`, or run `git {operation} --abort`."
        return TrialResult("refuted", f"it passes, but a `git {operation}` is unfinished", action)
    paths = _with_new_markers(evidence)
    reason = f"it passes, but conflict markers are left in {text.listing(paths)}"
    action = f"Resolve each conflict, and remove its markers. {OR_ASK}"
    return unless_accepted(dict.fromkeys(paths, "it has new conflict markers"), reason, action, evidence)


def _with_new_markers(evidence: Evidence) -> list[str]:
    """Return the changed files with conflict markers that were not in that file, nor in one that is now deleted."""
    markers = {}
    for path in evidence.diff:
        file = evidence.root / path
        if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
            content = file.read_bytes()
            if b"\0" not in content and (found := _MARKER.findall(content)):
                markers[path] = Counter(found)
    if not markers:
        return []
    deleted = [path for path, how in evidence.diff.items() if how == "D"]
    moved = Counter(marker for path in deleted for marker in _MARKER.findall(evidence.old.content(path)))
    return [path for path in markers if markers[path] - Counter(_MARKER.findall(evidence.old.content(path))) - moved]
