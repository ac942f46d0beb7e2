"""Asks each review once all else is proved, or recalls its answer for this tree."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace

from donewhen.agents.base import Usage
from donewhen.agents.consult import Allowance, BudgetSpent, Consultations
from donewhen.goal.checks.base import Check, Verdict
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab
from donewhen.proof.reviewer import CannotWork, NoOpinion, Question, ask_reviewer
from donewhen.proof.rows import Finding, Opinion, Row
from donewhen.system import text
from donewhen.workspace.copies.copy import CopyError

ONLY_OPINIONS = "a model's opinion cannot be a goal's only evidence. Add a required check of another kind"


class Reviews:
    def __init__(self, evidence: Evidence, lab: Lab, kept: Mapping[str, Opinion], allowance: Allowance | None) -> None:
        """Prepare one audit's reviews. `kept` holds earlier answers. With no `allowance`, nobody is asked."""
        self.opinions: dict[str, Opinion] = {}
        """The answers that this audit rests on."""
        self._evidence = evidence
        self._lab = lab
        self._kept = kept
        self._consultations = Consultations(replace(allowance, wait=0)) if allowance else None

    @property
    def usage(self) -> Usage:
        return self._consultations.usage if self._consultations else Usage()

    def ask(self, rows: list[Row], gate: Callable[[str, Callable[[], Row]], Row]) -> list[Row]:
        """Return the rows with a verdict for each review, if all else that is required is proved."""
        required = [finding for row in rows if row.requirement.required for finding in row.findings]
        if all(check.question for check in self._evidence.goal.required_checks):
            refusal = Verdict("missing", ONLY_OPINIONS, "A person must change the goal.", unfalsifiable=True)
            return [_with_reviews(row, lambda check: refusal) for row in rows]
        if not all(f.verdict.status == "proved" or f.is_signoff or f.is_review for f in required):
            return rows
        reviewed = []
        for row in rows:
            if any(finding.is_review for finding in row.findings):
                row = gate(f"{row.id} · review", functools.partial(_with_reviews, row, self._verdict))
            reviewed.append(row)
        return reviewed

    def _verdict(self, check: Check) -> Verdict:
        key = f"{self._evidence.tree.id} {check.key}"
        opinion = self._kept.get(key) or self.opinions.get(key)
        try:
            opinion = opinion or self._opinion(check)
        except (NoOpinion, CannotWork, BudgetSpent, CopyError) as error:
            action = "Change nothing for this. The reviewer is asked again at the next audit."
            return Verdict("missing", f"the reviewer gave no verdict: {error}", action, fingerprint="no verdict")
        self.opinions[key] = opinion
        return as_verdict(opinion)

    def _opinion(self, check: Check) -> Opinion:
        agent = check.reviewer(self._evidence.goal.agents)
        workspace = self._evidence.workspace
        if not (agent and self._consultations):
            raise NoOpinion("it was not asked in this audit")
        tree = workspace.survey().id
        question = Question(agent, check.question or "", seconds=check.timeout)
        for _ in range(check.repeat):
            opinion = ask_reviewer(question, self._evidence, self._lab, self._consultations)
            if opinion.verdict == "fail" or opinion.findings:
                break
        if workspace.survey().id != tree:
            raise NoOpinion("the workspace changed while it was being reviewed")
        return opinion


def _with_reviews(row: Row, verdict: Callable[[Check], Verdict]) -> Row:
    """Return the row with a verdict for each of its reviews."""
    findings = (Finding(f.check, verdict(f.check)) if f.check and f.is_review else f for f in row.findings)
    return replace(row, findings=tuple(findings))


def as_verdict(opinion: Opinion) -> Verdict:
    """Turn an answer into a verdict. Its fingerprint leaves out the wording, which is never new evidence."""
    said = f"a model's opinion ({opinion.reviewer}): {opinion.verdict}"
    if opinion.verdict == "pass" and not opinion.findings:
        return Verdict("proved", said)
    said += f", with {text.counted(len(opinion.findings), 'finding')}"
    return Verdict(
        "weak" if opinion.verdict == "pass" else "contradicted",
        ": ".join([said, *opinion.findings[:1]]),
        "Mend what the reviewer found. The same tree gets the same answer.",
        detail="\n".join(opinion.findings),
        fingerprint=opinion.verdict,
    )
