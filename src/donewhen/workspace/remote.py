"""Clones, fetches and pushes through GitPython, and reads the revisions that a person names."""

from donewhen.system import text
from donewhen.workspace import git as own


def call(git: own.Git, *args: str, ok: tuple[int, ...] = (0,)) -> str:
    """Run a git command with donewhen's own settings and time limit, and return its output."""
    import git as gitpython  # it is slow to import, and fails where git is absent

    git = git.without_hooks(args[0])
    # GitPython passes on the whole environment, so `env` takes out what would lead git to another repository.
    unset = [word for name in own.ignored_variables() if name not in git.variables for word in ("-u", name)]
    code, output, errors = gitpython.Git(git.folder).execute(
        ["env", *unset, *git.command(*args)],
        env=git.variables,
        kill_after_timeout=own.TIME_LIMIT,
        with_extended_output=True,
        with_exceptions=False,
    )
    if code < 0:
        raise own.GitError(f"git {args[0]} in {git.folder} did not end in {text.duration(own.TIME_LIMIT)}")
    if code not in ok:
        raise own.GitError(f"git {args[0]} failed in {git.folder}: {text.one_line(errors, 600)}")
    return str(output)


def commit_named(git: own.Git, *names: str) -> str | None:
    """Return the commit of the first of these branches, tags or other revisions that exists."""
    for name in names:
        if commit := call(git, "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", ok=(0, 1, 128)):
            return commit
    return None
