"""`signoff`: a person has signed for the tree as it is now."""

from typing import ClassVar

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.options import Text


class Signoff(Check):
    signoff: Text
    """What a person signs for with `donewhen signoff`."""

    kind: ClassVar = "signoff"

    @property
    def statement(self) -> str:
        return self.signoff

    def judge(self, context: CheckContext) -> Verdict:
        signature = context.signature(self.signoff)
        ask = "Only a person can close this, with `donewhen signoff`."
        if signature is None:
            return Verdict("missing", f"nobody has signed: {self.signoff}", ask)
        if signature.tree != context.tree.id:
            return Verdict("weak", f"{signature.who} signed for another tree ({signature.tree[:10]})", ask)
        return Verdict("proved", f"{signature.who} signed for this tree at {signature.at}")
