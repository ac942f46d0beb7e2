"""`review`: a model that may only read finds nothing against the work. proof/reviews.py does the asking."""

from typing import ClassVar, Self

from pydantic import model_validator

from donewhen.agents import Agent, AnyAgent
from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.options import OptionError, Text


class Review(Check):
    review: Text
    """A question for a model, which sees the objective and the diff."""
    by: AnyAgent | None = None
    """The reviewer, as in `agents`. The default is the ladder's last."""

    kind: ClassVar = "review"

    @model_validator(mode="after")
    def _is_in_no_trial(self) -> Self:
        if self.fails_when:
            raise OptionError("a review never runs in a trial. Remove it", "fails_when")
        return self

    @property
    def question(self) -> str:
        return self.review

    @property
    def is_for_a_planner(self) -> bool:
        return False

    def reviewer(self, ladder: list[Agent]) -> Agent | None:
        return self.by or next(reversed(ladder), None)

    def judge(self, context: CheckContext) -> Verdict:
        """Return the verdict that stands until the reviewer is asked."""
        action = "Prove the other checks. The reviewer is asked then."
        return Verdict("missing", "the reviewer is asked once the other checks are proved", action)
