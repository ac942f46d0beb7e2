"""Leaves `report.html` when a run ends, however it ends."""

import contextlib
from collections.abc import Iterator

import httpx

from donewhen.errors import BusyError, DonewhenError, UsageError
from donewhen.flows.lifecycle import cause_of
from donewhen.goal.load import GoalFile
from donewhen.report import folder
from donewhen.report.page import content, html
from donewhen.result import Result
from donewhen.state.reader import Reader
from donewhen.state.sites.checkout import Landed
from donewhen.system import cancel
from donewhen.tasks.step import warn
from donewhen.workspace.workspace import Workspace


@contextlib.contextmanager
def leaving_a_page(state: Reader, workspace: Workspace) -> Iterator[None]:
    """Write the page once the block has ended. The last run's goes first, so that it is never taken for this one's."""
    with contextlib.suppress(OSError):
        folder.remove_page(state.file)
    try:
        yield
    except (BusyError, httpx.HTTPError):  # the state is another runner's now, or is out of reach
        raise
    except BaseException as error:
        write_page(state, workspace, state.file, error=error)
        raise
    write_page(state, workspace, state.file)


def write_page(
    state: Reader,
    workspace: Workspace,
    into: GoalFile,
    *,
    error: BaseException | None = None,
    landed: Landed | None = None,
) -> None:
    """Write the page among the reports of `into`. A failure is only a warning."""
    if not (state.baseline and state.site.lasts):
        return
    try:
        with cancel.shielded():
            page = content.of(state, workspace, _ending(state, error), landed)
        folder.write_page(into, html.render(page), page.files)
    except Exception as fault:  # whatever it is, the outcome stands
        warn(f"{folder.PAGE} was not written: {cause_of(fault)}")


def _ending(state: Reader, error: BaseException | None) -> Result:
    """Return the stored result, or that of an error which the state does not record."""
    result = state.result()
    if not isinstance(error, Exception) or isinstance(error, UsageError):
        return result
    known = error if isinstance(error, DonewhenError) else DonewhenError("")
    reason = "the run's own output says why" if state.file.goal.hidden_checks else cause_of(error)
    return result.but(outcome=known.outcome, reason=reason, cause=known.cause, basis=None)
