"""The loop with the world left out."""

from donewhen.agents.action import Action
from donewhen.agents.base import Usage
from donewhen.goal.checks.base import Verdict
from donewhen.proof.rows import Audit, Finding, Row
from donewhen.state.loop.cursor import Cursor
from donewhen.state.loop.evidence import absorb
from donewhen.tasks.decide import first_rule_that_fits
from donewhen.workspace.workspace import Tree


class Loop:
    """It is told what each beat did. A result is the arguments of a verdict, in order or by name."""

    def __init__(self, goal, results, task=""):
        self.goal, self.cursor, self.task = goal, Cursor.new(goal), task
        self.audit(results)

    def audit(self, results):
        tree = Tree(f"tree {self.cursor.effort.iteration}", "", frozenset(), frozenset(), frozenset())
        rows = [
            Row(
                r,
                (
                    Finding(
                        r.checks[0],
                        Verdict(**result) if isinstance(result, dict) else Verdict(*result),
                        needs_a_person=r.id == "b",
                    ),
                ),
            )
            for r, result in zip(self.goal.requirements, results, strict=True)
        ]
        cursor, taken = absorb(self.cursor, Audit(tree.id, tree, tuple(rows)), self.goal, task=self.task)
        self.cursor = cursor.with_decision(first_rule_that_fits(cursor, taken))

    def beat(self, results, tokens=None, **action):
        done = Action("id", "x", self.cursor.effort.rung, usage=Usage(tokens=tokens), **{"failure": None} | action)
        self.cursor = self.cursor.start_action(done)
        self.audit(results)
        return self.outcome

    @property
    def outcome(self):
        return self.cursor.decision.outcome
