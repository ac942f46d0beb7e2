"""An audit's result: one row for each requirement."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from donewhen.agents.base import Usage
from donewhen.goal.checks.base import WORST_FIRST, Check, Verdict
from donewhen.goal.checks.context import Ran
from donewhen.goal.model import ACTION, EXAMINATION, PROTECTED_FILES, Goal, Requirement
from donewhen.proof.examination import Examination
from donewhen.result import Basis, Change, RequirementResult, Status
from donewhen.system import files, noise, text
from donewhen.value import Stored
from donewhen.workspace.workspace import Tree

Backing = Literal["", "seen to fail", "never seen to fail", "judged by the agent's own tests"]

_BACKING_IN_WORDS = {
    "seen to fail": "this check was earlier seen to fail",
    "never seen to fail": "this check was never seen to fail",
}

_BASIS_IN_WORDS: dict[Basis, str] = {
    "examined": "a test of the examiner's fails on the old code, and passes now",
    "checked": "a check that you approved failed before, and passes now",
    "reviewed": "no test shows the work, but a model read it and found the objective met",
    "signed": "no test shows the work, but a person read it and signed",
    "tested": "only the agent's own tests show the change",
    "unbroken": "the checks still pass",
}

PASSES_AFTER_A_FAILURE = 3
"""How often a command must pass on the very tree where it last failed."""
VARIES = "varies"
"""The fingerprint of a check that passes only some of the time."""


@dataclass(frozen=True)
class Finding:
    """One check's verdict. A built-in row has no check."""

    check: Check | None
    verdict: Verdict
    backing: Backing = ""
    same_as: str = ""
    """The fingerprint of an earlier result that this one only repeats."""
    needs_a_person: bool = False
    """No agent can mend it."""
    acceptable: bool = False
    """A person can accept what stands against it."""
    shows: Basis | None = None
    """How this pass shows that the objective is met, if it does."""
    wants_a_test: bool = False
    """It is weak only because no test fails on the old code. One of the examiner's would do."""
    own_word: bool = False
    """It judges a file that an agent wrote."""
    lacks_a_test: bool = False
    """No test shows the work, and it waits for a person to read it and sign `NO_TEST_STATEMENT`."""
    changes: tuple[Change, ...] = ()
    remarks: tuple[str, ...] = ()
    """What the trials that held have to add."""

    @property
    def is_signoff(self) -> bool:
        return self.lacks_a_test or bool(self.check and self.check.statement)

    @property
    def is_review(self) -> bool:
        return bool(self.check and self.check.question)

    @property
    def fingerprint(self) -> str:
        verdict = self.verdict
        if verdict.status == "proved":
            return "proved"
        return self.same_as or f"{verdict.status} {verdict.fingerprint or noise.fingerprint(verdict.evidence)}"

    @property
    def evidence(self) -> str:
        said = text.one_line(self.verdict.evidence, 600)
        if self.backing:
            said += f" ({_BACKING_IN_WORDS.get(self.backing, self.backing)})"
        if self.own_word:
            said += " (the agent's own word)"
        return "; ".join([said, *(text.one_line(remark, 600) for remark in self.remarks)])

    def rewritten(self, rewrite: Callable[[str], str]) -> "Finding":
        """Return the finding with each of its texts rewritten. The verdict's report, which is data, stays."""
        old = self.verdict
        verdict = replace(old, evidence=rewrite(old.evidence), next_action=rewrite(old.next_action))
        verdict = replace(verdict, detail=rewrite(old.detail), fingerprint=rewrite(old.fingerprint))
        changes = []
        for change in self.changes:
            texts = {"path": rewrite(change.path), "note": rewrite(change.note), "tests": [*map(rewrite, change.tests)]}
            changes.append(change.model_copy(update=texts))
        return replace(self, verdict=verdict, changes=tuple(changes), remarks=tuple(map(rewrite, self.remarks)))


@dataclass(frozen=True)
class Row:
    requirement: Requirement
    findings: tuple[Finding, ...]
    repeats: int = 1
    """How many audits in a row have ended this way."""

    @classmethod
    def built_in(cls, id: str, description: str, verdict: Verdict) -> "Row":
        return cls(Requirement(id=id, description=description), (Finding(None, verdict),))

    @property
    def id(self) -> str:
        return self.requirement.id

    @property
    def is_users(self) -> bool:
        return self.id not in (ACTION, PROTECTED_FILES)

    @property
    def worst(self) -> Finding:
        return min(self.findings, key=lambda finding: WORST_FIRST.index(finding.verdict.status))

    @property
    def status(self) -> Status:
        return self.worst.verdict.status

    @property
    def is_open(self) -> bool:
        return self.requirement.required and self.status != "proved"

    @property
    def unproved(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict.status != "proved"]

    @property
    def awaits_only_a_person(self) -> bool:
        return all(finding.needs_a_person for finding in self.unproved)

    @property
    def fingerprint(self) -> str:
        return files.digest([self.id, *(finding.fingerprint for finding in self.findings)], 12)

    @property
    def evidence(self) -> str:
        return text.head("; ".join(finding.evidence for finding in self.unproved or self.findings), 1500)

    @property
    def next_action(self) -> str:
        if self.awaits_only_a_person:
            return self.worst.verdict.next_action
        verdicts = [finding.verdict for finding in self.unproved if not finding.needs_a_person]
        verdict = min(verdicts, key=lambda verdict: WORST_FIRST.index(verdict.status))
        return text.one_line(verdict.next_action, 1000)

    def summary(self) -> RequirementResult:
        return RequirementResult(
            id=self.id,
            status=self.status,
            required=self.requirement.required,
            owner=text.one_line(self.requirement.owner),
            evidence=self.evidence,
            next_action=self.next_action,
        )


