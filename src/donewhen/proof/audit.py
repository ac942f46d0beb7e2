"""Takes an audit: it runs every check, gathers the evidence, and puts each pass through the trials.

It needs no Prefect and no goal state.
"""

import functools
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from donewhen.agents.base import Usage
from donewhen.agents.consult import Allowance
from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.load import GoalFile
from donewhen.goal.model import PROTECTED_FILES, TASK, Goal, Requirement
from donewhen.proof import known_runs, signing, trials
from donewhen.proof.baseline.baseline import Baseline, Comparison
from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.baseline.protection import Protection
from donewhen.proof.baseline.upstream import with_merged_work
from donewhen.proof.basis import basis_of, with_backing
from donewhen.proof.evidence import Evidence
from donewhen.proof.examiner.examine import Sitting
from donewhen.proof.gathering import baseline_metrics, gather
from donewhen.proof.lab import TODAY, Lab
from donewhen.proof.options import AuditOptions, Gate, context_of
from donewhen.proof.overlay import MEND
from donewhen.proof.patch import patch
from donewhen.proof.protected_row import intact, protected_row
from donewhen.proof.reviews import Reviews
from donewhen.proof.rows import PASSES_AFTER_A_FAILURE, VARIES, Audit, Finding, Row
from donewhen.proof.trials.base import run_trials
from donewhen.proof.trials.fail_to_pass import fail_to_pass
from donewhen.system import text
from donewhen.workspace.copies.copy import CopyError
from donewhen.workspace.workspace import Tree, Workspace

LONGEST_PATCH = 12_000


@dataclass(frozen=True)
class _Round:
    """One run of every check."""

    context: CheckContext
    start: Evidence
    """What was known before the checks ran."""
    rows: list[Row]
    tree_after: Tree


def audit(file: GoalFile, workspace: Workspace, baseline: Baseline | None, known: AuditOptions) -> Audit:
    """Judge the workspace against the goal. The text of the result is masked."""
    began = time.monotonic()
    started_on = workspace.survey()
    approved = baseline
    ignored = IgnoredFiles(workspace)
    ignored_changes = frozenset[str]()
    if baseline and not known.approving:
        baseline = with_merged_work(baseline, workspace)
        ignored_changes = ignored.before_checks(started_on, known.last_action, file.name)
    context = context_of(file, workspace, baseline, started_on, known)
    if baseline and any(check.ratchets for check in file.goal.checks):
        workspace.drop_bytecode(started_on)
        values = baseline_metrics(file.goal, context, baseline, approving=known.approving)
        context = replace(context, baseline_values=values)
    kept = known.proof_before.test_runs if known.proof_before and known.approving else {}
    reused = known_runs.to_reuse(kept, file.goal, context)
    checked = _check_a_steady_tree(file, replace(context, runs=dict(reused)), baseline, known)
    ignored.after_checks(checked.tree_after)
    # Protected paths are looked at before and after, since a hook can remove itself and code can plant one.
    left = approved.changed_digests(workspace, checked.tree_after) if approved and not known.approving else {}

    with Lab(file.goal, checked.context, checked.start.baseline.commit, known.announce) as lab:
        start = replace(checked.start, ignored_changes=ignored_changes)
        evidence = gather(start, _verdicts(checked.rows), known.failed_on, lab)
        if _is_red(checked.rows, evidence, lab, known):
            evidence = replace(evidence, is_red=True)
        rows = _try_passes(checked.rows, left, evidence, lab, known, demands_a_test=not known.no_test)
        if reused and not _needs_work(rows):  # a proof is never carried forward
            return audit(file, workspace, approved, replace(known, proof_before=None))
        sitting = Sitting(evidence, lab, known)
        examination = sitting.hold(rows)
        if basis_of(examination) == "examined" and any(each.wants_a_test for row in rows for each in row.findings):
            rows = _try_passes(checked.rows, left, evidence, lab, known, demands_a_test=False)
        if sitting.needs_a_signature:
            rows = _with_signature(rows, evidence, known)
        reviews = Reviews(evidence, lab, known.opinions, _less(known.allowance, sitting.usage))
        rows = reviews.ask([*rows, *examination], known.gate)

    report = Audit(
        started_on=started_on.id,
        tree=checked.tree_after,
        rows=tuple(map(signing.saying_only_unsigned, rows)),
        drift=left,
        seconds=time.monotonic() - began,
        opinions=sitting.opinions | reviews.opinions,
        usage=sitting.usage + reviews.usage,
        examination=sitting.exam,
        earlier_examinations=sitting.earlier,
        basis=None if any(row.is_open for row in rows) else basis_of(rows),
        test_runs=known_runs.to_keep(checked.context, checked.tree_after, evidence.baseline),
    )
    if approved:
        to_accept = [change.path for change in report.changes if change.needs_person]
        shown = text.head(patch(workspace, evidence.baseline.commit, to_accept[:20]), LONGEST_PATCH)
        report = replace(report, baseline=approved.commit, patch=shown, diff=evidence.diff)
    return report.masked()


