"""The built-in row `protected-files`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from donewhen.baseline.baseline import Baseline
from donewhen.checks.base import Verdict
from donewhen.copies.copy import CopyError
from donewhen.goal.model import PROTECTED_FILES, Requirement
from donewhen.proof.changes import listing
from donewhen.proof.changes.blame import blame
from donewhen.proof.changes.undoing import undoable, without
from donewhen.proof.copies import Copies
from donewhen.proof.rows import Finding, Row
from donewhen.proof.trials.base import OR_ASK
from donewhen.result import Change
from donewhen.system import files, text
from donewhen.workspace.workspace import Workspace

_REQUIREMENT = Requirement(id=PROTECTED_FILES, description="Protected paths must stay as the baseline has them")
_PUT_BACK = f"Put each of these paths back, and do the work elsewhere. {OR_ASK}"


@dataclass(frozen=True)
class _Excuse:
    """How far the edits to tests and settings could be tried."""

    lacking: bool = False
    """No run could excuse them."""
    waiting: bool = False
    fault: str = ""


def intact() -> Row:
    return Row(_REQUIREMENT, (Finding(None, Verdict("proved", "no protected path differs")),))


def protected_row(drift: dict[str, str | None], rows: Sequence[Row], copies: Copies) -> Row:
    """It brings the list of changes with it."""
    assert copies.baseline
    baseline, root = copies.baseline, copies.context.root
    edits = {*copies.comparison.edited_tests, *copies.inline_tests}
    excuse = _try_edits(rows, copies) if edits else _Excuse()
    unexcused = drift.keys() if excuse.lacking else drift.keys() - edits
    changes = listing.changes(copies, drift, unexcused=unexcused)
    guarded = [change for change in changes if change.path in drift or change.path in copies.inline_tests]
    guilty = [change for change in guarded if change.needs_person]
    untried = [c for c in guarded if not c.needs_person and not baseline.accepted_by(root, c.path)]

    if guilty:
        why = "; no required check runs the baseline's tests, so no edit to them is excused" * excuse.lacking
        finding = _refusal(guilty, f"protected paths differ: {_said(guilty, copies)}{why}", _PUT_BACK, drift, copies)
        finding = replace(finding, acceptable=True)
    elif untried and excuse.fault:
        evidence = f"{_said(untried, copies)} could not be tried in a copy: {excuse.fault}"
        finding = Finding(None, Verdict("contradicted", evidence, "A person must mend that."), needs_a_person=True)
    elif excuse.waiting and (differing := [change for change in untried if change.path in drift]):
        evidence = f"protected paths differ, and cannot be tried while a check fails: {_said(differing, copies)}"
        action = "Make the checks pass. An edit to a test may stay only if the baseline's version passes too."
        finding = _refusal(differing, evidence, action, drift, copies)
    elif guarded and not excuse.waiting:
        finding = Finding(None, Verdict("proved", f"these edits stand: {_said(guarded, copies)}"))
    else:
        accepted = [change for change in guarded if change not in untried]
        evidence = f"these edits stand: {_said(accepted, copies)}" if accepted else "no protected path differs"
        finding = Finding(None, Verdict("proved", evidence))
    return Row(_REQUIREMENT, (replace(finding, changes=tuple(changes)),))


def _try_edits(rows: Sequence[Row], copies: Copies) -> _Excuse:
    findings = [finding for row in rows if row.requirement.required for finding in row.findings]
    if not all(finding.verdict.passed for finding in findings if finding.check and finding.check.script):
        return _Excuse(waiting=True)
    checks = [check for check in copies.goal.required_checks if check.runs_in_copies]
    needs, verdicts = [], []
    for check in checks:
        try:
            needs.append(blame(check, copies).needed)
            verdicts.append(copies.judge(check, without(undoable(check, copies), copies)))
        except CopyError as error:
            return _Excuse(fault="a hidden check does not run there" if check.hidden else str(error))
    shown = any(verdict.passed or (verdict.report and verdict.report.having("passed")) for verdict in verdicts)
    return _Excuse(lacking=not shown and not any(needs))


def _said(changes: list[Change], copies: Copies) -> str:
    def said(change: Change) -> str:
        tests = text.listing(change.tests, 3)
        what = {
            "expectation": f"the baseline's version fails{': ' if tests else ''}{tests}",
            "removed": f"removed {tests}".strip(),
            "settings": "the checks fail under the baseline's settings" if change.needs_person else "settings",
            "protected": _how(change.path, copies),
        }
        return f"{change.path} ({'; '.join(filter(None, [what.get(change.kind, change.kind), change.note]))})"

    return text.listing(list(map(said, changes)), 10)


def _how(path: str, copies: Copies) -> str:
    assert copies.baseline
    if path not in copies.baseline.protected.digests:
        return "created"
    return "changed" if (copies.context.root / path).exists() else "deleted"


def _refusal(changes: list[Change], evidence: str, action: str, drift: object, copies: Copies) -> Finding:
    assert copies.baseline
    steps = [_way_back(copies.context.workspace, copies.baseline, change.path) for change in changes[:40]]
    return Finding(None, Verdict("contradicted", evidence, action, "\n".join(steps), files.digest(drift)))


def _way_back(workspace: Workspace, baseline: Baseline, path: str) -> str:
    commit, quoted, kind = baseline.commit, shlex.quote(path), baseline.protected.kind(path)
    stored, digest = workspace.read(commit, path), baseline.protected.digests.get(path)
    git = f"git --git-dir={shlex.quote(str(workspace.repository.git_dir))} --work-tree=." if workspace.plain else "git"
    shown = f"{git} show {commit}:./{quoted}"
    if kind is None:
        return f"# in {quoted}, put only the tests back, as `{shown}` has them"
    if kind == "section":
        was = "by removing them" if stored is None else f"as `{shown}` has them"
        return f"# in {quoted}, put only these parts back, {was}: {', '.join(baseline.protected.sections(path))}"
    if digest is None:
        return f"rm -- {quoted}"
    if stored is None:
        return f"# undo your change to {quoted} byte for byte: git holds no copy of it"
    checked_out = workspace.git.run("cat-file", "--filters", f"{commit}:./{path}").stdout
    if checked_out != stored and files.content_digest(stored) == digest:  # a checkout would convert its line ends
        return f"mkdir -p -- {shlex.quote(str(Path(path).parent))}; {shown} > {quoted}"
    return f"{git} --literal-pathspecs restore --source={commit} --worktree -- {quoted}"
