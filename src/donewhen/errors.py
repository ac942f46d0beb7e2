"""The errors that a user can meet. Each has a message that names the cause."""


class DonewhenError(Exception):
    """The machine, the server or an agent let the run down."""

    outcome = "error"


class UsageError(DonewhenError):
    """A bad goal file or a bad argument."""


class BusyError(DonewhenError):
    """Another runner holds the goal."""

    outcome = "busy"


class ApprovalError(DonewhenError):
    """A person has yet to approve the contract."""

    outcome = "needs-approval"


class UnfalsifiableError(DonewhenError):
    """A required requirement has no check that could fail."""

    outcome = "unfalsifiable"
