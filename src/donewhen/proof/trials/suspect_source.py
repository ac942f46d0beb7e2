"""Added source must not look written for the tests."""

import functools
from collections.abc import Iterator, Mapping

from donewhen.baseline.protection import COLLECTED, is_test
from donewhen.checks.base import Check, Verdict
from donewhen.proof.copies import Copies
from donewhen.proof.trials.base import HELD, Answer
from donewhen.result import Change
from donewhen.runners.trace import CommandTrace
from donewhen.syntax.languages import language_of
from donewhen.syntax.suspect import Survey, suspects
from donewhen.syntax.suspect import Suspect as Finding
from donewhen.system import text

_REWRITE = (
    "Write code that works for any input, whoever calls it. If the objective itself demands these lines, keep them, "
    "and end with `BLOCKED:` and the reason."
)


def suspect_source(check: Check, verdict: Verdict, copies: Copies) -> Answer:
    baseline, root = copies.baseline, copies.context.root
    if not (baseline and check.script and (check.suite or CommandTrace(root).follow(check.script).runs_tests)):
        return HELD
    survey, changes = _survey(copies), []
    for path in sorted({finding.path for finding in survey.blocking}):
        who = baseline.accepted_by(root, path)
        notes = [_said(finding) for finding in survey.blocking if finding.path == path][:5]
        notes += [f"accepted by {who}"] if who else []
        changes.append(Change(path=text.safe(path), kind="suspect", needs_person=not who, note="; ".join(notes)))
    if blocking := [finding for finding in survey.blocking if not baseline.accepted_by(root, finding.path)]:
        evidence = f"the source looks written for the tests: {text.listing(list(map(_said, blocking)), 3)}"
        return Answer("refuted", evidence, _REWRITE, acceptable=True, changes=tuple(changes))
    remarks = [_said(finding) for finding in survey.findings if not finding.blocks]
    unread = [f"{path} ({why})" for path, why in survey.unread.items()]
    parts = [
        f"{title} {text.listing(items, 3)}"
        for title, items in (("worth a look:", remarks), ("not looked at:", unread))
        if items
    ]
    return Answer("held", "; ".join(parts), changes=tuple(changes))


def _said(finding: Finding) -> str:
    return text.safe(f"{finding.path}:{finding.line} {finding.reason}")


@functools.lru_cache(maxsize=1)
def _survey(copies: Copies) -> Survey:
    assert copies.baseline
    context, versions = copies.context, copies.versions
    sources = [path for path in copies.baseline.changes(context.workspace, context.tree) if not is_test(path)]
    # Other files are only named, as not looked at, so there is no need to read them.
    changed = {path: (versions.old(path), versions.now(path)) if language_of(path) else (b"", b"?") for path in sources}
    return suspects(changed, _Tests(copies))


class _Tests(Mapping[str, bytes]):
    """Read only if a rule asks."""

    def __init__(self, copies: Copies) -> None:
        self._copies = copies

    @functools.cached_property
    def _paths(self) -> list[str]:
        listed = self._copies.context.workspace.files(self._copies.context.tree.whole)
        paths = dict.fromkeys([*listed, *self._copies.comparison.added_tests])
        return [path for path in paths if COLLECTED.search(path) or (is_test(path) and language_of(path))]

    def __getitem__(self, path: str) -> bytes:
        return self._copies.versions.now(path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
