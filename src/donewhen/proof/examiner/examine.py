"""Holds one audit's examination: it gets the tests, runs them, hears disputes, tries a pass, and asks for a review."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from donewhen.agents.base import Usage
from donewhen.agents.consult import BudgetSpent, Consultations
from donewhen.goal.checks.tests import Tests
from donewhen.goal.model import EXAMINATION
from donewhen.proof import basis, signing
from donewhen.proof.evidence import Evidence
from donewhen.proof.examination import ATTEMPTS, Examination, source_of
from donewhen.proof.examiner import marking, row, running
from donewhen.proof.examiner.agent import Examiner
from donewhen.proof.examiner.batches import Batch, in_batches, without_the_agents_tests
from donewhen.proof.examiner.running import Results
from donewhen.proof.lab import BASELINE, TODAY, Lab, Variant
from donewhen.proof.options import AuditOptions
from donewhen.proof.reviewer import CannotWork
from donewhen.proof.reviews import as_verdict
from donewhen.proof.rows import PASSES_AFTER_A_FAILURE, Finding, Opinion, Row
from donewhen.result import Change
from donewhen.system import files
from donewhen.system.patterns import SlowPattern
from donewhen.workspace.copies.copy import CopyError

_WHO_ASKS = "`run` asks it, and so does `audit --base`"

Runs = list[tuple[Batch, Results]]


class Sitting:
    """The examination in one audit. Its attributes say how it leaves things."""

    def __init__(self, evidence: Evidence, lab: Lab, options: AuditOptions) -> None:
        self._evidence = evidence
        self._lab = lab
        self._options = options
        self._goal = goal = evidence.goal
        self._examiner: Examiner | None = None
        if goal.examiner and options.allowance and options.asks_the_examiner:
            self._examiner = Examiner(goal.examiner, Consultations(options.allowance, options.announce), evidence, lab)
        self.exam = options.examination
        if goal.examiner and self.exam.objective != (objective := files.digest(goal.objective)):
            self.exam = Examination(objective)
        self.opinions: dict[str, Opinion] = {}
        """The review that the row rests on, if there is one."""
        self.needs_a_signature = False
        """Only a review could show the work, and the examiner gave no verdict."""

    @property
    def usage(self) -> Usage:
        return self._examiner.consultations.usage if self._examiner else Usage()

    @property
    def earlier(self) -> dict[str, Examination]:
        """Return the earlier examinations by their tasks' ids, with the rulings that this one holds on their tests."""
        let_go = self.exam.at("withdrawn", "dismissed")
        ruled = {}
        for task, exam in self._options.earlier_examinations.items():
            prefix = self._prefix(task)
            rulings = {name.removeprefix(prefix): each for name, each in let_go.items() if name.startswith(prefix)}
            ruled[task] = exam.with_disputes(rulings)
        return ruled

    def hold(self, others: Sequence[Row]) -> list[Row]:
        """Return the row `examination`, if the goal has one. Nothing is run or asked while `others` need work."""
        if not (self._goal.examiner or any(exam.tests for exam in self.earlier.values())):
            return []
        unproved = [finding for each in others if each.is_open for finding in each.unproved]
        is_due = all(each.is_signoff or each.is_review or each.wants_a_test for each in unproved)
        if not (is_due and self._options.has_acted_well):
            return [Row(row.REQUIREMENT, (row.waiting(),))]
        return [self._options.gate(EXAMINATION, lambda: Row(row.REQUIREMENT, self._findings(others)))]

    def _findings(self, others: Sequence[Row]) -> tuple[Finding, ...]:
        if self._goal.examiner and not self._evidence.has_baseline:
            return (row.missing("the examiner needs a baseline. Audit with --base, or run the goal"),)
        if not self._goal.test_checks:
            return (row.missing("the examiner's tests run with the command of a required `tests` check"),)
        tree = self._evidence.workspace.survey().id
        try:
            findings = [self._judge_the_tests()]
            if self._needs_a_review(findings[0], others):
                findings += self._review(others)
        except (CopyError, SlowPattern, BudgetSpent, CannotWork) as error:
            return (row.missing(f"the examination could not be held: {error}"),)
        if self._evidence.workspace.survey().id != tree:
            self.opinions = {}
            return (row.missing("the workspace changed during the examination"),)
        return tuple(findings)

    # The tests.

    @functools.cached_property
    def _command(self) -> Tests:
        """Return the goal's test command, for all the tests that it finds."""
        check = min(self._goal.test_checks, key=lambda check: bool(check.cases))
        return Tests(tests=check.tests, report=check.report, timeout=check.timeout, hidden=True)

    @functools.cached_property
    def _work(self) -> Variant:
        # With no examiner the work is finished, and a later task's tests may need the helpers of an earlier one.
        return without_the_agents_tests(self._evidence, self._lab) if self._goal.examiner else TODAY

    def _prefix(self, task: str) -> str:
        """Return what stands before the names of an earlier task's tests. The goal's own have nothing there."""
        return f"task {task}::" if task or self._goal.examiner else ""

    @property
    def _exams(self) -> dict[str, Examination]:
        """Return all that is to run, by prefix, with the goal's own examination first."""
        own = {"": self.exam} if self._goal.examiner else {}
        return own | {self._prefix(task): exam for task, exam in self.earlier.items() if exam.tests}

    def _judge_the_tests(self) -> Finding:
        may_be_luck = bool(self.exam.failing) and self.exam.failed_on in ("", self._evidence.tree.id)
        is_written = self.exam.tests or self.exam.no_test or not self._goal.examiner
        runs = self._run() if is_written else self._run_new_tests()
        if runs is None and self.exam.attempts < ATTEMPTS:
            return row.missing(f"the examiner has not been asked. {_WHO_ASKS}")
        if runs is None:
            return row.missing(f"in {ATTEMPTS} attempts the examiner wrote no test that runs: {self.exam.objection}")
        self._mark(runs)
        has_passed = not self.exam.failing
        for _ in range(PASSES_AFTER_A_FAILURE - 1):
            if may_be_luck and not self.exam.failing:
                self._mark(self._run())
        if self._examiner and self.exam.at("raised").keys() & self.exam.failing.keys():
            self._save(self._examiner.hear_disputes(self.exam))
        return row.fell_short(self.exam, varies=has_passed) if self.exam.failing else self._tried(runs)

    def _run(self) -> Runs:
        self._lab.announce("running the examiner's tests")
        return [(batch, batch.run(self._lab)) for batch in in_batches(self._exams, self._command, self._work)]

    def _run_new_tests(self) -> Runs | None:
        """Ask the examiner until it gives tests that run, or says that there are none. Return None if it does not."""
        taken = sorted({path for exam in self.earlier.values() for path in exam.encoded})
        while not self.exam.no_test:
            if self.exam.encoded and not self.exam.objection:
                before = running.run(self._command, self.exam.test_set, self._lab, BASELINE)
                runs = self._run()
                now = runs[0][1].of(self.exam.test_set)
                if marking.can_judge(before, now):
                    self.exam = marking.taking(self.exam, before, now)
                    return runs
                self.exam = replace(self.exam, objection=marking.why_none_ran(before))
            if self.exam.attempts >= ATTEMPTS or not self._examiner:
                return None
            self._save(self._examiner.write_tests(self.exam, self._command.tests, taken))
        return self._run()

    def _mark(self, runs: Runs) -> None:
        """Note which tests fall short."""
        exams = self._exams
        failing: dict[str, str] = {}
        sources: dict[str, str] = {}
        for prefix, results in ((prefix, results) for batch, results in runs for prefix in batch.exams):
            marked = marking.marked(exams[prefix], results)
            failing |= {prefix + name: how for name, how in marked.failing.items()}
            if self._goal.examiner and not prefix:
                self.exam = marked
            else:
                sources |= {prefix + name: "\n".join(source_of(marked, [name])) for name in marked.failing}
        failed_on = self._evidence.tree.id if failing else ""
        self.exam = replace(self.exam, failing=failing, failed_on=failed_on, earlier_sources=sources)

    def _tried(self, runs: Runs) -> Finding:
        """Put the passes through the trials, and return the finding on them all."""
        exams = self._exams
        changes: list[Change] = []
        for batch, results in runs:
            batch = replace(batch, exams={prefix: exams[prefix] for prefix in batch.exams})  # with today's rulings
            red = self.exam.red if self._goal.examiner and "" in batch.exams else []
            finding = batch.tried(results, red, self._evidence, self._lab)
            if finding.verdict.status != "proved":
                return replace(finding, remarks=())
            changes += finding.changes
        earlier = [exam for exam in self.earlier.values() if exam.tests]
        return replace(row.passed(self.exam, earlier, is_own=bool(self._goal.examiner)), changes=tuple(changes))

    def _save(self, exam: Examination) -> None:
        self.exam = exam
        self._options.on_examined(exam, self.usage)

    # The review.

    def _needs_a_review(self, tests: Finding, others: Sequence[Row]) -> bool:
        if not self._goal.examiner or tests.verdict.status != "proved" or tests.shows == "examined":
            return False
        is_for_the_agent = any(finding.wants_a_test for each in others if each.is_open for finding in each.unproved)
        return not is_for_the_agent and basis.basis_of(others) != "checked"

    def _review(self, others: Sequence[Row]) -> list[Finding]:
        """Return the finding on the examiner's verdict. There is none if a person must sign in its place."""
        tree = self._evidence.tree.id
        key = f"{tree} {EXAMINATION} {self.exam.objective}"
        opinion = self._options.opinions.get(key)
        is_signed = signing.signature_finding(self._goal, tree, self._options).shows
        if not (opinion or is_signed or self.exam.no_verdict_on == tree):
            if not self._examiner:
                return [row.missing(f"no test shows the work, and the examiner has not reviewed it. {_WHO_ASKS}")]
            opinion = self._examiner.review(self._command.tests, self._options.no_test)
            self._save(replace(self.exam, no_verdict_on="" if opinion else tree))
        if not opinion:
            # A person who has dismissed its test has already ruled on work that the agent's own tests show.
            self.needs_a_signature = not (self.exam.at("dismissed") and basis.basis_of(others) == "tested")
            return []
        self.opinions[key] = opinion
        verdict = as_verdict(opinion)
        return [Finding(None, verdict, shows="reviewed" if verdict.status == "proved" else None)]
