"""Finds the tests that remain, and check less than the baseline's did."""

import re
from pathlib import PurePosixPath

from donewhen.proof.changes.successors import short_name
from donewhen.proof.evidence import Evidence
from donewhen.proof.syntax.assertions import Routine, Suite
from donewhen.proof.syntax.examples import example_routines
from donewhen.proof.syntax.inline import is_document
from donewhen.proof.syntax.languages import language_of
from donewhen.proof.syntax.losses import Loss, losses
from donewhen.proof.versions import Version


def weakened_tests(evidence: Evidence) -> dict[str, list[Loss]]:
    """Return, by path, the tests and helpers that have lost assertions with nothing in their place."""
    if not evidence.edited_tests:
        return {}
    changed = sorted({*evidence.edited_tests, *evidence.added_tests})
    helpers = {path: evidence.now.content(path) for path in _files_with_helpers(changed, evidence)}
    old, now = (_routines(changed, version, helpers, evidence) for version in (evidence.old, evidence.now))
    by_path: dict[str, list[Loss]] = {}
    for loss in losses(old, now):
        if (loss.surely_remains or _ran_today(loss, evidence)) and not _may_be_removed(loss, evidence):
            by_path.setdefault(loss.path, []).append(loss)
    return by_path


def _routines(changed: list[str], version: Version, helpers: dict[str, bytes], evidence: Evidence) -> list[Routine]:
    contents = {path: version.content(path) for path in changed if language_of(path) or is_document(path)}
    suite = Suite(contents | helpers, sources=evidence.inline_tests)
    found = [routine for path in contents for routine in suite.routines(path)]
    return found + [routine for path, content in contents.items() for routine in example_routines(path, content)]


def _files_with_helpers(changed: list[str], evidence: Evidence) -> list[str]:
    """Return the unchanged test files that the changed ones name, or share their scope with, and so may call."""
    code = [path for path in changed if language_of(path)]
    both_sides = b" ".join(version.content(path) for path in code for version in (evidence.old, evidence.now))
    mentioned = set(re.findall(r"[\w-]+", both_sides.decode(errors="replace")))
    go_packages = {PurePosixPath(path).parent for path in code if path.endswith(".go")}

    def is_within_reach(file: PurePosixPath) -> bool:
        if file.suffix == ".go" and file.parent in go_packages:
            return True
        is_named_by_folder = file.stem in ("__init__", "index", "mod") or file.suffix == ".go"
        name = file.parent.name if is_named_by_folder else file.name.partition(".")[0]
        return name in mentioned or name == "conftest"

    tests = filter(evidence.protected.is_test, evidence.protected.digests.keys() - set(changed))
    return sorted(path for path in tests if language_of(path) and is_within_reach(PurePosixPath(path)))


def _ran_today(loss: Loss, evidence: Evidence) -> bool:
    """Return whether a runner passed a test of this name from this file."""
    reports = [verdict.report for verdict in evidence.verdicts.values() if verdict.report]
    for case in (case for report in reports for case in report.having("passed", "flaky")):
        if case.file != loss.path and loss.path not in case.title:
            continue
        if loss.name in (case.function, *re.split(r"\W+", case.name)) and all(
            each in case.title for each in loss.scope
        ):
            return True
    return False


def _may_be_removed(loss: Loss, evidence: Evidence) -> bool:
    """Return whether `may_remove` names the test, which may then lose a part as well as the whole."""
    for check in evidence.goal.checks:
        suite = check.suite
        report = evidence.verdicts[check.key].report
        if not (suite and suite.may_remove and report):
            continue
        for case in report.cases:
            if suite.lets_go(case.id) and case.file in (loss.path, ""):
                tests = evidence.now.named(short_name(case.id), loss.path)
                if any((test.scope, test.name) == (loss.scope, loss.name) for test in tests):
                    return True
    return False
