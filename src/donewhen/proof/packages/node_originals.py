"""Compares an installed package with the original that npm's cache or pnpm's store holds."""

import base64
import functools
import hashlib
import json
import os
import re
import tarfile
from pathlib import Path


class NodeOriginals:
    def __init__(self, root: Path, folder: str) -> None:
        """`folder` is a `node_modules`, named from the workspace at `root`."""
        self._root, self._folder = root, folder

    def differ(self, package: str, paths: list[str]) -> bool:
        """Return whether any of these files of a package is not the original's. With no original at hand, none is."""
        if "/.pnpm/" in package:
            return self._differ_from_the_store(package, paths)
        return self._differ_from_the_tarball(package, paths)

    def _differ_from_the_tarball(self, package: str, paths: list[str]) -> bool:
        entry = self._locked.get(package.removeprefix(self._folder.removesuffix("node_modules/")), {})
        algorithm, _, encoded = str(entry.get("integrity", "")).partition("-")
        digest = base64.b64decode(encoded).hex()
        settings = {name.upper(): value for name, value in os.environ.items()}
        cache = Path(settings.get("NPM_CONFIG_CACHE") or Path.home() / ".npm")
        tarball = cache / "_cacache/content-v2" / algorithm / digest[:2] / digest[2:4] / digest[4:]
        if not (digest and tarball.is_file()):
            return False
        unseen = set(paths)
        with tarfile.open(tarball) as archive:
            for member in archive:
                path = os.path.normpath(f"{package}/{member.name.partition('/')[2]}")
                original = archive.extractfile(member) if path in unseen else None
                # npm mends the line end of a program's first line.
                if original and original.read().splitlines() == (self._root / path).read_bytes().splitlines():
                    unseen.remove(path)
        return any(not path.endswith("/.npmignore") for path in unseen)  # npm renames .gitignore to that

    def _differ_from_the_store(self, package: str, paths: list[str]) -> bool:
        if "patch_hash" in package or not self._is_in_the_store(f"{package}/package.json"):
            return False
        return not all(map(self._is_in_the_store, paths))

    def _is_in_the_store(self, path: str) -> bool:
        if not (self._store and (self._root / path).is_file()):
            return False
        digest = hashlib.sha512((self._root / path).read_bytes()).hexdigest()
        return any(os.path.exists(f"{self._store}/files/{digest[:2]}/{digest[2:]}{end}") for end in ("", "-exec"))

    @functools.cached_property
    def _locked(self) -> dict[str, dict[str, object]]:
        file = self._root / self._folder / ".package-lock.json"
        return dict(json.loads(file.read_bytes() or "{}").get("packages", {})) if file.is_file() else {}

    @functools.cached_property
    def _store(self) -> str | None:
        file = self._root / self._folder / ".modules.yaml"
        found = re.search(r'storeDir"?: *"?([^"\n]+)', file.read_text("utf-8")) if file.is_file() else None
        return found[1] if found else None