def _is_red(rows: list[Row], evidence: Evidence, lab: Lab, known: AuditOptions) -> bool:
    """Tell, before any trial runs a whole suite, whether this audit is sure not to prove the goal."""
    findings = [each for row in rows if row.requirement.required for each in row.findings if not each.needs_a_person]
    if any(each.verdict.status != "proved" for each in findings):
        return True
    if known.no_test or evidence.goal.examiner:  # the work may stand with no test of the agent's
        return False
    return any(run_trials(each, [fail_to_pass], evidence, lab).verdict.status != "proved" for each in findings)


def _needs_work(rows: list[Row]) -> bool:
    """Tell whether something is open that only an agent can mend."""
    return any(not (each.needs_a_person or each.wants_a_test) for row in rows if row.is_open for each in row.unproved)


def _less(allowance: Allowance | None, spent: Usage) -> Allowance | None:
    if not allowance:
        return None
    cost = allowance.cost and allowance.cost - (spent.cost_usd or 0)
    return replace(allowance, tokens=allowance.tokens - (spent.tokens or 0), cost=cost)


def _with_signature(rows: list[Row], evidence: Evidence, known: AuditOptions) -> list[Row]:
    """Add to its row the finding on a person's signature, which stands in for the examiner's verdict."""
    name = signing.requirement_to_sign(evidence.goal)
    finding = signing.signature_finding(evidence.goal, evidence.tree.id, known)

    def signed(row: Row) -> Row:
        return known.gate(f"{name} · signature", lambda: replace(row, findings=(*row.findings, finding)))

    return [signed(row) if row.id == name else row for row in rows]


def _check_a_steady_tree(
    file: GoalFile, context: CheckContext, baseline: Baseline | None, known: AuditOptions
) -> _Round:
    """Run the checks, and once more if the tree changes meanwhile. If it changes again, their passes are weak."""
    workspace = context.workspace
    first = _check_once(file, context, baseline, known)
    moved_first = _moved(first)
    if not moved_first:
        return first
    second = _check_once(file, replace(context, tree=workspace.survey(), runs={}), baseline, known)
    # An untracked file that changes both times is one that the checks write.
    output = set() if workspace.plain else moved_first.keys() - workspace.tracked()
    moved = sorted(path for path, how in _moved(second).items() if how != "A" and path not in output)
    if not moved:
        return second
    rows = _revised(second.rows, known.gate, "tree moved", functools.partial(_weak_for_moving, moved))
    return replace(second, rows=rows)


def _check_once(file: GoalFile, context: CheckContext, baseline: Baseline | None, known: AuditOptions) -> _Round:
    workspace = context.workspace
    tree = context.tree
    workspace.drop_bytecode(tree)
    start = Evidence(
        file=file,
        workspace=workspace,
        tree=tree,
        baseline=baseline or Baseline(tree.whole, Protection()),
        has_baseline=baseline is not None,
        comparison=baseline.compare(workspace, tree) if baseline else Comparison(),
        verdicts={},
    )
    rows = [
        known.gate(requirement.id, functools.partial(_row, requirement, file.goal, context, known))
        for requirement in file.goal.requirements
    ]
    after = workspace.survey_after_checks(tree, trusted=known.approving or baseline is None)
    return _Round(context, start, rows, after)


def _moved(checked: _Round) -> dict[str, str]:
    """Return the paths of the tree that changed while the checks ran, with git's letter for how."""
    before = checked.context.tree
    after = checked.tree_after
    if before.whole == after.whole:
        return {}
    diff = checked.context.workspace.diff(before.whole, after.whole)
    return {path: how for path, how in diff.items() if path not in after.made}


