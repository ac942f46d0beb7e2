"""Makes baselines: from the workspace at approval, at an amendment, or from a commit."""

import contextlib
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from donewhen.errors import UnfalsifiableError
from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.load import GoalFile
from donewhen.goal.runners.report import Report
from donewhen.goal.terms import terms
from donewhen.proof.audit import audit
from donewhen.proof.baseline.baseline import Baseline, protect, stamps
from donewhen.proof.baseline.collected import with_collected_files
from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.baseline.known_tests import KnownTests, is_in
from donewhen.proof.baseline.protection import COLLECTED, Protection, is_test
from donewhen.proof.baseline.upstream import with_other_branches
from donewhen.proof.gathering import list_baseline_tests
from donewhen.proof.lab import Lab
from donewhen.proof.options import AuditOptions, context_of
from donewhen.proof.rows import Audit
from donewhen.system import files
from donewhen.workspace import ignore
from donewhen.workspace.copies.copy import CopyError
from donewhen.workspace.git import Git
from donewhen.workspace.workspace import Tree, Workspace


def approve(
    file: GoalFile, workspace: Workspace, known: AuditOptions, *, is_the_first: bool = True
) -> tuple[Baseline, Audit]:
    """Take the baseline, and audit it. Raises if the goal could never be refuted.

    Only a goal's first baseline takes the ignored files as the user's. A later task finds what agents have left.
    """
    before = workspace.survey()
    baseline = Baseline.take(file, workspace, before)
    head = workspace.git.resolve("HEAD") or ""
    uncommitted = {} if workspace.plain else workspace.diff(head or workspace.git("mktree"), before.whole)
    report, written = _first_audit(file, workspace, baseline, before, known)
    if is_the_first:
        IgnoredFiles(workspace).approve(report.tree, known.last_action or "", file.name)
    if written or report.tree.whole != before.whole or baseline.compare(workspace, report.tree).drift:
        baseline = replace(Baseline.take(file, workspace, report.tree, written), stamps=baseline.stamps)
    baseline = with_collected_files(baseline, workspace, report.tree, _reports(report))
    tests = {}
    failed = []
    for check, verdict in ((finding.check, finding.verdict) for finding in report.findings if finding.check):
        if check.suite and (listed := KnownTests.shown_by(verdict, baseline.protected.has_tests)) is not None:
            tests[check.suite.key] = listed.masked()
        if _has_failed(check, verdict):
            failed.append(check.key)
    made = {path: files.stamp(file.root / path) for path in report.tree.made - report.tree.ignored}
    baseline = replace(baseline, tests=tests, made=made, metrics=_values(report), failed=tuple(failed))
    baseline = with_other_branches(replace(baseline, head=head, uncommitted=uncommitted), workspace)
    return baseline, replace(report, baseline=baseline.commit)


def amend(
    file: GoalFile, workspace: Workspace, old: Baseline, agents: Collection[str], known: AuditOptions
) -> Baseline:
    """Approve the goal file and the protected paths as they stand, but for the paths that are the `agents`' work."""
    before = workspace.survey()
    known = replace(known, allowance=None, proof_before=None)  # this audit is not kept, nor what it spends
    baseline = _amended(file, workspace, old, before, agents, old.protected.exempt)
    baseline = replace(baseline, tests=_relisted(file, workspace, baseline, before, known))
    report, written = _first_audit(file, workspace, baseline, before, known)
    if written - set(baseline.protected.exempt):
        baseline = _amended(file, workspace, baseline, report.tree, agents, {*old.protected.exempt, *written})
    baseline = with_collected_files(baseline, workspace, report.tree, _reports(report))
    world = {command: value for command, value in _values(report).items() if command in _external(file)}
    return replace(baseline, metrics=world | baseline.metrics)


def _has_failed(check: Check, verdict: Verdict) -> bool:
    """Tell whether a check is red. A suite with no test yet is not, and nor is what waits for a person or a model."""
    if check.suite or check.statement or check.question:
        return verdict.status == "contradicted"
    return verdict.status != "proved" if check.path else not verdict.passed


def _reports(report: Audit) -> list[Report]:
    return [f.verdict.report for f in report.findings if f.check and f.check.suite and f.verdict.report]


def _values(report: Audit) -> dict[str, float]:
    measured = [(f.check and f.check.script, f.verdict.value) for f in report.findings]
    return {command: value for command, value in measured if command and value is not None}


def _external(file: GoalFile) -> set[str | None]:
    return {check.script for check in file.goal.checks if check.external}


