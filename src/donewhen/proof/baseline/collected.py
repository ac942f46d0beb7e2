"""Protects the files from which a runner took tests, whatever their names."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from donewhen.goal.runners.report import Case, Report
from donewhen.proof.baseline import submodules
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.syntax.languages import PYTHON, language_of
from donewhen.proof.syntax.tests import tests_in
from donewhen.workspace.workspace import Tree, Workspace


def with_collected_files(baseline: Baseline, workspace: Workspace, tree: Tree, reports: Iterable[Report]) -> Baseline:
    """Return the baseline with the test files that these reports name, and the submodules that hold them."""
    protected = baseline.protected
    cases = dict[str, list[Case]]()
    for case in (case for report in reports for case in report.cases):
        if case.file and not case.file.startswith(("/", "../")):
            cases.setdefault(case.file, []).append(case)
    new_submodules = submodules.around(workspace, cases) - set(protected.submodules)
    unknown = [path for path in cases if not COLLECTED.search(path) and not protected.is_test(path)]
    if not (unknown or new_submodules):
        return baseline

    every_submodule = sorted({*protected.submodules, *new_submodules})
    diff = submodules.diff(workspace, baseline.commit, tree.whole, every_submodule)
    inside = [path for each in every_submodule for path in submodules.files(workspace, baseline.commit, each)]
    at_baseline = {*workspace.files(baseline.commit), *inside}

    def content(path: str) -> bytes:
        if path in diff and path in at_baseline:
            return submodules.read(workspace, baseline.commit, path) or b""
        return workspace.read(None, path) or b""

    # What git ignores, such as compiled tests, is made from other files.
    in_git = [path for path in unknown if path in at_baseline or path in diff]
    found = [path for path in in_git if cases[path][0].own_file and _is_test_file(path, content(path), cases[path])]
    protected = replace(protected, collected=tuple(sorted({*protected.collected, *found})))
    protected = replace(protected, submodules=tuple(every_submodule))
    new = at_baseline.intersection([*found, *inside]) - protected.digests.keys()
    new = {path for path in new if protected.guards(workspace.root, path)}
    protected = protected.also(workspace.root, new - diff.keys())
    protected = protected.with_contents({path: content(path) for path in new & diff.keys()})
    return replace(baseline, protected=protected)


def _is_test_file(path: str, content: bytes, cases: list[Case]) -> bool:
    """Return False for source and prose that merely hold tests, in which only those tests are protected."""
    declared = tests_in(path, content)
    if b"import.meta.vitest" in content or (b">>>" in content and not declared):
        return False
    if language_of(path) is not PYTHON:
        return not all(case.stands_for for case in cases) or bool(declared)
    if declared and any(case.stands_for for case in cases):
        return True
    # A plugin may report a "test" for each source file that it lints, which the file does not define.
    defined = set(re.findall(r"\b(?:def|class)\s+(\w+)", content.decode(errors="replace"))) - {PurePosixPath(path).stem}
    return any(case.function in defined or case.classname.rpartition(".")[2] in defined for case in cases)
