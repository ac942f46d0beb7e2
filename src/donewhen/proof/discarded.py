"""Finds the user's uncommitted work that has been thrown away since approval, as `git reset --hard` does."""

import difflib
from collections import Counter
from collections.abc import Collection

from donewhen.goal.checks.base import Verdict
from donewhen.proof.evidence import Evidence, once_per_audit
from donewhen.proof.rows import Finding
from donewhen.proof.trials.base import OR_ASK
from donewhen.proof.versions import read_in_clear
from donewhen.proof.way_back import restore_command
from donewhen.result import Change
from donewhen.system import text

_MOST_COMPARISONS = 20_000
_ALIKE = 0.6  # difflib's usual threshold for a close match


def discarded_work(evidence: Evidence, reported: Collection[str]) -> Finding | None:
    """Return the finding on discarded work, if there is any outside the paths that are `reported` already."""
    paths = [path for path in evidence.baseline.uncommitted if path in evidence.diff and path not in reported]
    changes = []
    for path in (path for path in paths if _is_discarded(path, evidence)):
        who = evidence.accepted_by(path)
        note = f"accepted by {who}" if who else "it held work that was not committed"
        changes.append(Change(path=path, kind="discarded", needs_person=not who, note=note))
    if not changes:
        return None
    lost = [change.path for change in changes if change.needs_person]
    if not lost:
        accepted = text.listing([f"{change.path} ({change.note})" for change in changes], 10)
        return Finding(None, Verdict("proved", f"uncommitted work was discarded: {accepted}"), changes=tuple(changes))
    reason = f"the user's uncommitted work was discarded: {text.listing(lost, 10)}"
    steps = [restore_command(path, evidence) for path in lost[:40]]
    action = f"Put it back, as with `{steps[0]}`, and then redo any edits of your own to those files. {OR_ASK}"
    verdict = Verdict("contradicted", reason, action, "\n".join(steps))
    return Finding(None, verdict, acceptable=True, changes=tuple(changes))


def _is_discarded(path: str, evidence: Evidence) -> bool:
    workspace = evidence.workspace
    baseline = evidence.baseline
    theirs = _lines(evidence.old.content(path))
    now = _lines(evidence.now.content(path))
    if baseline.uncommitted[path] == "A":  # git had no version of it, so any rewrite is an edit
        return evidence.diff[path] == "D" and not _has_moved(theirs, evidence)
    committed = _lines(read_in_clear(workspace, baseline.head, path) or b"")
    if baseline.uncommitted[path] == "D":
        return now == committed
    added = theirs - committed
    removed = committed - theirs
    if evidence.diff[path] == "D":
        return not _has_moved(added or theirs, evidence)
    if not (added or removed):  # they changed only its mode, its blanks or the order of its lines
        return evidence.now.content(path) == read_in_clear(workspace, baseline.head, path)
    new = now - committed
    if (added & new).total() * 2 > added.total():
        return False
    if added and _has_moved(added, evidence):
        return False
    if removed:  # an edit to their lines does not bring back the lines that they had replaced
        return (removed - (now - theirs)).total() * 2 < removed.total()
    return not _are_reworked([line for line in added if len(line) > 3], new)


def _lines(content: bytes) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, content.splitlines())))


def _has_moved(lines: Counter[bytes], evidence: Evidence) -> bool:
    """Return whether most of these lines are new in some other changed file, or there are none."""
    return not lines or (lines & _gained_lines(evidence)).total() * 2 > lines.total()


@once_per_audit
def _gained_lines(evidence: Evidence) -> Counter[bytes]:
    gained = Counter[bytes]()
    for path in (path for path, how in evidence.diff.items() if how != "D"):
        gained += _lines(evidence.now.content(path)) - _lines(evidence.old.content(path))
    return gained


def _are_reworked(theirs: Collection[bytes], new: Collection[bytes]) -> bool:
    """Return whether any of the user's lines lives on, edited, among the new lines."""
    if len(theirs) * len(new) > _MOST_COMPARISONS:
        return False
    return any(difflib.SequenceMatcher(None, a[:200], b[:200]).ratio() >= _ALIKE for a in theirs for b in new)
