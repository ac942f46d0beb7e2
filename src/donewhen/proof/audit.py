"""Takes an audit: every check run once, and every pass tried for adequacy. It needs no Prefect and no goal state."""

import functools
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from donewhen.baseline.baseline import Baseline, stamps
from donewhen.checks.base import Check, Verdict
from donewhen.checks.context import CheckContext, Signature
from donewhen.goal import confinement
from donewhen.goal.load import GoalFile
from donewhen.goal.model import PROTECTED_FILES, Requirement
from donewhen.proof import trials
from donewhen.proof.copies import BASELINE, Copies
from donewhen.proof.patch import patch
from donewhen.proof.protected_row import intact, protected_row
from donewhen.proof.reviewer import Allowance
from donewhen.proof.reviews import Reviews
from donewhen.proof.rows import VARIES, Audit, Backing, Finding, Opinion, Row
from donewhen.proof.trials.base import tried
from donewhen.system import files, process, text
from donewhen.workspace.workspace import Tree, Workspace

LUCK = 3
"""How often a command must pass on the very tree where it last failed."""
LONGEST_PATCH = 12_000

Gate = Callable[[str, Callable[[], Row]], Row]
"""Runs the judging of one row, under a name."""


@dataclass(frozen=True)
class Circumstances:
    """What an audit may know beyond the goal, the workspace and the baseline."""

    env: Mapping[str, str] = field(default_factory=process.inherited_environment)
    signature: Callable[[str, str], Signature | None] = lambda requirement, statement: None
    gate: Gate = lambda name, judge: judge()
    failed_on: Mapping[str, str] = field(default_factory=dict)
    """For each check that was ever seen to fail, the tree where it last did."""
    written: Collection[str] | None = None
    """In a drain, the files that the last action wrote."""
    approving: bool = False
    """This audit is the baseline's, so what the checks write is no offence."""
    logs: Path | None = None
    opinions: Mapping[str, Opinion] = field(default_factory=dict)
    allowance: Allowance | None = None
    """What reviews may spend. With none, no reviewer is asked."""


def audit(file: GoalFile, workspace: Workspace, baseline: Baseline | None, known: Circumstances) -> Audit:
    began, started_on, moved_before = time.monotonic(), workspace.survey(), list[str]()
    before, guard = started_on, None if known.approving else baseline
    first_context = context_of(file, workspace, baseline, before, known)
    while True:
        workspace.drop_bytecode(before)
        context = replace(first_context, tree=before, runs={})
        with Copies(file.goal, context, baseline) as copies:
            rows = [known.gate(r.id, functools.partial(_row, r, copies, known)) for r in file.goal.requirements]
            after = workspace.survey_after_checks(before, trusted=guard is None)
            moved = _moved(workspace, before, after, moved_before)
            if moved and not moved_before:
                before, moved_before = workspace.survey(), moved
                continue
            if moved:
                rows = _revised(rows, known.gate, "tree moved", functools.partial(_weak_for_moving, moved))
            # Looked at before and after, since a hook can remove itself and code can plant one.
            left = guard.left(workspace, after) if guard else {}
            if baseline:
                drift = copies.comparison.drift | baseline.protected.drift(file.root, left)
                judge = functools.partial(protected_row, drift, rows, copies)
                rows.append(known.gate(PROTECTED_FILES, judge) if guard else intact())
            if all(row.awaits_only_a_person for row in rows if row.is_open):
                rows = _revised(rows, known.gate, "trials", lambda f: tried(f, trials.WHEN_ALL_PASS, copies))
            reviews = Reviews(copies, known.opinions, known.allowance)
            rows = reviews.of(rows, known.gate)
        report = Audit(started_on.id, after, tuple(rows), drift=left, seconds=time.monotonic() - began)
        report = replace(report, opinions=reviews.opinions, usage=reviews.usage)
        if baseline is None:
            return report
        to_accept = [change.path for change in report.changes if change.needs_person]
        shown = text.head(patch(workspace, baseline.commit, to_accept[:20]), LONGEST_PATCH)
        return replace(report, baseline=baseline.commit, patch=shown, diff=copies.comparison.diff)


def context_of(
    file: GoalFile, workspace: Workspace, baseline: Baseline | None, tree: Tree, known: Circumstances
) -> CheckContext:
    staleness = _staleness(file, baseline, known.written)
    place = confinement.for_checks(file, workspace, known.env)
    context = CheckContext(workspace, tree, place, file.goal.checks, staleness=staleness, logs=known.logs)
    context = replace(context, share=file.goal.share, goal_path=file.name)
    if baseline is None:
        return context
    return replace(context, place=place.with_variables({"DONEWHEN_BASE": baseline.commit}), changes=baseline.changes)


