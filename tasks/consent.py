"""What a person consents to in a form: the changes that they were shown, and the sign-offs that they switched on."""

from collections.abc import Iterable, Sequence

from donewhen.proof.baseline import submodules
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.examination import Examination
from donewhen.proof.patch import LARGEST_FILE, patch
from donewhen.result import Change, Disputed
from donewhen.state.request import Shown
from donewhen.system import files, text
from donewhen.tasks.context import Context
from donewhen.tasks.step import warn
from donewhen.workspace.workspace import Workspace

MOST_FILES = 200
MOST_CHARACTERS = 500_000


def open_disputes(examination: Examination) -> list[Disputed]:
    """Return the disputed tests that still fail. One that a person has upheld can be dismissed later."""
    return examination.ruling(examination.at("upheld"), "kept").disputed


def changes_to_show(context: Context, changes: Iterable[Change]) -> tuple[list[tuple[Shown, str]], list[Change]]:
    """Return the unaccepted changes that fit in a form, each with its diff, and those that do not fit."""
    baseline = context.baseline
    workspace = context.workspace
    diffs: list[tuple[Shown, str]] = []
    left_out = []
    room = MOST_CHARACTERS
    for change in changes:
        paths = _real_paths(context, change.path)
        gone = change.tests if change.kind == "removed" else []
        if all(baseline.accepted_by(workspace.root, path, gone) for path in paths):
            continue
        shown = Shown(change, _digest(context, paths))  # before the diff, so that an edit in between is not accepted
        diff = patch(workspace, baseline.commit, paths)
        is_huge = any(_largest_side(workspace, baseline.commit, path) > LARGEST_FILE for path in paths)
        if is_huge or len(diff) > room or len(diffs) == MOST_FILES:
            left_out.append(change)
        else:
            diffs.append((shown, diff))
            room -= len(diff)
    return diffs, left_out


def _largest_side(workspace: Workspace, commit: str, path: str) -> int:
    return max(len(submodules.read(workspace, commit, path) or b""), len(workspace.read(None, path) or b""))


def accepting(context: Context, shown: Sequence[Shown], who: str) -> Baseline:
    """Return the baseline with those of the changes accepted that are still as the form showed them."""
    unchanged = []
    for each in shown:
        paths = _real_paths(context, each.change.path)
        if _digest(context, paths) == each.digest:
            unchanged += paths
        else:
            warn(f"{each.change.path} is not accepted, since it has changed since the form was shown")
    return context.baseline.accepting(context.file.root, unchanged, who, [each.change for each in shown])


def _real_paths(context: Context, shown: str) -> list[str]:
    """Return the paths behind one in which a secret may be masked."""
    if text.MASK not in shown:
        return [shown]
    found = context.baseline.compare(context.workspace, context.workspace.survey())
    known = {*found.diff, *found.drift, *found.added_tests, *context.baseline.protected.digests}
    return sorted(path for path in known if text.safe(path) == shown) or [shown]


def _digest(context: Context, paths: list[str]) -> str:
    protected = context.baseline.protected
    return files.digest([protected.digest(context.file.root, path) for path in paths])
