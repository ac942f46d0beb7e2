"""What each basis of a proof means, for a reader who does not know the word."""

from collections import Counter
from collections.abc import Iterable

from donewhen.result import Basis, TaskResult

MEANINGS: dict[Basis, str] = {
    "examined": "a second agent's test fails before the change and passes after it",
    "checked": "an approved check fails before the change and passes after it",
    "reviewed": "no test shows the change; a second agent read it and agreed",
    "signed": "no test shows the change; a person read it and signed",
    "tested": "only the tests that came with the change show it",
    "unbroken": "the checks that passed before still pass",
}
_STATUSES = {
    "ticked": "the box was ticked already, and the work was not judged",
    "unsigned": "no test shows the change, and nobody has signed for it yet",
    "stopped": "the work stopped short of a proof",
    "open": "the work is not finished",
    "proved": "no basis was recorded",
}


def standing(task: TaskResult) -> str:
    """Return a proved task's basis, or else its status."""
    return task.basis or task.status


def tally(tasks: Iterable[TaskResult]) -> list[tuple[str, int, str]]:
    """Return each standing that some task has, strongest first, with how many have it and what it means."""
    counts = Counter(map(standing, tasks))
    meanings = (*MEANINGS.items(), *_STATUSES.items())
    return [(name, counts[name], meaning) for name, meaning in meanings if counts[name]]