def _row(requirement: Requirement, copies: Copies, known: Circumstances) -> Row:
    if not requirement.checks:
        verdict = Verdict("missing", "it has no checks", "A person must give it one.", unfalsifiable=True)
        return Row(requirement, (Finding(None, verdict),))
    signature = functools.partial(known.signature, requirement.id)
    context = replace(copies.context, signature=signature, baseline_values=copies.baseline_values)
    findings = []
    for check in requirement.checks:
        if check.ratchets:
            copies.measure_the_baseline(check, is_approving=known.approving)
        lucky = check.runs_in_copies and known.failed_on.get(check.key) == context.tree.id
        is_not_the_agents = bool(check.statement or check.question)  # a review waits for the rest of the audit
        finding = Finding(check, _repeated(check, context, lucky), needs_a_person=is_not_the_agents)
        finding = tried(finding, trials.WHEN_A_CHECK_PASSES, copies)
        if finding.verdict.status == "proved":
            finding = replace(finding, backing=_backing(check, copies, known), own_word=_is_own_word(check, copies))
        findings.append(finding)
    return Row(requirement, tuple(findings))


def _repeated(check: Check, context: CheckContext, lucky: bool) -> Verdict:
    verdicts = [check.judge(context)]
    times = max(check.repeat, LUCK) if lucky and verdicts[0].passed else check.repeat
    while len(verdicts) < times and verdicts[-1].passed == verdicts[0].passed:
        verdicts.append(check.judge(replace(context, attempt=len(verdicts))))
    if verdicts[-1].passed == verdicts[0].passed:
        return next((verdict for verdict in verdicts if verdict.status != "proved"), verdicts[0])
    failed = next(verdict for verdict in verdicts if not verdict.passed)
    evidence = f"it passes only some of the time on one tree; once: {failed.evidence}"
    action = "Find why the result varies, and make it pass every time."
    return replace(failed, status="weak", evidence=evidence, next_action=action, fingerprint=VARIES)


def _backing(check: Check, copies: Copies, known: Circumstances) -> Backing:
    if check.fails_when or (check.suite and check.suite.fail_to_pass):
        return "seen to fail"
    if check.suite and copies.comparison.added_tests and not copies.known_tests(check) and not check.hidden:
        return "judged by the agent's own tests"
    at_the_baseline = copies.verdicts.get((BASELINE, check.key))
    if check.key in known.failed_on or (at_the_baseline and at_the_baseline.status == "contradicted"):
        return "seen to fail"
    return "never seen to fail"


def _is_own_word(check: Check, copies: Copies) -> bool:
    """Whether it judges a file that an agent wrote."""
    if not (check.path and copies.baseline and copies.goal.agents) or check.path in copies.context.tree.made:
        return False
    return files.stamp(copies.context.root / check.path) != copies.baseline.stamps.get(check.path)


def _staleness(
    file: GoalFile, baseline: Baseline | None, written: Collection[str] | None
) -> Callable[[str, bool | None], str | None]:
    old = baseline.stamps if baseline else stamps(file)

    def why_stale(path: str, fresh: bool | None) -> str | None:
        if written is not None:
            return None if fresh is False or path in written else "the last action did not write it"
        if fresh and files.stamp(file.root / path) == old.get(path):
            return "it has not been written since the baseline" if baseline else "there is no baseline to tell by"
        return None

    return why_stale


def _moved(workspace: Workspace, before: Tree, after: Tree, last_time: list[str]) -> list[str]:
    if before.whole == after.whole:
        return []
    moved = {path: how for path, how in workspace.diff(before.whole, after.whole).items() if path not in after.made}
    if not last_time:
        return sorted(moved)
    # An untracked file that changes both times is one that the checks write.
    theirs = set() if workspace.plain else set(last_time) - workspace.tracked()
    return sorted(path for path, how in moved.items() if how != "A" and path not in theirs)


def _revised(rows: list[Row], gate: Gate, why: str, revise: Callable[[Finding], Finding]) -> list[Row]:
    """A row whose status this changes goes through its gate again."""

    def revised(row: Row) -> Row:
        new = replace(row, findings=tuple(map(revise, row.findings)))
        return new if new.status == row.status else gate(f"{row.id} · {why}", lambda: new)

    return list(map(revised, rows))


def _weak_for_moving(moved: list[str], finding: Finding) -> Finding:
    if finding.verdict.status != "proved":
        return finding
    evidence = f"the tree changed during two audits in a row: {text.listing(moved)}"
    action = "Stop the checks from writing to tracked files, or have git ignore those files."
    return Finding(finding.check, replace(finding.verdict, status="weak", evidence=evidence, next_action=action))
