"""A goal with a scripted examiner, audited with no server."""

import json

from donewhen.agents.consult import Allowance
from donewhen.proof.examination import Examination
from donewhen.proof.options import AuditOptions
from support import PYTEST, row


def says(verdict, *findings):
    """A shell command that ends a review."""
    return f"echo '{json.dumps({'verdict': verdict, 'findings': findings})}'"


def examined_by(project, script, check=PYTEST, goal=None, **side_files):
    for name, content in side_files.items():
        (project.side / name).write_text(content)
    return project.goal(check, examiner=project.agent(script, "examiner"), **goal or {}).commit()


class Exam:
    """Audits a goal time after time, and carries the examination and the opinions along as the loop does."""

    def __init__(self, goal, tokens=1000, **options):
        self.goal = goal
        self.options = {"allowance": Allowance(tokens, wait=60)} | options
        self.kept = Examination()
        self.opinions = {}
        self.saved = []

    def after(self, script, *disputes):
        """Return the row `examination` after an agent has run the script."""
        options = AuditOptions(
            examination=self.kept.raising(disputes),
            opinions=self.opinions,
            on_examined=lambda examination, spent: self.saved.append(examination),
            **self.options,
        )
        self.report = self.goal.after(script, options)
        self.kept = Examination.read(json.loads(json.dumps(self.report.examination.dump())))
        self.opinions |= self.report.opinions
        return row(self.report, "examination")

    def again(self, *disputes):
        return self.after("true", *disputes)
