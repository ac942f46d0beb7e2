"""What an audit is told beyond the goal, the workspace and the baseline."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from donewhen.agents.base import Usage
from donewhen.agents.consult import Allowance
from donewhen.goal import confinement
from donewhen.goal.checks.context import CheckContext, Signature
from donewhen.goal.load import GoalFile
from donewhen.proof.baseline.baseline import Baseline, stamps
from donewhen.proof.examination import Examination
from donewhen.proof.rows import Audit, Opinion, Row
from donewhen.system import files, process
from donewhen.workspace.workspace import Tree, Workspace

Gate = Callable[[str, Callable[[], Row]], Row]
"""Runs the judging of one row, under a name."""


@dataclass(frozen=True)
class AuditOptions:
    """What an audit may know beyond the goal, the workspace and the baseline."""

    env: Mapping[str, str] = field(default_factory=process.inherited_environment)
    signature: Callable[[str, str], Signature | None] = lambda requirement, statement: None
    gate: Gate = lambda name, judge: judge()
    announce: Callable[[str], None] = lambda step: None
    failed_on: Mapping[str, str] = field(default_factory=dict)
    """For each check that was ever seen to fail, the tree where it last did."""
    written: Collection[str] | None = None
    """In a drain, the files that the last action wrote."""
    approving: bool = False
    """This audit is the baseline's, so what the checks write is no offence."""
    logs: Path | None = None
    opinions: Mapping[str, Opinion] = field(default_factory=dict)
    allowance: Allowance | None = None
    """What the examiner and the reviewers may spend. With none, nobody is asked."""
    examination: Examination = field(default_factory=Examination)
    """What the goal remembers of its examiner, with the disputes that the last action raised."""
    earlier_examinations: Mapping[str, Examination] = field(default_factory=dict)
    """The examinations of a list's finished tasks, by their ids. Their tests must still pass."""
    asks_the_examiner: bool = True
    """If false, only the tests that it has written already are run."""
    on_examined: Callable[[Examination, Usage], None] = lambda examination, spent: None
    """Is called whenever the examiner has been paid for something, with all that this audit has spent."""
    has_acted_well: bool = True
    """Whether the last action, if there was one, ended well."""
    no_test: str = ""
    """The agent's reason why no test can show the work, if it gave one."""
    proof_before: Audit | None = None
    """The proof of this very tree, if there is one. `approve` takes its runs of tests in place of new ones."""

    @property
    def last_action(self) -> str | None:
        """Return the id of the latest action, which checks are told, or None if it is not known."""
        return self.env.get("DONEWHEN_RUN_ID")


def context_of(
    file: GoalFile, workspace: Workspace, baseline: Baseline | None, tree: Tree, known: AuditOptions
) -> CheckContext:
    """Return the context in which checks run in the workspace itself."""
    staleness = _staleness(file, baseline, known.written)
    place = confinement.for_checks(file, workspace, known.env)
    context = CheckContext(workspace, tree, place, file.goal.checks, staleness=staleness, logs=known.logs)
    if baseline is None:
        return context
    return replace(context, place=place.with_variables({"DONEWHEN_BASE": baseline.commit}), changes=baseline.changes)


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
