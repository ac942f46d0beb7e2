"""Gathers an audit's evidence. What the baseline did not record is measured in a copy of it."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.model import Goal
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.baseline.collected import with_collected_files
from donewhen.proof.baseline.known_tests import KnownTests
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import BASELINE, Lab
from donewhen.workspace.copies.copy import CopyError


def baseline_metrics(goal: Goal, context: CheckContext, baseline: Baseline, *, approving: bool) -> dict[str, float]:
    """Return the baseline's value of each metric. One that cannot be had is left out, which its check then says."""
    values = dict(baseline.metrics)
    has_changed = bool(context.workspace.diff(baseline.commit, context.tree.whole))
    with Lab(goal, context, baseline.commit) as lab:
        for check in goal.checks:
            if not (check.ratchets and check.script) or check.script in values:
                continue
            if check.external and not approving:  # the world's value can be taken only at the time
                continue
            with contextlib.suppress(CopyError):
                verdict = lab.run(check, BASELINE) if has_changed and not check.external else check.judge(context)
                if verdict.value is not None:
                    values[check.script] = verdict.value
    return values


def list_baseline_tests(check: Check, baseline: Baseline, lab: Lab) -> KnownTests:
    """Run a suite in a copy of the baseline, and return its tests. Raises CopyError if that does not tell."""
    verdict = lab.run(check, BASELINE)
    listed = KnownTests.shown_by(verdict, baseline.protected.has_tests)
    if listed is None:
        raise CopyError(f"the baseline's tests could not be listed: {verdict.evidence}")
    return listed


def gather(start: Evidence, verdicts: Mapping[str, Verdict], ever_failed: Collection[str], lab: Lab) -> Evidence:
    """Complete the evidence from before the checks ran with their verdicts, and with what the runners told."""
    if not start.has_baseline:
        return replace(start, verdicts=verdicts, ever_failed=frozenset(ever_failed))
    baseline = start.baseline
    failed = set(baseline.failed or ())
    tests: dict[str, KnownTests | CopyError] = {}
    reports = []
    for check in start.goal.checks:
        verdict = verdicts[check.key]
        suite = check.suite
        if not (suite and verdict.report):
            continue
        reports.append(verdict.report)
        if suite.key in baseline.tests:
            tests[check.key] = baseline.tests[suite.key].unmasked(verdict.report.cases).held_by(suite)
        elif verdict.passed and check.runs_in_copies and start.diff:
            try:
                tests[check.key] = list_baseline_tests(check, baseline, lab).held_by(suite)
            except CopyError as error:
                tests[check.key] = error
                continue
            there = lab.run(check, BASELINE)
            if there.report:
                reports.append(there.report)
            if there.status == "contradicted":
                failed.add(check.key)

    comparison = start.comparison
    baseline = with_collected_files(baseline, start.workspace, start.tree, reports)
    if baseline.protected != start.protected:
        comparison |= baseline.compare(start.workspace, start.tree)
    return replace(
        start,
        baseline=baseline,
        comparison=comparison,
        verdicts=verdicts,
        baseline_tests=tests,
        ever_failed=frozenset({*ever_failed, *failed}),
        failed_at_baseline=frozenset(failed),
    )
