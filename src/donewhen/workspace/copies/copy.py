"""A copy of the workspace: its files, with a git directory and an environment of their own."""

import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from donewhen.errors import DonewhenError
from donewhen.system.files import purge
from donewhen.system.place import Place
from donewhen.system.sandbox import Sandbox
from donewhen.workspace.copies import BIG, CopyError, apart, checkout, surroundings
from donewhen.workspace.copies.contents import Contents, is_larger
from donewhen.workspace.copies.mirror import Mirror
from donewhen.workspace.copies.paths import PathMap, within
from donewhen.workspace.git import GITLINK
from donewhen.workspace.repository import Repository
from donewhen.workspace.workspace import Tree, Workspace

__all__ = ["CopiedWorkspace", "Copy", "CopyError", "copy_of", "oversized"]


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Turn whatever goes wrong into a CopyError."""
    try:
        yield
    except CopyError:
        raise
    except OSError as error:
        advice = "Mend that, set TMPDIR to a folder with more room, or name big ignored data under `share`"
        raise CopyError(f"a copy of the workspace could not be made: {error}. {advice}") from error
    except (DonewhenError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise CopyError(f"a copy of the workspace could not be made: {error}") from error


class CopiedWorkspace(Workspace):
    """The workspace of a copy. Whatever runs in it must use its sandbox, which keeps the original read-only."""

    sandbox = Sandbox()


@dataclass(frozen=True)
class Copy:
    source: Workspace
    workspace: Workspace
    place: Place
    _mirror: Mirror
    _contents: Contents

    @property
    def root(self) -> Path:
        return self.workspace.root

    @property
    def places(self) -> dict[str, str]:
        """Return each path of which the copy has its own version, with where that version lies."""
        return self._contents.paths.places

    def translate_back(self, content: bytes) -> bytes:
        """Rewrite what was written in the copy, so that it names the workspace."""
        return content.replace(os.fsencode(self.root), os.fsencode(self.source.root))

    @_explained()
    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._clear(f"{self.source.root}/{path}")

    @_explained()
    def write(self, path: str, content: bytes) -> None:
        file = self.root / path
        is_program = file.is_file() and os.access(file, os.X_OK)
        self._clear(f"{self.source.root}/{path}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(self._contents.paths.rewrite(content))
        file.chmod(0o755 if is_program else 0o644)
        now = time.time_ns()  # the kernel's own clock for files is coarse
        os.utime(file, ns=(now, now))

    @_explained()
    def put(self, paths: Iterable[str], revision: str) -> None:
        """Make paths what they are in a commit or a whole tree. Those that it lacks are removed."""
        prefix = self.source.repository.prefix
        self._put(self.source, {prefix + path for path in paths}, revision)

    def _check_out(self, repositories: list[checkout.Revision], commit: str | None) -> None:
        """Turn the files into those of `commit`, if one is given, and give each repository a git directory."""
        source = self.source
        (outermost, *submodules) = repositories
        if commit:
            differing = outermost.files.items() ^ checkout.listing(source, commit).items()
            self._put(source, {path for path, _ in differing}, commit)
            outermost, *submodules = checkout.repositories(source, commit)
        else:
            outermost = outermost._replace(revision=source.commit_holding(outermost.revision, "the tree"))
        for repository in reversed([outermost, *submodules]):
            checkout.give_git(repository, self._mirror)

    def _put(self, source: Workspace, paths: set[str], revision: str) -> None:
        """Do as `put`, for paths that are named from the top of `source`, which may be a submodule."""
        top = source.repository.top
        held = checkout.listing(source, revision)
        submodules = {path: commit for path, (mode, commit) in held.items() if mode == GITLINK}
        for path in paths - submodules.keys():
            self._clear(f"{top}/{path}")
        files = (paths & held.keys()) - submodules.keys() - source.sparse()
        checkout.check_out(source, revision, sorted(files), self._take)
        for path, commit in submodules.items():
            inside = {other.removeprefix(f"{path}/") for other in paths if other.startswith(f"{path}/")}
            if (path in paths or inside) and (inner := checkout.submodule_at(source, path, commit)):
                if path in paths:
                    inside |= {*checkout.listing(inner, commit), *checkout.listing(inner, inner.survey().whole)}
                self._put(inner, inside, commit)

    def _take(self, staged: str, path: str) -> None:
        target = self._contents.paths.target(path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.islink(staged):
            os.symlink(self._contents.redirect(path, os.readlink(staged))[0], target)
        else:
            self._mirror.copy_file(staged, os.lstat(staged), target, self._contents.paths, time.time_ns())

    def _clear(self, path: str) -> None:
        """Remove the copy's version of a path, and never follow a link out of the copy to do so."""
        top = self.workspace.repository.top
        target = Path(self._contents.paths.target(os.path.normpath(path)))
        if top not in target.parents:
            raise CopyError(f"{path} is not in the workspace, so a copy cannot change it")
        for folder in reversed(target.parents[: target.parents.index(top) + 1]):
            if folder.is_symlink() and not within(str(real := folder.resolve()), self._mirror.folder):
                folder.unlink()
                folder.mkdir()
                for child in real.iterdir() if real.is_dir() else ():
                    (folder / child.name).symlink_to(child)
        purge(target)
        if target.suffix == ".py":  # bytecode knows its source only to the second
            purge(target.with_name("__pycache__"))
        for folder in target.parents:  # Python would import an empty folder as a package
            if folder in (top, self.root) or folder.is_symlink() or not folder.is_dir() or any(folder.iterdir()):
                break
            folder.rmdir()


