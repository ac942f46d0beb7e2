"""Reads the results of a run into an examination: which tests it has, which were red, and which fall short."""

from dataclasses import replace

from donewhen.proof.examination import Examination
from donewhen.proof.examiner.running import Results
from donewhen.proof.syntax.tests import tests_in
from donewhen.system import text


def can_judge(before: Results, now: Results) -> bool:
    """Tell whether new tests can judge the work, from their runs on the baseline and on the work.

    Work that hangs or crashes under them is to blame itself, and must not get tamer tests by that.
    """
    return before.has_run_a_test or now.has_run_a_test or bool(before.outcomes and not now.outcomes)


def why_none_ran(before: Results) -> str:
    """Return the objection to tests that run on neither side. It quotes only the baseline, since the work is secret."""
    causes = [f"{name}: {how}" for name, how in before.shortfalls.items()] or dict.fromkeys(before.said.values())
    said = "none of the tests ran, on the finished work or on the project as it was. On the latter: "
    return text.safe(said + "\n".join(causes))


def taking(exam: Examination, before: Results, now: Results) -> Examination:
    """Return the examination with its list of tests, from their first runs on the baseline and on the work."""
    tests = {name: each.path for name, each in now.outcomes.items()}
    functions = {(each.path, each.case.function) for each in now.outcomes.values()}
    declared = {path: tests_in(path, content) or [] for path, content in exam.files.items()}
    for name, each in before.outcomes.items():
        # A run of the old code also names hooks that failed, and parameters that the work has replaced.
        is_declared = any(test.answers_to(each.case.function) for test in declared[each.path])
        if is_declared and (each.path, each.case.function) not in functions:
            tests[name] = each.path
    tests |= {each.path: each.path for each in before.outcomes.values() if each.path not in tests.values()}

    red = [name for name, each in before.outcomes.items() if not each.case.passed]
    red_files = {before.outcomes[name].path for name in red}
    red += [name for name, path in tests.items() if path in red_files and name not in before.outcomes]
    return replace(exam, tests=tests, red_at_baseline=tuple(red))


def marked(exam: Examination, results: Results) -> Examination:
    """Return the examination after a run on the work. A test that gave no result has failed, unless its file has."""
    outcomes = results.of(exam.test_set).outcomes
    loaded = {each.path for name, each in outcomes.items() if name != each.path}
    tests = exam.tests | {name: each.path for name, each in outcomes.items()}
    exam = replace(exam, tests={name: path for name, path in tests.items() if name not in loaded or name in outcomes})
    failing = {}
    for name in exam.counted:
        path = exam.tests[name]
        if name in outcomes:
            failing[name] = outcomes[name].shortfall
        elif path not in outcomes:
            failing[name] = f"it gave no result: {text.one_line(results.said.get(path, ''))}"
    if not any(failing.values()):
        failing = {path: text.one_line(error, 1000) for path, error in results.errors.items() if path in loaded}
    return replace(exam, failing={name: how for name, how in failing.items() if how})
