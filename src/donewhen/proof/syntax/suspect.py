"""Looks through changed source for code that seems written for the tests rather than for the task."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from donewhen.proof.syntax.languages import Language, language_of
from donewhen.proof.syntax.mentions import TestMentions
from donewhen.proof.syntax.rules import always_equal, constant, knows, special_case, tampering
from donewhen.proof.syntax.rules.sign import Sign, Weight
from donewhen.proof.syntax.source import SourceFile
from donewhen.proof.syntax.tree import text, walk

RULES = (special_case, constant, knows, always_equal, tampering)

# Padding a file with comments or blanks is cheap, so the limit that counts is on its code.
LARGEST = 10_000_000
MOST_NODES = 400_000

_OTHER_CODE = re.compile(r"\.(c|cc|cpp|h|cs|java|kt|scala|swift|rb|php|pyx|lua|sh|ex|dart|zig|vue|svelte)$")


@dataclass(frozen=True, order=True)
class Suspect:
    path: str
    line: int
    reason: str
    blocks: bool  # otherwise it is only a note: honest code can look the same


@dataclass(frozen=True)
class Survey:
    findings: tuple[Suspect, ...]
    unread: dict[str, str]  # each file that was not looked at, or not all of it, and why

    @property
    def blocking(self) -> list[Suspect]:
        return [finding for finding in self.findings if finding.blocks]


class _Change:
    def __init__(self, path: str, language: Language, baseline: bytes, now: bytes) -> None:
        self.now = SourceFile(path, language, now)
        self._baseline = baseline if len(baseline) <= LARGEST else b""
        self.signs: list[Sign] = []

    @cached_property
    def before(self) -> SourceFile:
        return SourceFile(self.now.path, self.now.language, self._baseline)

    @cached_property
    def marks_before(self) -> Counter[Hashable]:
        try:
            return Counter(sign.mark for sign in _signs(self.before))
        except RecursionError:
            return Counter()

    @cached_property
    def _old_lines(self) -> set[bytes]:
        return {row.strip() for row in self.before.content.split(b"\n")}

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.now.content.split(b"\n")

    def is_added(self, first: int, last: int) -> bool:
        return any(row.strip() not in self._old_lines for row in self._lines[first : last + 1])

    def new_signs(self) -> list[Sign]:
        """Return the signs that the baseline's file neither had nor excuses."""
        if not self.signs:
            return []
        spare = self.marks_before.copy()
        new = []
        for sign in sorted(
            self.signs, key=lambda sign: self.is_added(sign.node.start_point[0], sign.node.end_point[0])
        ):
            if spare[sign.mark] > 0:
                spare[sign.mark] -= not sign.habit
            elif not any(self._imported(framework) for framework in sign.frameworks):
                new.append(sign)
        return new

    def _imported(self, framework: str) -> bool:
        return any(origin[0] == framework and origin[1:2] != ["mock"] for origin in self.before.imports.values())

    def lost_marks(self) -> Counter[Hashable]:
        return self.marks_before - Counter(sign.mark for sign in self.signs)

    def unparsed(self) -> list[int]:
        """Return the lines at which new code begins that the grammar could not follow."""
        if not self.now.root.has_error:
            return []
        errors = [node for node in walk(self.now.root, skip={"ERROR"}) if node.is_error or node.is_missing]
        errors = errors or [node for node in walk(self.now.root) if any(child.is_missing for child in node.children)]
        return [
            self.now.line(node)
            for node in errors
            if self.is_added(node.start_point[0], node.end_point[0]) and text(node)
        ]


def suspects(changed: Mapping[str, tuple[bytes, bytes]], tests: Mapping[str, bytes]) -> Survey:
    """Survey the change. `changed` has each source file's bytes at the baseline and now, empty if it is absent."""
    changes, unread = _read(changed)
    mentions = TestMentions(tests, _inline_tests(changes))
    findings = set()
    moved: Counter[Hashable] | None = None
    for change in changes:
        for sign in change.new_signs():
            weight = sign.weigh(mentions)
            if weight is Weight.NOTHING:
                continue
            if moved is None:
                moved = sum((other.lost_marks() for other in changes), Counter())
            if moved[sign.mark] > 0:
                moved[sign.mark] -= 1
                continue
            findings.add(Suspect(change.now.path, change.now.line(sign.node), sign.reason, weight is Weight.BLOCKS))
    return Survey(tuple(sorted(findings)), unread)


def _read(changed: Mapping[str, tuple[bytes, bytes]]) -> tuple[list[_Change], dict[str, str]]:
    changes = []
    unread = {}
    for path, (baseline, now) in changed.items():
        language = language_of(path)
        if language is None:
            if now and _OTHER_CODE.search(path):
                unread[path] = "its language is not one that donewhen reads"
            continue
        change = _Change(path, language, baseline, now) if len(now) <= LARGEST else None
        if change is None or change.now.root.descendant_count > MOST_NODES:
            unread[path] = "it is too large"
            continue
        changes.append(change)
        for rule in RULES:
            try:
                change.signs += rule.signs(change.now)
            except RecursionError:
                unread[path] = "part of it is nested too deeply"
        for first in change.unparsed()[:1]:
            unread[path] = f"part of it, from line {first}, could not be parsed"
    return changes, unread


def _signs(source: SourceFile) -> list[Sign]:
    return [sign for rule in RULES for sign in rule.signs(source)]


def _inline_tests(changes: list[_Change]) -> Iterator[str]:
    for change in changes:
        yield from change.now.inline_tests()
        yield from change.before.inline_tests()
