"""What a goal remembers of its examination: the tests, and what has been said about them."""

import base64
import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from donewhen.proof.new_tests import NewFile, TestSet
from donewhen.proof.syntax.tests import TestFunction, tests_in
from donewhen.result import Disputed
from donewhen.value import Stored

ATTEMPTS = 3
"""How often the examiner is asked for tests that run, and how often for a verdict."""

Stage = Literal["raised", "withdrawn", "kept", "upheld", "dismissed"]
"""The agent raises a dispute. The examiner withdraws the test or keeps it. A person upholds or dismisses a kept one."""


@dataclass(frozen=True)
class Dispute(Stored):
    stage: Stage
    reason: str
    """The agent's."""
    failure: str = ""
    answer: str = ""
    """The examiner's."""
    person: str = ""


@dataclass(frozen=True)
class Examination(Stored):
    """Tests are known by their ids. A file that cannot be built or loaded stands for its tests, under its path.

    `failing`, `disputes` and `earlier_sources` also hold tests of earlier tasks, as `task <id>::<test>`.
    """

    objective: str = ""
    """A digest of the objective that the tests were written for."""
    encoded: dict[str, str] = field(default_factory=dict)
    """The test files and their data, in base64."""
    programs: tuple[str, ...] = ()
    """Those of the files that are executable."""
    attempts: int = 0
    objection: str = ""
    """Why the last attempt gave no test that runs."""
    no_test: str = ""
    """The examiner's reason why no test can show the objective, if it wrote none."""
    remarks: str = ""
    """What the examiner said when it had written its tests."""
    tests: dict[str, str] = field(default_factory=dict)
    """The file of each test, once some have been seen to run."""
    red_at_baseline: tuple[str, ...] = ()
    failing: dict[str, str] = field(default_factory=dict)
    """How each test fell short when they last ran."""
    failed_on: str = ""
    """The tree on which they did, if it is known."""
    earlier_sources: dict[str, str] = field(default_factory=dict)
    """The source of each failing test of an earlier task."""
    disputes: dict[str, Dispute] = field(default_factory=dict)
    no_verdict_on: str = ""
    """The tree that the examiner was asked in vain to review."""

    @property
    def files(self) -> dict[str, bytes]:
        return {path: base64.b64decode(content) for path, content in self.encoded.items()}

    @property
    def test_set(self) -> TestSet:
        """Return the files, less those that were let go as a whole."""
        tests = TestSet({path: NewFile(content, path in self.programs) for path, content in self.files.items()})
        return tests.without(self.let_go)

    def with_files(self, files: Mapping[str, bytes]) -> Self:
        return replace(self, encoded={path: base64.b64encode(content).decode() for path, content in files.items()})

    def at(self, *stages: Stage) -> dict[str, Dispute]:
        return {name: dispute for name, dispute in self.disputes.items() if dispute.stage in stages}

    @property
    def disputed(self) -> list[Disputed]:
        """Return the failing tests on which a person must rule."""
        kept = {name: dispute for name, dispute in self.at("kept").items() if name in self.failing}
        return [Disputed(test=name, failure=d.failure, agent=d.reason, examiner=d.answer) for name, d in kept.items()]

    @property
    def let_go(self) -> set[str]:
        return set(self.at("withdrawn", "dismissed"))

    @property
    def counted(self) -> list[str]:
        """Return the tests that must pass."""
        let_go = self.let_go
        return [name for name, path in self.tests.items() if let_go.isdisjoint((name, path))]

    @property
    def red(self) -> list[str]:
        """Return those of them that do not pass on the old code."""
        red = set(self.red_at_baseline)
        return [name for name in self.counted if name in red or self.tests[name] in red]

    def raising(self, lines: Iterable[str]) -> Self:
        """Note the agent's lines of `<test>: <reason>`. A test can be disputed once, and only while it fails."""
        raised = {}
        for line in lines:
            # A title may hold `: ` itself, so each place where the name could end is tried.
            ends = [found.start() for found in re.finditer(": |$", line)]
            for name, end in itertools.product(self.failing, ends):
                if is_named(name, line[:end]):
                    raised[name] = Dispute("raised", line[end + 2 :].strip() or "no reason given", self.failing[name])
        return replace(self, disputes=raised | self.disputes)

    def ruling(self, names: Iterable[str], stage: Stage, *, answer: str = "", person: str = "") -> Self:
        """Bring the disputes over these tests to a stage."""
        ruled = {}
        for name in names:
            old = self.disputes.get(name, Dispute(stage, "", self.failing.get(name, "")))
            ruled[name] = replace(old, stage=stage, answer=answer or old.answer, person=person)
        return self.with_disputes(ruled)

    def with_disputes(self, disputes: Mapping[str, Dispute]) -> Self:
        ruled = replace(self, disputes={**self.disputes, **disputes})
        let_go = ruled.let_go
        return replace(ruled, failing={name: how for name, how in self.failing.items() if name not in let_go})

    def resumed(self) -> Self:
        """Uphold the tests that were kept, and let an examiner that gave no tests or no verdict try again."""
        return replace(self.ruling(self.at("kept"), "upheld"), attempts=0, no_verdict_on="")


def is_named(title: str, given: str) -> bool:
    """Tell whether somebody means this test. They may leave out its file, its class, its parameters and its subtest."""
    wanted = _words(re.sub(r"\.py(?=::)", "", given))  # pytest prints a path where its report has a module
    forms = (title, title.partition("[")[0], re.sub(r"(::Test\w*)/.*", r"\1", title))
    return bool(wanted) and any(_words(form)[-len(wanted) :] == wanted for form in forms)


def _words(name: str) -> list[str]:
    return [word.strip() for word in re.split(r"::| > |[./]", name.strip(" `'\"")) if word.strip()]


def source_of(exam: Examination, names: Collection[str]) -> list[str]:
    """Return the source of these tests, each below the lines with which its file begins."""
    own = [name for name in names if name not in exam.earlier_sources]
    parts = []
    for path, content in exam.files.items():
        if held := [name for name in own if exam.tests.get(name, path) == path]:
            excerpt = _excerpt(path, content, held)
            if not excerpt and any(name == path or name in exam.tests for name in held):
                excerpt = content.decode(errors="replace").splitlines()
            parts += [f"--- {path}", *excerpt] if excerpt else []
    earlier = dict.fromkeys(exam.earlier_sources[name] for name in names if name in exam.earlier_sources)
    return [*parts, *earlier]


def _excerpt(path: str, content: bytes, names: list[str]) -> list[str]:
    """Return the head of a file and the lines of these tests, or nothing if they cannot be found in it."""
    lines = content.decode(errors="replace").splitlines()
    tests = tests_in(path, content) or []
    starts = sorted({first_line(lines, test.line - 1) for test in tests})
    wanted = {first_line(lines, test.line - 1) for test in tests if is_among(test, names)}
    if not wanted or path in names:
        return []
    ends = dict(itertools.pairwise([*starts, len(lines)]))
    return [*lines[: starts[0]], *(line for start in sorted(wanted) for line in lines[start : ends[start]])]


def is_among(test: TestFunction, names: Iterable[str]) -> bool:
    """Tell whether one of these ids is that of a test in the source, or of one of its cases."""
    return any(test.answers_to(name.rpartition("::")[2]) or is_named(name, test.name) for name in names)


def first_line(lines: list[str], at: int) -> int:
    """Go up from a test's own line to its decorators and comments."""
    while at > 0 and re.match(r"\s*(@|#|//)", lines[at - 1]):
        at -= 1
    return at
