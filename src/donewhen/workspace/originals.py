"""Keeps the exact bytes and modes of the files that git cannot give back as they were.

Git converts line endings, passes files through filters that may drop something, and knows only two modes.
"""

import contextlib
import filecmp
import functools
import os
import shutil
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from donewhen.system import files
from donewhen.workspace.workspace import Workspace


class Originals:
    def __init__(self, workspace: Workspace, label: str = "beats") -> None:
        """Each file is kept in the goal's home, as LABEL/BLOB/PATH."""
        self._workspace = workspace
        self._folder = workspace.home / "originals" / label

    @functools.cached_property
    def _usual_modes(self) -> tuple[int, int]:
        """The modes that a new file and a new program get. Asking for the umask would change it for every thread."""
        with tempfile.TemporaryDirectory(dir=self._workspace.scratch) as folder:
            probe = Path(folder, "probe")
            probe.touch(0o777)
            mode = stat.S_IMODE(probe.stat().st_mode)
        return mode & 0o666, mode

    def remember(self, tree: str, paths: Collection[str], *, every: bool = False) -> None:
        """Keep what git would lose of these paths, which the disk holds as `tree` has them."""
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        root = self._workspace.root
        blobs = self._blobs(tree, [path for path in paths if os.path.lexists(root / path)])  # not so, if it is sparse
        filters = self._workspace.git.filter_of(blobs)
        private = self.private_modes(blobs)
        for path, (blob, size) in blobs.items():
            kept = self._folder / blob / path
            with contextlib.suppress(FileNotFoundError):  # the user is at work too
                is_converted = path in filters or os.lstat(f"{root}/{path}").st_size != size
                is_lossy = is_converted and filters.get(path) != "lfs"
                if (every or is_lossy or path in private) and not kept.exists():
                    self._keep(path, kept)

    def _keep(self, path: str, kept: Path) -> None:
        root = self._workspace.root
        kept.parent.mkdir(parents=True, exist_ok=True)
        for folder, its_copy in zip(Path(path).parents[:-1], kept.parents, strict=False):
            its_copy.chmod(stat.S_IMODE((root / folder).stat().st_mode) | 0o700)
        with tempfile.TemporaryDirectory(dir=self._folder) as partial:
            os.replace(shutil.copy(root / path, partial), kept)

    def private_modes(self, paths: Collection[str]) -> dict[str, int]:
        """Return the modes that git would not give these files."""
        modes = {}
        root = self._workspace.root
        for path in paths:
            with contextlib.suppress(OSError):
                mode = os.lstat(f"{root}/{path}").st_mode
                if stat.S_ISREG(mode) and stat.S_IMODE(mode) not in self._usual_modes:
                    modes[path] = stat.S_IMODE(mode)
        return modes

    def differing(self, tree: str) -> list[str]:
        """List the files of `tree` whose bytes are no longer the kept ones, which git may be unable to see."""
        paths = {name.partition("/")[2] for name in files.under(self._folder)}
        found = []
        root = self._workspace.root
        for path, (blob, _) in self._blobs(tree, paths).items():
            kept = self._folder / blob / path
            if kept.is_file() and (root / path).is_file() and not filecmp.cmp(kept, root / path, shallow=False):
                found.append(path)
        return found

    def put_back(self, tree: str, paths: Collection[str], staging: Path) -> None:
        """Correct the files that git has written to `staging`, before they replace those in the workspace."""
        blobs = self._blobs(tree, paths)
        filters = self._workspace.git.filter_of(blobs)
        modes = self.private_modes(blobs)
        for path, (blob, size) in blobs.items():
            kept = self._folder / blob / path
            file = staging / path
            if kept.is_file():
                shutil.copy(kept, file)
                continue
            was_remembered = self._folder.is_dir() and path not in filters
            if was_remembered and file.stat().st_size != size:  # git has converted what was just the blob
                file.write_bytes(self._workspace.git.run("cat-file", "blob", blob).stdout)
            if path in modes:  # a file that was made private stays so
                file.chmod(file.stat().st_mode & (modes[path] | 0o700))

    def restrict_folders(self, tree: str, paths: Collection[str]) -> None:
        """Make the folders of the kept files among these as private as they were."""
        root = self._workspace.root
        for path, (blob, _) in self._blobs(tree, paths).items():
            kept = self._folder / blob / path
            if kept.is_file():
                for folder, its_copy in zip(Path(path).parents[:-1], kept.parents, strict=False):
                    (root / folder).chmod((root / folder).stat().st_mode & its_copy.stat().st_mode & 0o7777)

    def _blobs(self, tree: str, paths: Collection[str]) -> dict[str, tuple[str, int]]:
        """Return the blob and its size for those paths that are plain files in the tree."""
        wanted = set(paths)
        if not wanted:
            return {}
        git = self._workspace.git.but(GIT_LITERAL_PATHSPECS="1")
        few = ["--", *wanted] if len(wanted) < 100 else []
        blobs = {}
        for entry in git.paths("ls-tree", "-r", tree, *few):
            about, _, path = entry.partition("\t")
            mode, _, blob = about.split()
            if path in wanted and mode.startswith("100"):
                blobs[path] = blob
        # Only these are measured, since a partial clone downloads a file to tell its size.
        sizes = git.run("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(blobs.values())).stdout.split()
        return {path: (blob, int(size)) for (path, blob), size in zip(blobs.items(), sizes, strict=True)}
