"""`tests`: the command exits 0, and the runner's report of this run shows passes and no failure."""

from dataclasses import replace
from typing import ClassVar

from donewhen.goal.checks.base import Suite, Verdict
from donewhen.goal.checks.context import Ran
from donewhen.goal.checks.run import DEFAULT_REPORT, CommandCheck
from donewhen.goal.runners.report import Report, named_by
from donewhen.options import Count, Regex, Text
from donewhen.system import files, noise, process, text


class Tests(CommandCheck):
    tests: Text
    """The project's own bash command for its tests."""
    report: Text = DEFAULT_REPORT
    """A glob of JUnit files, for a runner that donewhen cannot read by itself."""
    min_tests: Count = 1
    """How many tests must pass."""
    cases: Regex | None = None
    """Judge only the tests whose names match, and let the others fail."""
    may_remove: Regex | None = None
    """Baseline tests whose names match may vanish or be skipped."""
    may_fail: Regex | None = None
    """Tests whose names match are known to be red or flaky, and may fail."""
    fail_to_pass: bool = False
    """At least one test must pass now, and not pass on the baseline's code."""

    kind: ClassVar = "tests"
    measures_progress: ClassVar = True

    @property
    def script(self) -> str:
        return self.tests

    @property
    def wanted_report(self) -> str:
        return self.report

    @property
    def suite(self) -> Suite:
        key = files.digest([self.tests, self.report])
        return Suite(key, self.cases, self.may_fail, self.may_remove, self.fail_to_pass)

    @property
    def output(self) -> str | None:
        return None if self.report == DEFAULT_REPORT else self.report

    def read(self, ran: Ran) -> Verdict:
        whole = ran.reports[self.report]
        if isinstance(whole, Report):
            return replace(self._verdict(whole, ran), report=whole, narrowed=ran.narrowed)
        if ran.exit.code:
            return replace(self.failed(ran), unbuilt=ran.unbuilt and 0 < ran.exit.code < min(process.CANNOT_START))
        return Verdict("missing", whole, f"Make the tests run to their end, or write a JUnit report to {self.report}.")

    def _verdict(self, whole: Report, ran: Ran) -> Verdict:
        report = whole.only(self.cases)
        excused = report.excused_by(self.may_fail)
        passed = report.having("passed", "flaky")
        failed = [case for case in report.having("failed") if case not in excused]
        flaky = [case for case in report.having("flaky") if not (self.may_fail and named_by(self.may_fail, case.title))]
        if failed or report.errors:
            lines = [f"{case.title}: {case.message}" for case in failed] or report.errors
            titles = text.listing([case.title for case in failed] or list(map(text.one_line, report.errors)), 3)
            return Verdict(
                "contradicted",
                f"{len(failed)} of {len(passed) + len(failed)} failed: {titles}" if failed else titles,
                self.fix(ran),
                detail="\n".join(f"FAILED {text.one_line(line)}" for line in lines[:30]),
                fingerprint=noise.fingerprint(f"{len(passed)} passed", *(line[:1000] for line in lines)),
            )
        known = f"; {len(excused)} may fail and did: {text.listing([c.title for c in excused], 20)}" if excused else ""
        count = len(report.having("skipped"))
        if not passed and excused:
            return Verdict("missing", f"no test passed{known}", "Make at least one test run and pass.")
        if not passed:
            which = f" whose name matches `{self.cases}`" if self.cases else ""
            skipped = f" ({len(report.cases)} skipped)" if report.cases else ""
            return Verdict("missing", f"no test{which} ran{skipped}", f"Make at least one test{which} run and pass.")
        is_whole = not ran.narrowed  # a narrowed run answers for no threshold, and for no other step of the command
        if is_whole and ran.exit.code and not whole.having("failed"):
            return self.failed(ran, f"exit {ran.exit.code}, although the report shows no failure")
        if is_whole and whole.having("failed") and ran.unproved_step:
            names = text.listing([case.title for case in whole.having("failed")], 3)
            evidence = f"{ran.unproved_step}, and the tests that are allowed to fail did: {names}"
            return Verdict("weak", evidence, "Make those tests pass, or a person must give each step its own check.")
        if flaky:
            evidence = f"passed only on a rerun: {text.listing([case.title for case in flaky])}"
            return Verdict("weak", evidence, "Make these tests pass every time.")
        if is_whole and len(passed) < self.min_tests:
            evidence = f"only {text.counted(len(passed), 'test')} passed, and {self.min_tests} must"
            return Verdict("weak", evidence, f"Add real tests until {self.min_tests} pass.")
        skipped = f", {count} skipped" if count else ""
        return Verdict("proved", f"{text.counted(len(passed), 'test')} passed{skipped}{known}")