def _first_audit(
    file: GoalFile, workspace: Workspace, baseline: Baseline, before: Tree, known: AuditOptions
) -> tuple[Audit, set[str]]:
    """Audit a new baseline. Also return the paths that the checks wrote, which are not to be protected."""
    protected = baseline.protected
    data = {p: files.stamp(file.root / p) for p in protected.digests if is_test(p) and not COLLECTED.search(p)}
    unlisted = set(protected.unlisted(workspace, before))
    report = audit(file, workspace, baseline, replace(known, approving=True))
    hopeless = [f"{row.id}: {f.evidence}" for row in report.open for f in row.findings if f.verdict.unfalsifiable]
    if hopeless:
        raise UnfalsifiableError("; ".join(hopeless[:5]), report.summaries)
    written = {path for path, stamp in data.items() if files.stamp(file.root / path) != stamp}
    written |= set(protected.unlisted(workspace, report.tree)) - unlisted
    return report, written | set(filter(is_test, workspace.walk(report.tree.made)))


def _amended(
    file: GoalFile, workspace: Workspace, old: Baseline, tree: Tree, agents: Collection[str], exempt: Iterable[str]
) -> Baseline:
    """Return the baseline with a person's changes to protected paths. All other work still counts as changed."""
    diff = workspace.diff(old.commit, tree.whole)
    now = protect(file, workspace, tree, exempt)
    now = replace(now, collected=old.protected.collected, submodules=old.protected.submodules)
    told_by_runners = [path for path in old.protected.digests if now.is_known_from_a_runner(path)]
    now = now.also(file.root, filter(now.kind, told_by_runners))
    theirs = [path for path in diff if path not in agents and old.protected.digests.get(path) != now.digests.get(path)]
    with workspace.index_of(old.commit) as git:
        git("update-index", "-z", "--add", "--remove", "--replace", "--stdin", given=theirs)
        commit = workspace.commit(git.write_tree(), f"{file.goal.id}: amended baseline", old.commit)
    if agents:  # the rules and the digests must not come from their files either
        with _checked_out(workspace, commit) as root:
            clean = Protection.take(file, root, workspace.files(commit), exempt)
        clean = replace(clean, collected=now.collected, submodules=now.submodules)
        digests = {path: digest for path, digest in now.digests.items() if path not in agents and clean.kind(path)}
        for path in filter(clean.kind, agents):
            same_rule = old.protected.kind(path) == clean.kind(path) != "section"
            if digest := (same_rule and old.protected.digests.get(path)) or clean.digests.get(path):
                digests[path] = digest
        now = replace(clean, digests=digests).also(file.root, [path for path in digests if path not in agents])
    texts = {path: workspace.read(old.commit, path) or b"" for path in theirs if now.is_test(path)}
    tests = {key: known.only(lambda name: not is_in(name, texts)) for key, known in old.tests.items()}
    return replace(
        old, commit=commit, protected=now, stamps=stamps(file) | old.stamps, tests=tests, terms=terms(file.goal)
    )


def _relisted(
    file: GoalFile, workspace: Workspace, baseline: Baseline, tree: Tree, known: AuditOptions
) -> dict[str, KnownTests]:
    """Return the tests of an amended baseline. Those that it knew stay, whatever has become of their command."""
    checks = {check.suite.key: check for check in file.goal.checks if check.suite}
    tests = {key: baseline.tests[key] for key in checks if key in baseline.tests}
    with Lab(file.goal, context_of(file, workspace, baseline, tree, known), baseline.commit) as lab:
        for key, check in checks.items():
            with contextlib.suppress(CopyError):  # the trial that needs the list will say so
                listed = list_baseline_tests(check, baseline, lab) if check.runs_in_copies else KnownTests()
                tests[key] = tests.get(key, KnownTests()) | listed.masked()
    new = [key for key in checks if key not in baseline.tests]
    for key in baseline.tests.keys() - checks.keys() if new else ():
        unclaimed = baseline.tests[key].only(lambda name: not any(name in each.ran for each in tests.values()))
        tests[new[0]] = tests.get(new[0], KnownTests()) | unclaimed
    return tests


@contextlib.contextmanager
def _checked_out(workspace: Workspace, commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as top, workspace.index_of(commit) as git:
        Git(workspace.repository.top, **git.env)("checkout-index", "--all", f"--prefix={top}/")
        yield Path(top, workspace.repository.prefix)


def from_revision(file: GoalFile, workspace: Workspace, revision: str) -> Baseline:
    """Return a baseline that is the merge base with `revision`, as git would check it out."""
    commit = workspace.merge_base(revision)
    tree = workspace.survey()
    paths = workspace.files(commit)
    with _checked_out(workspace, commit) as root:
        protected = Protection.take(file, root, paths)
        rules = ignore.ignore_rules(workspace, root, paths)
    # No commit holds what its own rules ignore, so the goal's `protect` can only take those files as they stand.
    ignored = ignore.ignored_by(rules, workspace.repository.prefix)
    as_they_stand = [
        path for path in protected.unlisted(workspace, tree) if protected.match_protect(path) and ignored(path)
    ]
    # Git may convert line ends on the way out. A file that has the commit's own bytes has not changed either.
    unchanged = protected.drift(file.root, []).keys() - workspace.diff(commit, tree.whole).keys()
    as_they_stand += [path for path in unchanged if workspace.read(None, path) == workspace.read(commit, path)]
    return Baseline(commit, protected.also(file.root, as_they_stand), rules).restamped(file, workspace)
