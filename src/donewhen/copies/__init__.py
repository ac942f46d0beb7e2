"""The parts of a copy. Each thing that is copied stands at its own full path, below one folder: the mirror."""

from donewhen.errors import DonewhenError

BIG = 10**9
"""The size in bytes past which data is better linked than copied."""


class CopyError(DonewhenError):
    """A copy could not be made, or is not apart from the workspace. The message says what to mend."""
