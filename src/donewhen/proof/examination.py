"""What a goal remembers of its examination: the tests, and what has been said about them."""

import base64
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from donewhen.proof.syntax.tests import tests_in
from donewhen.result import Disputed
from donewhen.system import text
from donewhen.value import Stored

ATTEMPTS = 3

Stage = Literal["raised", "withdrawn", "kept", "upheld", "dismissed"]
"""The agent raises a dispute. The examiner withdraws the test or keeps it. A person upholds or dismisses a kept one."""


@dataclass
class Results:
    """Tests are known by their ids. A file that cannot be built or loaded stands for its tests, under its path."""

    said: str
    """What the run as a whole came to."""
    homes: dict[str, str] = field(default_factory=dict)
    """The file of each test that the runner has reported."""
    passed: set[str] = field(default_factory=set)
    failed: dict[str, str] = field(default_factory=dict)
    """How each failed."""

    @property
    def ran(self) -> list[str]:
        return [
            name for name, path in self.homes.items() if name != path and (name in self.passed or name in self.failed)
        ]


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
    objective: str = ""
    """A digest of the objective that the tests were written for."""
    encoded: dict[str, str] = field(default_factory=dict)
    """The test files and their data, in base64."""
    attempts: int = 0
    objection: str = ""
    """Why the last attempt gave no test that runs."""
    tests: dict[str, str] = field(default_factory=dict)
    """The file of each test, once some have been seen to run. A file that does not load stands for its tests."""
    red_at_baseline: tuple[str, ...] = ()
    failing: dict[str, str] = field(default_factory=dict)
    """How each test failed when they last ran."""
    disputes: dict[str, Dispute] = field(default_factory=dict)

    @property
    def files(self) -> dict[str, bytes]:
        return {path: base64.b64decode(content) for path, content in self.encoded.items()}

    def with_files(self, files: Mapping[str, bytes]) -> Self:
        return replace(self, encoded={path: base64.b64encode(content).decode() for path, content in files.items()})

    def at(self, *stages: Stage) -> dict[str, Dispute]:
        return {name: dispute for name, dispute in self.disputes.items() if dispute.stage in stages}

    @property
    def disputed(self) -> list[Disputed]:
        """The failing tests on which a person must rule."""
        kept = {name: dispute for name, dispute in self.at("kept").items() if name in self.failing}
        return [Disputed(test=name, failure=d.failure, agent=d.reason, examiner=d.answer) for name, d in kept.items()]

    @property
    def let_go(self) -> set[str]:
        return set(self.at("withdrawn", "dismissed"))

    def after(self, results: Results) -> Self:
        """Note a run on the work. A test that ran before and does not now has failed, unless its whole file has."""
        loading = {results.homes[name] for name in results.ran}
        reported = {
            name: path for name, path in results.homes.items() if name in results.passed or name in results.failed
        }
        tests = {name: path for name, path in (self.tests | reported).items() if name not in loading}
        failing = dict(results.failed)
        for name, path in tests.items():
            if name not in reported and path not in results.failed and path not in self.let_go:
                failing[name] = f"it did not run: {text.one_line(results.said)}"
        return replace(
            self, tests=tests, failing={name: how for name, how in failing.items() if name not in self.let_go}
        )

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
        disputes = dict(self.disputes)
        for name in names:
            old = disputes.get(name, Dispute(stage, "", self.failing.get(name, "")))
            disputes[name] = replace(old, stage=stage, answer=answer or old.answer, person=person)
        ruled = replace(self, disputes=disputes)
        return replace(ruled, failing={name: how for name, how in self.failing.items() if name not in ruled.let_go})

    def resumed(self) -> Self:
        """A person who resumes upholds the tests that were kept, and lets an examiner that gave none try again."""
        return replace(self.ruling(self.at("kept"), "upheld"), attempts=0)


def is_named(title: str, given: str) -> bool:
    """Tell whether somebody means this test. They may leave out its file, its class, its parameters and its subtest."""
    wanted = _words(re.sub(r"\.py(?=::)", "", given))  # pytest prints a path where its report has a module
    whole = _words(title)
    forms = (whole, _words(title.partition("[")[0]), _words(re.sub(r"(::Test\w*)/.*", r"\1", title)))
    return bool(wanted) and any(form[-len(wanted) :] == wanted for form in forms)


def _words(name: str) -> list[str]:
    return [word.strip() for word in re.split(r"::| > |[./]", name.strip(" `'\"")) if word.strip()]


def source_of(exam: Examination, names: list[str]) -> list[str]:
    """Return the source of these tests, below the lines with which their files begin."""
    parts = []
    for path, content in exam.files.items():
        lines, tests = content.decode(errors="replace").splitlines(), tests_in(path, content) or []
        starts = sorted({_first_line(lines, test.line - 1) for test in tests})
        wanted = {
            _first_line(lines, test.line - 1)
            for test in tests
            if any(test.answers_to(name.rpartition("::")[2]) or is_named(name, test.name) for name in names)
        }
        if path in names:
            parts += [f"--- {path}", *lines]
        elif wanted:
            ends = dict(zip(starts, [*starts[1:], len(lines)], strict=True))
            parts += [
                f"--- {path}",
                *lines[: starts[0]],
                *(line for at in sorted(wanted) for line in lines[at : ends[at]]),
            ]
    return parts


def _first_line(lines: list[str], at: int) -> int:
    """Go up from a test's own line to its decorators and comments."""
    while at > 0 and re.match(r"\s*(@|#|//)", lines[at - 1]):
        at -= 1
    return at