@contextlib.contextmanager
def copy_of(
    source: Workspace,
    tree: Tree,
    place: Place,
    *,
    commit: str | None = None,
    ignored: bool = True,
    share: Sequence[str] = (),
    commands: Sequence[str] = (),
    into: str | None = None,
) -> Iterator[Copy]:
    """Yield a copy of `tree`, or of `commit`. With `ignored`, it has what git ignores too. `commands` will run there.

    A copy that is made `into` a folder of the caller's lasts.
    """
    commands = [place.translate(command) for command in commands]
    idle: list[Mirror] = [Mirror(into)] if into else source.idle_mirrors[ignored]
    with _explained():
        try:
            mirror = idle.pop()
        except IndexError:
            mirror = _new_mirror(source)
        scratch = Path(tempfile.mkdtemp(dir=source.scratch))
    try:
        with _explained():
            repositories = list(checkout.repositories(source, tree.whole))
            top = str(_project(source))
            sources = checkout.sources(repositories)
            project = surroundings.read_project(top, place, mirror.folder, sources, commands, with_ignored=ignored)
            layout = surroundings.lay_out(project)
            is_left_out = _left_out(source, repositories, tree.made if commit else ())
            contents = _list_contents(source, layout, is_left_out, share)
            mirror.update(contents)

            def translate(words: str) -> str:
                return layout.paths.translate(place.translate(words))

            inside = _workspace_in(mirror, source, scratch)
            inside.sandbox = _sandbox_in(inside, place.sandbox, repositories, layout.paths)
            own_place = Place(inside.root, surroundings.variables(layout), inside.sandbox, translate)
            copy = Copy(source, inside, own_place, mirror, contents)
            copy._check_out(repositories, commit)
            for step in layout.needs.finish:
                step(contents, own_place)
            apart.confirm(contents, own_place.env, commands)
        yield copy
    finally:
        idle.append(mirror)
        shutil.rmtree(scratch, ignore_errors=True)


def _list_contents(
    source: Workspace, layout: surroundings.Layout, is_left_out: Callable[[str], bool], share: Sequence[str]
) -> Contents:
    project = layout.project
    contents = Contents(layout.paths, project.top, project.sources, is_left_out, _shared(source, share))
    contents.add_project(str(source.root), ignored=project.with_ignored)
    if within(snapshot := project.env.get("DONEWHEN_SNAPSHOT", ""), project.top):
        contents.add(snapshot)
    surroundings.add_surroundings(layout, contents)
    return contents


def _workspace_in(mirror: Mirror, source: Workspace, scratch: Path) -> CopiedWorkspace:
    top = Path(mirror.folder + str(source.repository.top))
    repository = Repository(
        top, top / ".git", top / ".git", source.repository.prefix, checkout.filters_in(source, mirror.folder)
    )
    return CopiedWorkspace(top / repository.prefix, repository, scratch, scratch, source.outside)


def _sandbox_in(inside: Workspace, sandbox: Sandbox, repositories: list[checkout.Revision], paths: PathMap) -> Sandbox:
    """Return a sandbox in which the copy is writable, and all that it is a copy of is read-only."""
    originals = list(map(Path, paths.places))
    for source, _, _ in repositories:
        originals += [source.repository.git_dir, source.repository.common_dir, *source.object_folders]
    hidden = [Path(paths.target(str(path))) for path in sandbox.hidden_by_choice]
    sandbox = sandbox.sealing(*originals).writing(Path(paths.mirror)).hiding(*sandbox.hidden_by_choice, *hidden)
    repository = inside.repository
    return sandbox.committing_in(repository.top, repository.git_dir, repository.common_dir)


def _project(source: Workspace) -> Path:
    """Return the folder that is copied whole. A home folder that is kept in git is no project."""
    if Path.home().is_relative_to(source.repository.top):
        return source.root
    return source.repository.top


def _new_mirror(source: Workspace) -> Mirror:
    scratch = os.path.realpath(source.scratch)
    # Tools look for settings and packages in every folder above a project, and a shebang cannot hold a space.
    if within(scratch, str(_project(source))) or re.search(r"[^\w./@+,-]|/node_modules/", scratch):
        raise CopyError(f"a copy cannot stand in {scratch}. Set TMPDIR to a plainly named folder outside the project")
    return Mirror(tempfile.mkdtemp(prefix="c", dir=scratch))


def _left_out(source: Workspace, repositories: list[checkout.Revision], made: Iterable[str]) -> Callable[[str], bool]:
    root = f"{source.root}/"
    named = {f"{each.top}/.git" for each in repositories} | {root + path for path in made}
    return lambda path: path in named or (path.startswith(root) and source.is_outside(path[len(root) :]))


def _shared(source: Workspace, share: Sequence[str]) -> Callable[[str], bool] | None:
    if not share:
        return None
    spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", pattern) for pattern in share)
    root = f"{source.root}/"
    return lambda path: path.startswith(root) and spec.match_file(path[len(root) :])


def oversized(workspace: Workspace, tree: Tree, share: Sequence[str]) -> list[str]:
    """Return the ignored data, over 1 GB each, that every copy would hold. Each is a pattern for `share`."""
    is_shared = _shared(workspace, share) or (lambda _: False)
    found = []
    for entry in sorted(tree.ignored | {entry for entry in tree.caches if entry.endswith(".cache/")}):
        path = f"{workspace.root}/{entry}"
        is_built = os.path.basename(entry.rstrip("/")) in ("target", "build", "dist")
        if not is_built and not os.path.exists(f"{path}/CACHEDIR.TAG") and is_larger(path, BIG, but=is_shared):
            found.append(entry)
    return found
