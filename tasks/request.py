"""What a person has asked of a run, through its parameters or a form."""

from dataclasses import dataclass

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
    sign_as: str = ""
    to_sign: tuple[Signing, ...] = ()
    to_dismiss: tuple[Disputed, ...] = ()
    accept_as: str = ""
    to_accept: tuple[Shown, ...] = ()
    approved_key: str = ""
    """The key of the contract that a form showed, which is the only one that they approved."""
    answered: bool = False
    """Whether the request comes from a form, and not from the run's parameters."""
