"""Tells which files must stay off a branch, whatever has become of the ignore rules."""

import contextlib
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from donewhen.proof.baseline.protection import is_test
from donewhen.system import files

_STORES = files.names(
    [
        *(".env", ".env.*", "*.env", ".envrc", ".dev.vars", ".netrc", ".pypirc", ".pgpass", ".git-credentials"),
        *("credentials", "credentials.json", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
        *("*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.ppk", "*.tfstate", "*.tfstate.backup", "master.key"),
    ]
)
_SAMPLES = re.compile(r"(^|[._-])(example|sample|template|dist|defaults)([._-]|$)")
_MAY_HOLD_A_KEY = ("", ".pem", ".key", ".p8", ".asc", ".json", ".txt", ".bak")
_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----|(?m:^\S*:_(authToken|auth|password)=[^$\s])")


def is_secret_store(root: Path, path: str) -> bool:
    """Tell whether a file is there to hold secrets: by its name, or by a private key or a registry's token in it."""
    name = PurePosixPath(path)
    if path.endswith("/") or _SAMPLES.search(name.name):
        return False
    if _STORES.search(path):
        return True
    if name.suffix in _MAY_HOLD_A_KEY and not (root / path).is_symlink():
        with contextlib.suppress(OSError), (root / path).open("rb") as file:
            return bool(_KEY.search(file.read(20_000)))
    return False


@dataclass(frozen=True)
class Withheld:
    """A test for the paths, named from `root`, that never ship."""

    root: Path
    entries: Collection[str]
    """What was private before the work began. A folder ends in `/`."""
    committed: Collection[str]

    def seen_from(self, prefix: str) -> Callable[[str], bool]:
        """Return the same test for paths that are named from a folder below `root`."""
        return lambda entry: self(os.path.normpath(prefix + entry) + "/" * entry.endswith("/"))

    def __call__(self, entry: str) -> bool:
        if entry in self.entries:
            return True
        if entry in self.committed:
            return False
        if any(f"{folder}/" in self.entries for folder in PurePosixPath(entry).parents):
            return True
        # A key that the agent makes for its tests is no secret.
        return not is_test(entry) and is_secret_store(self.root, entry)
