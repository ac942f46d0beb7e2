"""The errors that a user can meet. Each has a message that names the cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:  # it imports pydantic, for which the start of the embedded server must not wait
    from donewhen.result import Cause, Outcome, RequirementResult


class DonewhenError(Exception):
    """The machine, the server or an agent let the run down."""

    outcome: ClassVar[Outcome] = "error"
    cause: Cause = ""

    def __init__(self, message: str, requirements: Sequence[RequirementResult] = ()) -> None:
        super().__init__(message)
        self.requirements = list(requirements)


class UsageError(DonewhenError):
    """A bad goal file or a bad argument."""


class BusyError(DonewhenError):
    """Another runner holds the goal."""

    outcome: ClassVar[Outcome] = "busy"


class ApprovalError(DonewhenError):
    """A person has yet to approve the contract."""

    outcome: ClassVar[Outcome] = "needs-approval"

    def __init__(self, message: str, cause: Cause = "", contract: str = "", key: str = "") -> None:
        """`contract` is Markdown. `key` changes with all that is to be approved."""
        super().__init__(message)
        self.cause = cause
        self.contract = contract
        self.key = key


class UnfalsifiableError(DonewhenError):
    """A required requirement has no check that could fail."""

    outcome: ClassVar[Outcome] = "unfalsifiable"
