"""Adds the row `examination` to an audit: it asks the examiner if need be, runs its tests, and hears disputes."""

import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from donewhen.agents import Agent
from donewhen.agents.consult import BudgetSpent, Consultations, Reply
from donewhen.goal import confinement
from donewhen.goal.checks.tests import Tests
from donewhen.goal.load import GoalFile
from donewhen.goal.model import EXAMINATION
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.examination import ATTEMPTS, Examination, Results, is_named
from donewhen.proof.examiner import row, running
from donewhen.proof.examiner.blind import blind_copy, hiding_the_work
from donewhen.proof.lab import BASELINE, Lab, Variant
from donewhen.proof.new_tests import new_tests_in
from donewhen.proof.options import AuditOptions, context_of
from donewhen.proof.patch import patch
from donewhen.proof.rows import Audit, Row
from donewhen.system import files, templates, text
from donewhen.workspace.copies.copy import Copy, CopyError
from donewhen.workspace.workspace import Workspace

MOST_BYTES = 1_000_000
LONGEST_DIFF = 100_000


class _Ruling(BaseModel, defer_build=True):
    withdraw: list[str]


class _CannotWork(Exception):
    """The examiner cannot start or log in, or was waited for in vain."""


@dataclass
class Examiner:
    file: GoalFile
    workspace: Workspace
    baseline: Baseline | None
    known: AuditOptions
    exam: Examination
    """It is brought up to date as the examiner works."""
    consultations: Consultations | None
    """With none, the examiner is not asked, and only the tests that it has written already are run."""
    save: Callable[[Examination], None] = lambda exam: None
    """Is called whenever the examiner has been paid for something."""

    def add_row(self, report: Audit, *, has_acted_well: bool = True) -> Audit:
        goal, began = self.file.goal, time.monotonic()
        if not goal.examiner:
            return report
        if self.exam.objective != (objective := files.digest(goal.objective)):
            self.exam = Examination(objective)
        unproved = [finding for each in report.open for finding in each.unproved]
        found = row.waiting()
        if has_acted_well and all(finding.is_signoff or finding.is_review for finding in unproved):
            agent = goal.examiner
            found = self.known.gate(EXAMINATION, lambda: self._row(agent, report))
        return replace(report, rows=(*report.rows, found), seconds=report.seconds + time.monotonic() - began)

    @property
    def _check(self) -> Tests:
        """Run the goal's test command, whichever of the tests its own check picks."""
        checks = sorted(self.file.goal.test_checks, key=lambda check: bool(check.cases))
        return Tests(tests=checks[0].tests, report=checks[0].report, timeout=checks[0].timeout, hidden=True)

    def _row(self, agent: Agent, report: Audit) -> Row:
        if not self.baseline:
            return row.missing("the examiner needs a baseline. Audit with --base, or run the goal")
        context = context_of(self.file, self.workspace, self.baseline, report.tree, self.known)
        # A test file that the agent has added could patch the code. In Go and Rust, others may need it to be built.
        added = [path for path, how in report.diff.items() if how == "A" and COLLECTED.search(path)]
        work = Variant(removed=frozenset(path for path in added if not path.endswith((".go", ".rs"))))
        try:
            with Lab(self.file.goal, context, self.baseline.commit) as lab:
                results = self._results(agent, report, lab, work)
                if results is None:
                    return row.missing(self._why_no_tests())
                self.exam = self.exam.after(results)
                if self.consultations and self.exam.at("raised").keys() & self.exam.failing.keys():
                    self._hear_disputes(agent, report, lab)
        except (CopyError, BudgetSpent, _CannotWork) as error:
            return row.missing(f"the examination could not be held: {error}")
        if self.workspace.survey().id != report.tree.id:
            return row.missing("the workspace changed during the examination")
        return row.judged(self.exam)

    def _why_no_tests(self) -> str:
        if self.exam.attempts < ATTEMPTS:
            return "the examiner has not been asked. `run` asks it, and so does `audit --base`"
        return f"in {ATTEMPTS} attempts the examiner wrote no test that runs: {self.exam.objection}"

    def _results(self, agent: Agent, report: Audit, lab: Lab, work: Variant) -> Results | None:
        """Run the tests on the work. Until some of them run, the examiner is asked for tests."""
        if self.exam.tests:
            counted = {path: content for path, content in self.exam.files.items() if path not in self.exam.let_go}
            return running.run(self._check, counted, lab, work)
        while True:
            if self.exam.encoded and not self.exam.objection:
                results = running.run(self._check, self.exam.files, lab, work)
                if results.ran:
                    self._take(results, running.run(self._check, self.exam.files, lab, BASELINE))
                    return results
                causes = "\n".join(f"{path}: {how}" for path, how in results.failed.items())
                self.exam = replace(self.exam, objection=text.safe(f"none of the tests ran: {causes or results.said}"))
            if self.exam.attempts >= ATTEMPTS or not self.consultations:
                return None
            self._have_tests_written(agent, report, lab)

    def _take(self, on_the_work: Results, on_the_baseline: Results) -> None:
        """A test that runs on the baseline counts even if the work makes it skip."""
        tests = {name: path for name, path in on_the_work.homes.items() if name in on_the_baseline.ran}
        self.exam = replace(self.exam, tests=tests).after(on_the_work)
        red = tuple(name for name in on_the_work.homes if name not in on_the_baseline.passed)
        self.exam = replace(self.exam, red_at_baseline=red)

    def _have_tests_written(self, agent: Agent, report: Audit, lab: Lab) -> None:
        exam = self.exam
        facts = {
            "command": self._check.tests,
            "objection": exam.objection,
            "attempt": exam.attempts + 1,
            "attempts": ATTEMPTS,
        }
        with blind_copy(self.file, self.workspace, report.tree, lab) as copy:
            before = copy.workspace.survey()
            reply = self._ask(agent, copy, "write.md.j2", facts)
            kept, dropped = new_tests_in(copy, before)
            is_too_much = sum((copy.root / path).stat().st_size for path in kept) > MOST_BYTES
            written = (
                {} if is_too_much else {path: copy.translate_back((copy.root / path).read_bytes()) for path in kept}
            )
            copy.remove([*kept, *dropped])  # the folder is used again, and stands while the agent works
        objection = ""
        if reply.failure:
            objection = f"it did not end normally: {reply.failure}"
        elif is_too_much:
            objection = "the new files are over the limit of 1 MB"
        elif not running.test_files(written):
            objection = "it left no new test file" + (
                f", and {text.listing(dropped)} had to be dropped" if dropped else ""
            )
        self.exam = replace(exam.with_files(written), attempts=exam.attempts + 1, objection=text.safe(objection))
        self.save(self.exam)

    def _hear_disputes(self, agent: Agent, report: Audit, lab: Lab) -> None:
        disputes = {name: dispute for name, dispute in self.exam.at("raised").items() if name in self.exam.failing}
        diff = text.head(patch(self.workspace, report.baseline or "", list(report.diff)[:200]), LONGEST_DIFF)
        with blind_copy(self.file, self.workspace, report.tree, lab) as copy:
            reply = self._ask(agent, copy, "dispute.md.j2", {"disputes": disputes, "diff": diff}, is_a_dispute=True)
            copy.remove(self.exam.encoded)
        answer, named = reply.action.message.partition('{"withdraw"')[0].strip(), []
        try:
            named = [] if reply.failure else _Ruling.model_validate_json(reply.last_line).withdraw
        except ValidationError:
            answer = f"its last line is no ruling: {reply.action.message or 'no output'}"
        withdrawn = [name for name in disputes if any(is_named(name, given) for given in named)]
        answer = text.one_line(reply.failure or answer or "it gave no reason", 600)
        self.exam = self.exam.ruling(disputes, "kept", answer=answer).ruling(withdrawn, "withdrawn")
        self.save(self.exam)

    def _ask(
        self, agent: Agent, copy: Copy, template: str, facts: Mapping[str, object], *, is_a_dispute: bool = False
    ) -> Reply:
        assert self.consultations
        for path, content in self.exam.files.items():
            copy.write(path, content)
        prompt = templates.render(__package__, template, objective=self.file.goal.objective, **facts)
        place = hiding_the_work(confinement.for_agent(self.file, copy.place, agent), self.file, self.workspace)
        place = place.with_variables({"DONEWHEN_DISPUTE": "1"} if is_a_dispute else {})
        with tempfile.TemporaryDirectory(dir=self.workspace.scratch) as desk:
            reply = self.consultations.ask(agent, place, prompt, Path(desk), read_only=is_a_dispute)
        if reply.action.trouble:
            copy.remove(self.exam.encoded)
            raise _CannotWork(f"{reply.action.agent}: {reply.failure}")
        return reply
