"""Makes one report of a command's runs, and of the JUnit files that it wrote itself."""

import re
from collections import defaultdict
from dataclasses import replace

from donewhen.goal.runners.report import Case, Report

NO_REPORT = "no test runner that donewhen knows ran, and no JUnit report was written during this run"


def joined(runs: list[Report | str]) -> Report | str:
    """Return the runs as one report. If one of them has no report, return why instead."""
    whole = Report()
    for run in runs:
        if isinstance(run, str):
            return run
        whole.cases += run.cases
        whole.errors += run.errors
        whole.has_reruns |= run.has_reruns
    return whole if runs else NO_REPORT


def with_junit(written: Report, runs: list[Report | str], *, add_others: bool) -> Report | str:
    """Return the JUnit report under its own names, with what the runs behind it know and JUnit cannot say.

    Of a run that it does not hold, the failures always count, and with `add_others` the other tests do too.
    """
    if unfinished := [run for run in runs if isinstance(run, str)]:
        return unfinished[0]
    finished = [run for run in runs if isinstance(run, Report)]
    by_name: dict[str, list[Case]] = defaultdict(list)
    for case in (case for run in finished for case in run.cases if not case.stands_for):
        for name in {_words(case.title), _words(case.name), _words(case.function)}:
            by_name[name].append(case)
    cases = [
        _corrected(case, by_name.get(_words(case.title)) or by_name.get(_words(case.name))) for case in written.cases
    ]
    errors = written.errors + [error for run in finished for error in run.errors]
    for run in finished:
        if not _holds(written, run):
            cases += run.cases if add_others else run.having("failed")
    return replace(written, cases=cases, errors=list(dict.fromkeys(errors)))


def _words(name: str) -> str:
    """Return a name without the marks between its groups, which differ from reporter to reporter."""
    return " ".join(re.sub(r" [>›] |::", " ", name).split())


def _corrected(case: Case, twins: list[Case] | None) -> Case:
    """Return a JUnit case with the file and the result that the runner gave its tests of that name."""
    if not twins or case.stands_for:
        return case
    if len({(twin.file, twin.function) for twin in twins}) == 1:
        twin = twins[0]
        case = replace(case, file=twin.file or case.file, function=twin.function, by_subtests=twin.by_subtests)
    results = {twin.result for twin in twins}
    if case.result == "passed" and "flaky" in results:
        return replace(case, result="flaky")
    if case.result == "passed" and results == {"skipped"}:  # a todo, or an expected failure
        return replace(case, result="skipped")
    return case


def _holds(written: Report, run: Report) -> bool:
    """Tell whether the JUnit report was written by this run."""
    titles = {case.title for case in written.cases}
    tests = [case for case in run.cases if case.result != "skipped" and not case.stands_for]
    if run.runner == "pytest":
        return any(case.title in titles for case in run.cases)
    # A reporter may wrap a test's name in a template of the project's own.
    names = "\n".join(titles)
    sample = tests[:200]
    return 2 * sum(case.function in names for case in sample) > len(sample) or not sample
