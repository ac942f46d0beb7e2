"""Words the shell command that puts a path back as the baseline has it."""

import shlex
from pathlib import Path

from donewhen.proof.baseline import submodules
from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.evidence import Evidence
from donewhen.system import files


def way_back(path: str, evidence: Evidence) -> str:
    """Return the command that undoes the change to a protected path, or a comment that says what to do."""
    protected = evidence.protected
    quoted = shlex.quote(path)
    kind = protected.kind(path)
    digest = protected.digests.get(path)
    if kind not in (None, "section") and digest is None:
        return f"rm -- {quoted}"
    git, commit, name = _git_for(path, evidence)
    show = f"{git} show {commit}:./{shlex.quote(name)}"
    stored = submodules.read(evidence.workspace, evidence.baseline.commit, path)
    if kind is None:
        return f"# in {quoted}, put only the tests back, as `{show}` has them"
    if kind == "section":
        how = "by removing them" if stored is None else f"as `{show}` has them"
        return f"# in {quoted}, put only these parts back, {how}: {', '.join(protected.sections(path))}"
    if stored is None and (kept := IgnoredFiles(evidence.workspace).kept_copy(path)):
        return f"cp -- {shlex.quote(str(kept))} {quoted}"
    if stored is None:
        return f"# undo your change to {quoted} byte for byte: git holds no copy of it"
    holder = submodules.locate(evidence.workspace, evidence.baseline.commit, path)[0]
    checked_out = holder.git.run("cat-file", "--filters", f"{commit}:./{name}").stdout
    if checked_out != stored and files.content_digest(stored) == digest:  # a checkout would convert its line ends
        return f"mkdir -p -- {shlex.quote(str(Path(path).parent))}; {show} > {quoted}"
    return restore_command(path, evidence)


def restore_command(path: str, evidence: Evidence) -> str:
    """Return the command that makes a whole file what it is in the baseline."""
    if evidence.baseline.uncommitted.get(path) == "D":
        return f"rm -- {shlex.quote(path)}"
    git, commit, name = _git_for(path, evidence)
    if evidence.workspace.plain:  # git locks an index for this, and an agent can only read the one in our store
        git = f"GIT_INDEX_FILE=$(mktemp -u) {git}"
    return f"{git} --literal-pathspecs restore --source={commit} --worktree -- {shlex.quote(name)}"


def _git_for(path: str, evidence: Evidence) -> tuple[str, str, str]:
    """Return how to call the git that holds a path, its commit at the baseline, and its name for the path."""
    workspace = evidence.workspace
    holder, commit, name = submodules.locate(workspace, evidence.baseline.commit, path)
    if holder is not workspace:
        return f"git -C {shlex.quote(path.removesuffix(f'/{name}'))}", commit, name
    if workspace.plain:
        return f"git --git-dir={shlex.quote(str(workspace.repository.git_dir))} --work-tree=.", commit, name
    return "git", commit, name
