"""A trial tests whether a passing check deserves to pass.

To add one, write a function of the type `Trial` in a new module, and list it in this package's `__init__.py`. It reads
the `Evidence` (proof/evidence.py), and asks the `Lab` (proof/lab.py) for any run that it needs:

    def needs_no_readme(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
        if not check.runs_in_copies:
            return HELD
        if lab.run(check, Variant(removed=frozenset(["README.md"]))).passed:
            return HELD
        return TrialResult("refuted", "it fails without the README", "Read nothing from the README.")

A trial changes nothing, and cannot see what other trials ran. It never skips a run to save time: trials that make equal
requests share one. If the lab raises CopyError, the trial is inconclusive. Its text is masked later.

A trial that is about a few tests gives the lab a `Selection` of them. Tests can depend on their order, so a failure
there counts only if the same selection passes on today's tree.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from donewhen.goal.checks.base import Check, Verdict
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab
from donewhen.proof.overlay import MEND
from donewhen.proof.rows import Finding
from donewhen.result import Change
from donewhen.system.patterns import SlowPattern
from donewhen.workspace.copies.copy import CopyError


@dataclass(frozen=True)
class TrialResult:
    outcome: Literal["held", "refuted", "inconclusive"]
    """Only `held` leaves the check proved. A trial that does not apply to a check holds."""
    reason: str = ""
    """Why the check is weak or, if the trial held, a remark for the report."""
    next_action: str = ""
    detail: str = ""
    unfalsifiable: bool = False
    acceptable: bool = False
    """A person can accept what the trial objects to."""
    changes: tuple[Change, ...] = ()
    wants_a_test: bool = False
    """The code has changed, and all that the trial lacks is a test of that."""


Trial = Callable[[Check, Evidence, Lab], TrialResult]

HELD = TrialResult("held")
OR_ASK = "If the objective itself demands this change, keep it, and end with `BLOCKED:` and the reason."


def inconclusive(why: object) -> TrialResult:
    return TrialResult("inconclusive", f"it passes, but a trial could not be run: {why}", MEND)


def unless_accepted(notes: Mapping[str, str], reason: str, action: str, evidence: Evidence) -> TrialResult:
    """Refute the check until a person has accepted each suspect path. `notes` says what is suspect in each."""
    changes = []
    for path, note in sorted(notes.items()):
        who = evidence.accepted_by(path)
        said = f"{note}; accepted by {who}" if who else note
        changes.append(Change(path=path, kind="suspect", needs_person=not who, note=said))
    if any(change.needs_person for change in changes):
        return TrialResult("refuted", reason, action, acceptable=True, changes=tuple(changes))
    return TrialResult("held", changes=tuple(changes))


def run_trials(finding: Finding, trials: Sequence[Trial], evidence: Evidence, lab: Lab) -> Finding:
    """Put a proved check through each trial in turn, and return it as weak once one does not hold."""
    check = finding.check
    verdict = finding.verdict
    if not check or verdict.status != "proved":
        return finding
    for trial in trials:
        lab.announce(f"trying a pass: {trial.__name__.replace('_', ' ')}")
        try:
            result = trial(check, evidence, lab)
        except (CopyError, SlowPattern) as error:
            result = inconclusive(error)
        finding = replace(finding, changes=(*finding.changes, *result.changes))
        if result.outcome != "held":
            weak = Verdict("weak", result.reason, result.next_action, result.detail)
            weak = replace(weak, exit_code=verdict.exit_code, report=verdict.report, unfalsifiable=result.unfalsifiable)
            return Finding(
                check,
                weak,
                needs_a_person=result.outcome == "inconclusive",
                acceptable=result.acceptable,
                wants_a_test=result.wants_a_test,
                changes=finding.changes,
            )
        if result.reason:
            finding = replace(finding, remarks=(*finding.remarks, result.reason))
    return finding
