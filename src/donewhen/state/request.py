"""What a person has asked of a run, through its parameters or a form."""

from dataclasses import dataclass, replace
from typing import Self

from donewhen.result import Change, Disputed


@dataclass(frozen=True)
class Shown:
    """A change whose whole diff a form has shown."""

    change: Change
    digest: str
    """The digest of its content at that time."""


@dataclass(frozen=True)
class Signing:
    """A sign-off or a task that a form offers to sign."""

    requirement: str
    statements: tuple[str, ...]
    tree: str
    is_required: bool
    title: str
    description: str
    is_a_finished_task: bool = False


@dataclass(frozen=True)
class Request:
    approve: bool = False
    amend: bool = False
    resume: bool = False
    guidance: str = ""
    runs: int = 0
    tokens: int = 0
    task: str = ""
    """The id of the one task that it is meant for."""
    jobs: int = 1
    only_audits: bool = False
    consent_for: str = ""
    """The key of the task whose work is signed, dismissed or accepted."""
    sign_as: str = ""
    to_sign: tuple[Signing, ...] = ()
    to_dismiss: tuple[Disputed, ...] = ()
    accept_as: str = ""
    to_accept: tuple[Shown, ...] = ()
    has_more_to_read: bool = False
    """The stop is to stay, so that the next form shows the changes for which this one had no room."""
    approved_key: str = ""
    """The key of the contract that a form showed, which is the only one that they approved."""
    answered: bool = False
    """Whether the request comes from a form, and not from the run's parameters."""

    def without_consent(self) -> Self:
        """Return the request less what it signs, dismisses and accepts."""
        return replace(self, to_sign=(), to_dismiss=(), to_accept=())
