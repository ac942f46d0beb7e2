"""The last part of an audit: once all else is proved, each review is asked, or recalled for this tree."""

import functools
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from donewhen.agents import Agent
from donewhen.agents.action import Action
from donewhen.agents.base import Usage
from donewhen.checks.base import Check, Verdict
from donewhen.copies.copy import CopyError
from donewhen.proof.copies import Copies
from donewhen.proof.reviewer import Allowance, NoOpinion, ask
from donewhen.proof.rows import Finding, Opinion, Row
from donewhen.system import text

ONLY_OPINIONS = "a model's opinion cannot be a goal's only evidence. Add a required check of another kind"


class Reviews:
    def __init__(self, copies: Copies, kept: Mapping[str, Opinion], allowance: Allowance | None) -> None:
        """With no `allowance`, nobody is asked."""
        self.opinions: dict[str, Opinion] = {}
        """Those that this audit rests on."""
        self.usage = Usage()
        self._copies, self._kept, self._allowance, self._began = copies, kept, allowance, time.monotonic()

    def of(self, rows: list[Row], gate: Callable[[str, Callable[[], Row]], Row]) -> list[Row]:
        required = [finding for row in rows if row.requirement.required for finding in row.findings]
        if all(check.question for check in self._copies.goal.required_checks):
            refusal = Verdict("missing", ONLY_OPINIONS, "A person must change the goal.", unfalsifiable=True)
            return [_with(row, lambda check: refusal) for row in rows]
        if not all(f.verdict.status == "proved" or f.is_signoff or f.is_review for f in required):
            return rows
        return [
            gate(f"{row.id} · review", functools.partial(_with, row, self._verdict))
            if any(finding.is_review for finding in row.findings)
            else row
            for row in rows
        ]

    def _verdict(self, check: Check) -> Verdict:
        key = f"{self._copies.context.tree.id} {check.key}"
        opinion = self._kept.get(key) or self.opinions.get(key)
        try:
            opinion = opinion or self._opinion(check)
        except (NoOpinion, CopyError) as error:
            action = "Change nothing for this. The reviewer is asked again at the next audit."
            return Verdict("missing", f"the reviewer gave no verdict: {error}", action, fingerprint="no verdict")
        self.opinions[key] = opinion
        return _as_verdict(opinion)

    def _opinion(self, check: Check) -> Opinion:
        agent, workspace = check.reviewer(self._copies.goal.agents), self._copies.context.workspace
        assert agent
        tree = workspace.survey().id
        for _ in range(check.repeat):
            opinion = self._asked(agent, check)
            if opinion.verdict == "fail" or opinion.findings:
                break
        if workspace.survey().id != tree:
            raise NoOpinion("the workspace changed while it was being reviewed")
        return opinion

    def _asked(self, agent: Agent, check: Check) -> Opinion:
        allowance, before = self._allowance, self.usage
        if allowance is None:
            raise NoOpinion("it was not asked in this audit")
        seconds = allowance.seconds - (time.monotonic() - self._began)
        if allowance.is_spent_by(before) or seconds <= 0:
            raise NoOpinion("the goal's budget is spent, so it was not asked")

        def watch(action: Action, activity: str) -> str | None:
            self.usage = before + action.usage
            return "the goal's budget is spent" if allowance.is_spent_by(self.usage) else None

        cost_left = allowance.cost and allowance.cost - (before.cost_usd or 0)
        return ask(agent, check.question or "", self._copies, min(check.timeout, seconds), cost_left, watch)


def _with(row: Row, verdict: Callable[[Check], Verdict]) -> Row:
    """The row, with a verdict for each of its reviews."""
    findings = (Finding(f.check, verdict(f.check)) if f.check and f.is_review else f for f in row.findings)
    return replace(row, findings=tuple(findings))


def _as_verdict(opinion: Opinion) -> Verdict:
    """The fingerprint leaves out the wording, which is never new evidence."""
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
