"""Makes a copy of the workspace. Each thing that is copied stands at its own full path below one folder, the mirror.

`copy.copy_of` puts the steps in order:
1. Each file in `tools/` says what its toolchain needs from outside the project (`needs.Needs`).
2. `surroundings` turns that into a map of paths (`paths.PathMap`) and into the copy's variables.
3. `contents` lists the files, `mirror` copies them, and `checkout` gives them a git directory.
4. `apart` looks for ways back into the workspace.
"""

from donewhen.errors import DonewhenError

BIG = 10**9
"""The size in bytes past which data is better linked than copied."""


class CopyError(DonewhenError):
    """A copy could not be made, or is not apart from the workspace. The message says what to mend."""
