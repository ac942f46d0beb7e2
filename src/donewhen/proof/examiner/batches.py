"""Examinations that run together are one check, which the lab can run in any variant and the trials can try."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import InstanceOf

from donewhen.goal.checks.base import Suite, Verdict
from donewhen.goal.checks.tests import Tests
from donewhen.goal.runners.report import Report
from donewhen.proof import trials
from donewhen.proof.baseline.known_tests import KnownTests
from donewhen.proof.changes.changed_tests import changed_tests
from donewhen.proof.changes.reverting import reverted
from donewhen.proof.evidence import Evidence
from donewhen.proof.examination import Examination
from donewhen.proof.examiner import running
from donewhen.proof.examiner.collisions import collide
from donewhen.proof.examiner.marking import marked
from donewhen.proof.examiner.running import Results
from donewhen.proof.lab import TODAY, CheckOfCopies, Lab, Variant
from donewhen.proof.new_tests import NewFile, TestSet
from donewhen.proof.rows import Finding
from donewhen.proof.trials.base import run_trials
from donewhen.system import files, text


@dataclass(frozen=True)
class Batch:
    """Examinations whose files do not collide."""

    command: Tests
    work: Variant
    """The tree that the tests are laid over."""
    exams: Mapping[str, Examination]
    """Each by the prefix of its tests' names."""

    @property
    def tests(self) -> TestSet:
        return TestSet({path: file for exam in self.exams.values() for path, file in exam.test_set.items()})

    def run(self, lab: Lab, variant: Variant = TODAY) -> Results:
        """Run the tests on a variant of the work. It may give one of their files another content."""
        tests = self.tests
        tests.update({path: NewFile(content) for path, content in variant.written if path in tests})
        written = tuple((path, content) for path, content in variant.written if path not in tests)
        variant = replace(variant, swapped=variant.swapped | self.work.swapped, written=self.work.written + written)
        return running.run(self.command, tests, lab, variant)

    def verdict(self, results: Results) -> Verdict:
        exams = {prefix: marked(exam, results) for prefix, exam in self.exams.items()}
        counted = {name for exam in exams.values() for name in exam.counted}
        report = Report([each.case for name, each in results.outcomes.items() if name in counted])
        if failing := [prefix + name for prefix, exam in exams.items() for name in exam.failing]:
            evidence = f"the examiner's {text.listing(failing, 3)} did not pass"
            return Verdict("contradicted", evidence, exit_code=1, report=report)
        return Verdict("proved", "the examiner's tests passed", exit_code=0, report=report)

    def tried(self, results: Results, red: list[str], evidence: Evidence, lab: Lab) -> Finding:
        """Put a pass through the trials. `red` are the tests that have turned green with this work."""
        check = _BatchCheck(examinations=list(self.exams), batch=self)
        verdict = self.verdict(results)
        evidence = replace(
            evidence,
            verdicts={**evidence.verdicts, check.key: verdict},
            baseline_tests={check.key: KnownTests(ran=dict.fromkeys(results.outcomes, 1), failed=red)},
            laid_over=self.tests.contents,
        )
        return replace(run_trials(Finding(check, verdict), trials.OF_AN_EXAMINATION, evidence, lab), check=None)


class _BatchCheck(CheckOfCopies):
    examinations: list[str]
    batch: InstanceOf[Batch]

    kind: ClassVar = "examinations"

    @property
    def key(self) -> str:
        return files.digest([self.kind, *self.examinations], 12)

    @property
    def suite(self) -> Suite:
        return self.batch.command.suite

    def judge_in(self, lab: Lab, variant: Variant) -> Verdict:
        return self.batch.verdict(self.batch.run(lab, variant))


def in_batches(exams: Mapping[str, Examination], command: Tests, work: Variant) -> list[Batch]:
    """Put each examination that has files in the first batch with which it does not collide."""
    groups: list[tuple[dict[str, Examination], TestSet]] = []
    for prefix, exam in exams.items():
        if tests := exam.test_set:
            group = next((group for group in groups if not collide(tests, group[1])), None)
            if group is None:
                groups.append(group := ({}, TestSet()))
            group[0][prefix] = exam
            group[1].update(tests)
    return [Batch(command, work, members) for members, _ in groups]


def without_the_agents_tests(evidence: Evidence, lab: Lab) -> Variant:
    """Return the work without its changes to tests, helpers and settings, since those can patch the code.

    What the objective names is the work itself. It stays, and so does what the baseline's tests cannot do without.
    """
    needed = {path for check in evidence.goal.test_checks for path in changed_tests(check, evidence, lab).needed}
    added = [path for path in evidence.added_tests if path not in evidence.goal.objective]
    return reverted(evidence.edited_tests.union(added) - needed, evidence)
