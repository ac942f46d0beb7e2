"""Added source must not look written for the tests."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from donewhen.goal.checks.base import Check
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.evidence import Evidence, once_per_audit
from donewhen.proof.lab import Lab
from donewhen.proof.syntax.languages import language_of
from donewhen.proof.syntax.suspect import Survey, suspects
from donewhen.proof.syntax.suspect import Suspect as Finding
from donewhen.proof.trials.base import HELD, TrialResult, unless_accepted
from donewhen.system import text

_REWRITE = (
    "Write code that works for any input, whoever calls it. If the objective itself demands these lines, keep them, "
    "and end with `BLOCKED:` and the reason."
)


def suspect_source(check: Check, evidence: Evidence, lab: Lab) -> TrialResult:
    """Refute a pass of tests if the added source is fitted to them, until a person accepts its path."""
    runs_tests = check.suite or (check.script and CommandTrace(evidence.root).follow(check.script).runs_tests)
    if not (evidence.has_baseline and runs_tests):
        return HELD
    survey = _survey(evidence)
    by_path: dict[str, list[str]] = {}
    for finding in survey.blocking:
        by_path.setdefault(finding.path, []).append(_describe(finding))
    unaccepted = [said for path in by_path if not evidence.accepted_by(path) for said in by_path[path]]
    reason = f"the source looks written for the tests: {text.listing(unaccepted, 3)}"
    result = unless_accepted({path: "; ".join(said[:5]) for path, said in by_path.items()}, reason, _REWRITE, evidence)
    if unaccepted:
        return result
    remarks = []
    if doubts := [_describe(finding) for finding in survey.findings if not finding.blocks]:
        remarks.append(f"worth a look: {text.listing(doubts, 3)}")
    if unread := [f"{path} ({why})" for path, why in survey.unread.items()]:
        remarks.append(f"not searched for code written for the tests: {text.listing(unread, 3)}")
    return replace(result, reason="; ".join(remarks))


def _describe(finding: Finding) -> str:
    return f"{finding.path}:{finding.line} {finding.reason}"


@once_per_audit
def _survey(evidence: Evidence) -> Survey:
    changed = {}
    for path in sorted({*evidence.baseline.changes(evidence.workspace, evidence.tree), *evidence.diff}):
        if evidence.protected.is_test(path):
            continue
        if language_of(path):
            changed[path] = evidence.old.content(path), evidence.now.content(path)
        else:  # the survey only names it, so it need not be read
            changed[path] = b"", b"?"
    return suspects(changed, _TestFiles(evidence))


class _TestFiles(Mapping[str, bytes]):
    """The content of each test file. A file is read only if a rule asks for it."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    @functools.cached_property
    def _paths(self) -> list[str]:
        evidence = self._evidence
        protected = self._evidence.protected
        paths = dict.fromkeys(
            [*evidence.workspace.files(evidence.tree.whole), *protected.digests, *evidence.added_tests]
        )
        tests = filter(protected.is_test, paths)
        known = [path for path in tests if protected.is_test_file(path) or language_of(path)]
        return list(dict.fromkeys([*known, *evidence.laid_over]))

    def __getitem__(self, path: str) -> bytes:
        return self._evidence.now.content(path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
