"""Finds the assertions that tests have lost between two versions, with nothing in their place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from donewhen.proof.syntax.assertions import Assertion, Routine

_DULL = frozenset({"=0", "=1", "="})


@dataclass(frozen=True)
class Loss:
    path: str
    scope: tuple[str, ...]
    name: str
    """The test or helper that checks less."""
    assertions: list[str]
    surely_remains: bool
    """Today's file declares it, and not as an example. If not, only a runner can tell whether it remains."""


@dataclass(frozen=True)
class _Edit:
    """How the assertions of one routine differ. One that is new or gone has an empty routine as its other side."""

    old: Routine
    now: Routine
    dropped: list[Assertion]
    gained: list[Assertion]

    @property
    def offered(self) -> frozenset[str]:
        """Return the words that the routine can newly answer for."""
        new_values = _values(self.now.words - self.old.words)
        if not self.gained:  # a table may have gained a row
            return self.now.words if new_values and self.now.assertions else frozenset()
        kept = {word for each in self.now.assertions for word in _values(each.words)}
        return (self.now.words - kept).union(*(each.words for each in self.gained))


def losses(old: Iterable[Routine], now: Iterable[Routine]) -> list[Loss]:
    """Return each routine that lacks one of its old assertions, where nothing took its place there or elsewhere."""
    edits = [_compared(*pair) for pair in _paired(_merged(old), _merged(now))]
    mentioned = {word for edit in edits for word in edit.now.words if word != edit.now.name}
    elsewhere = _Gains([edit for edit in edits if edit.now.runs_unasked or edit.now.name in mentioned])
    found = []
    for edit in edits:
        is_declared = bool(edit.now.body)
        if not (is_declared or edit.old.is_test):
            continue  # a helper that is gone is missed where it was called
        if lost := [each.text for each in _unreplaced(edit) if not elsewhere.hold(each, edit)]:
            found.append(
                Loss(
                    path=edit.now.path,
                    scope=edit.now.scope,
                    name=edit.now.name,
                    assertions=lost,
                    surely_remains=is_declared and not edit.now.is_example,
                )
            )
    return found


def _place(routine: Routine) -> Hashable:
    return routine.path, routine.scope, routine.name, routine.is_example


def _merged(routines: Iterable[Routine]) -> list[Routine]:
    """Return one routine for each name in a scope. In Python, a later definition replaces the earlier one."""
    found: dict[Hashable, Routine] = {}
    for routine in routines:
        key = _place(routine)
        if (earlier := found.get(key)) and not routine.path.endswith(".py"):
            routine = replace(
                earlier, assertions=earlier.assertions + routine.assertions, words=earlier.words | routine.words
            )
        found[key] = routine
    return list(found.values())


def _paired(old: list[Routine], now: list[Routine]) -> list[tuple[Routine, Routine]]:
    """Pair each routine with its other version: the one in its place, or else with its body, or else with its name."""
    keys: list[Callable[[Routine], Hashable]] = [
        _place,
        lambda routine: (routine.body, routine.is_test),
        lambda routine: (routine.scope, routine.name, routine.is_example),
    ]
    pairs = []
    for key in keys:
        free = defaultdict(list)
        for routine in reversed(now):
            free[key(routine)].append(routine)
        unpaired = []
        for routine in old:
            if free[key(routine)]:
                pairs.append((routine, free[key(routine)].pop()))
            else:
                unpaired.append(routine)
        old = unpaired
        now = [routine for routines in free.values() for routine in routines]
    return [
        *pairs,
        *((routine, _absent(routine)) for routine in old),
        *((_absent(routine), routine) for routine in now),
    ]


def _absent(routine: Routine) -> Routine:
    return Routine(path=routine.path, scope=routine.scope, name=routine.name, is_test=routine.is_test)


def _compared(old: Routine, now: Routine) -> _Edit:
    has_deliberate = any(not each.is_incidental for each in old.assertions)
    before, after = (
        [each for each in side.assertions if not (has_deliberate and each.is_incidental)] for side in (old, now)
    )
    # One that was certain and has been put behind an `if` is neither kept nor new.
    certain = {each.digest for each in before} - {each.digest for each in before if each.may_be_skipped}
    after = [each for each in after if not (each.may_be_skipped and each.digest in certain)]
    return _Edit(old=old, now=now, dropped=_without(before, after), gained=_without(after, before))


def _without(assertions: list[Assertion], others: list[Assertion]) -> list[Assertion]:
    left = Counter(each.digest for each in others)
    found = []
    for assertion in assertions:
        left[assertion.digest] -= 1
        if left[assertion.digest] < 0:
            found.append(assertion)
    return found


def _unreplaced(edit: _Edit) -> list[Assertion]:
    """Return the dropped assertions that the same routine has neither rewritten, nor merged, nor put in a table."""
    offered = edit.offered if edit.gained else frozenset()
    uses = Counter(word for each in edit.old.assertions for word in each.words)
    spare = list(edit.gained)
    unmatched = []
    for dropped in edit.dropped:
        values = _values(dropped.words)
        # Where it holds no value, a name that no other assertion had tells where it went.
        own_names = {word for word in dropped.words if uses[word] == 1}
        is_merged = values <= offered if values else any(own_names & each.words.keys() for each in edit.gained)
        if not (offered and is_merged):
            unmatched.append(dropped)
            continue
        heirs = [each for each in spare if (values or own_names) <= each.words.keys()]
        heirs += [each for each in spare if not _values(each.words)]  # its values are in a table
        if heirs:
            spare.remove(heirs[0])
    lost = []
    for dropped in unmatched:
        if heir := next((each for each in spare if _is_rewrite(dropped, each)), None):
            spare.remove(heir)
        else:
            lost.append(dropped)
    return lost


def _is_rewrite(old: Assertion, new: Assertion) -> bool:
    """Return whether `new` is about the same thing as `old`, and is not merely `old` without its expected value."""
    if new.words <= old.words and _values(old.words.keys() - new.words.keys()) - _DULL:
        return False
    return not old.words or not old.words.keys().isdisjoint(new.words)


def _values(words: Iterable[str]) -> set[str]:
    return {word for word in words if word.startswith("=")}


class _Gains:
    """What the routines that run have gained, to which an assertion may have moved."""

    def __init__(self, edits: list[_Edit]) -> None:
        self._by_digest: dict[str, list[_Edit]] = defaultdict(list)
        self._by_word: dict[str, list[tuple[_Edit, frozenset[str]]]] = defaultdict(list)
        for edit in edits:
            for assertion in edit.gained:
                self._by_digest[assertion.digest].append(edit)
            offered = edit.offered
            for word in offered:
                self._by_word[word].append((edit, offered))

    def hold(self, assertion: Assertion, origin: _Edit) -> bool:
        """Return whether another routine has gained this assertion, or one with all of its names and values."""
        words = assertion.words.keys()
        # `assert result == expected` is in many tests, so its spelling is not enough.
        for edit in self._by_digest[assertion.digest]:
            if not (edit.now.is_test and words) or len(words & edit.now.words) * 2 > len(words):
                return True
        candidates = min((self._by_word[word] for word in words), key=len, default=[])
        return any(edit is not origin and words <= offered for edit, offered in candidates)