def _row(requirement: Requirement, goal: Goal, context: CheckContext, known: AuditOptions) -> Row:
    """Run a requirement's checks. With no examiner, work that no test can show must also be signed for."""
    if not requirement.checks and not (requirement.id == TASK and known.no_test):
        verdict = Verdict("missing", "it has no checks", "A person must give it one.", unfalsifiable=True)
        return Row(requirement, (Finding(None, verdict),))
    context = replace(context, signature=functools.partial(known.signature, requirement.id))
    findings = []
    for check in requirement.checks:
        times = check.repeat
        if check.runs_in_copies and known.failed_on.get(check.key) == context.tree.id:
            times = max(times, PASSES_AFTER_A_FAILURE)
        is_for_others = bool(check.statement or check.question)  # a person signs, or a reviewer is asked later
        findings.append(Finding(check, _repeated(check, goal, context, times), needs_a_person=is_for_others))
    if known.no_test and not goal.examiner and requirement.id == signing.requirement_to_sign(goal):
        findings.append(signing.signature_finding(goal, context.tree.id, known))
    return Row(requirement, tuple(findings or [Finding(None, Verdict("proved", "the task need change nothing"))]))


def _repeated(check: Check, goal: Goal, context: CheckContext, times_to_pass: int) -> Verdict:
    """Run a check as often as it must, and return a weak verdict if its results differ."""
    verdicts = [_judge(check, goal, context)]
    times = times_to_pass if verdicts[0].passed else check.repeat
    while len(verdicts) < times and verdicts[-1].passed == verdicts[0].passed:
        verdicts.append(_judge(check, goal, replace(context, attempt=len(verdicts))))
    if verdicts[-1].passed == verdicts[0].passed:
        return next((verdict for verdict in verdicts if verdict.status != "proved"), verdicts[0])
    failed = next(verdict for verdict in verdicts if not verdict.passed)
    reason = f"it passes only some of the time on one tree; once: {failed.evidence}"
    action = "Find why the result varies, and make it pass every time."
    return replace(failed, status="weak", evidence=reason, next_action=action, fingerprint=VARIES)


def _judge(check: Check, goal: Goal, context: CheckContext) -> Verdict:
    if not check.overlay:
        return check.judge(context)
    try:
        with Lab(goal, context, context.tree.whole) as lab:
            return lab.run(check, TODAY)
    except CopyError as error:
        return Verdict("missing", f"the held-out tests could not be run: {error}", MEND)


def _verdicts(rows: list[Row]) -> dict[str, Verdict]:
    """Return each check's verdict by its key. Where two rows hold the same check, a pass is the one that is tried."""
    findings = sorted((finding for row in rows for finding in row.findings), key=lambda each: each.verdict.passed)
    return {finding.check.key: finding.verdict for finding in findings if finding.check}


def _try_passes(
    rows: list[Row], left: Collection[str], evidence: Evidence, lab: Lab, known: AuditOptions, *, demands_a_test: bool
) -> list[Row]:
    """Put the passing checks through the trials, and add the row for the protected files."""
    first_trials = [trial for trial in trials.WHEN_A_CHECK_PASSES if demands_a_test or trial is not fail_to_pass]

    def try_first(finding: Finding) -> Finding:
        return with_backing(run_trials(finding, first_trials, evidence, lab), evidence, no_test=bool(known.no_test))

    rows = _revised(rows, known.gate, "trials", try_first)
    if evidence.has_baseline and known.approving:
        rows.append(intact())
    elif evidence.has_baseline:
        drift = evidence.comparison.drift | evidence.protected.drift(evidence.root, left)
        rows.append(known.gate(PROTECTED_FILES, functools.partial(protected_row, drift, evidence, lab)))
    if all(row.awaits_only_a_person for row in rows if row.is_open):
        rows = _revised(rows, known.gate, "trials", lambda each: run_trials(each, trials.WHEN_ALL_PASS, evidence, lab))
    return rows


def _revised(rows: list[Row], gate: Gate, why: str, revise: Callable[[Finding], Finding]) -> list[Row]:
    """Revise every finding. A row whose status changes goes through its gate again."""

    def revised(row: Row) -> Row:
        new = replace(row, findings=tuple(map(revise, row.findings)))
        return new if new.status == row.status else gate(f"{row.id} · {why}", lambda: new)

    return list(map(revised, rows))


def _weak_for_moving(moved: list[str], finding: Finding) -> Finding:
    if finding.verdict.status != "proved":
        return finding
    reason = f"the tree changed during two audits in a row: {text.listing(moved)}"
    action = "Stop the checks from writing to tracked files, or have git ignore those files."
    return Finding(finding.check, replace(finding.verdict, status="weak", evidence=reason, next_action=action))