@dataclass(frozen=True)
class Opinion(Stored):
    """A reviewer's answer."""

    reviewer: str
    verdict: Literal["pass", "fail"]
    findings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Audit:
    started_on: str
    """The tree's id before the checks ran."""
    tree: Tree
    """The tree as the checks left it."""
    rows: tuple[Row, ...]
    baseline: str | None = None
    """The commit that it was held against."""
    drift: dict[str, str | None] = field(default_factory=dict)
    """The protected paths that differ from the baseline and the added tests, with their digests."""
    seconds: float = 0
    patch: str = ""
    """The diff of the changes that need a person."""
    diff: dict[str, str] = field(default_factory=dict)
    """Each path that differs from the baseline, with git's letter for how."""
    opinions: dict[str, Opinion] = field(default_factory=dict)
    """The reviewers' answers, by tree and review."""
    usage: Usage = field(default_factory=Usage)
    """What the examiner and the reviewers spent."""
    examination: Examination = field(default_factory=Examination)
    """The examination as this audit leaves it."""
    earlier_examinations: Mapping[str, Examination] = field(default_factory=dict)
    """Those of a list's finished tasks, less the tests that were withdrawn or dismissed for this work."""
    basis: Basis | None = None
    """What shows that the objective is met, if all is proved."""
    test_runs: Mapping[tuple[str, int], Ran] = field(default_factory=dict, repr=False, compare=False)
    """The runs of its `tests` commands, which the next baseline may take. They are raw, and are never stored."""

    @property
    def is_unsigned(self) -> bool:
        """Whether all that is open is a signature for work that no test can show."""
        return bool(self.open) and all(finding.lacks_a_test for row in self.open for finding in row.unproved)

    @property
    def changes(self) -> list[Change]:
        """Return one change for each path. Of several, it is one that needs a person, or else the gravest."""
        found = [change for finding in self.findings for change in finding.changes]
        found.sort(key=lambda change: (change.needs_person, change.kind in ("suspect", "discarded")))
        return sorted({change.path: change for change in found}.values(), key=lambda change: change.path)

    @property
    def completed_steps(self) -> list[str]:
        return [row.id for row in self.rows if row.is_users and row.status == "proved" and row.id != EXAMINATION]

    @property
    def summaries(self) -> list[RequirementResult]:
        return [row.summary() for row in self.rows]

    @property
    def open(self) -> list[Row]:
        return [row for row in self.rows if row.is_open]

    @property
    def findings(self) -> list[Finding]:
        return [finding for row in self.rows for finding in row.findings]

    @property
    def verdict(self) -> str:
        """Return what is open, or else the basis of the proof in words."""
        if self.open:
            return text.listing([f"{row.id} is {row.status}" for row in self.open])
        proved = "every required requirement is proved"
        if not self.basis:
            return proved
        said = f"{proved}; the basis is {self.basis}: {_BASIS_IN_WORDS[self.basis]}"
        required = [finding for row in self.rows if row.requirement.required for finding in row.findings]
        if self.basis == "unbroken" and not any(finding.backing == "seen to fail" for finding in required):
            return f"{said}, but no check was ever seen to fail"
        return said

    def masked(self) -> "Audit":
        """Return the audit with no secret in its text. Reports, `drift` and `diff` are data, and stay raw."""
        return self._with_findings(lambda finding: finding.rewritten(text.safe))

    def _with_findings(self, revise: Callable[[Finding], Finding]) -> "Audit":
        return replace(self, rows=tuple(replace(row, findings=tuple(map(revise, row.findings))) for row in self.rows))

    def public(self, goal: Goal) -> "Audit":
        """Return the audit as an agent may see it, with nothing that tells of a hidden check."""
        paths = hidden_paths(goal)

        def shown(finding: Finding) -> Finding:
            verdict = finding.verdict
            if finding.check and finding.check.hidden:
                action = "Meet the description in general, not only for the cases that you can see."
                return Finding(None, Verdict(verdict.status, f"a hidden check is {verdict.status}", action))
            changes = tuple(change for change in finding.changes if conceal(change.path, paths) == change.path)
            return replace(finding, changes=changes).rewritten(lambda words: conceal(words, paths))

        public = self._with_findings(shown)
        return public if public.changes == self.changes else replace(public, patch="")


def visible_text(goal: Goal) -> str:
    """Return the parts of the goal that an agent is shown."""
    return " ".join([goal.objective, *(str(check.stated) for check in goal.all_checks if not check.hidden)])


def hidden_paths(goal: Goal) -> list[str]:
    """Return the paths that only hidden checks name, raw and masked, with the longest first."""
    named = " ".join(str(value) for check in goal.hidden_checks for value in check.stated.values())
    visible = visible_text(goal)
    words = {word.removeprefix("./") for word in re.findall(r"[./~-]*\w[\w./~-]*", named)}
    # A bare word is a path only where something follows it as a folder.
    paths = (word if re.search(r"\w/|/\w|\w\.\w{1,4}$", word) else f"{word}/" for word in words if word not in visible)
    return sorted({each for path in paths for each in (path, text.safe(path))}, key=lambda path: (-len(path), path))


def conceal(content: str, paths: list[str]) -> str:
    """Return the text with each hidden path, and what lies below it, replaced."""
    for path in paths:
        content = re.sub(rf"(?<![\w.-]){re.escape(path)}[\w./-]*", "[hidden path]", content)
    return content
