"""`git: clean`: nothing is uncommitted."""

from typing import ClassVar, Literal

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.system import text


class GitClean(Check):
    git: Literal["clean"]
    """Nothing may be uncommitted."""

    kind: ClassVar = "git"

    def judge(self, context: CheckContext) -> Verdict:
        workspace = context.workspace
        if workspace.plain:
            return Verdict("missing", "the workspace is not a git repository", "A person must run `git init`.")
        head = workspace.git.resolve("HEAD") or workspace.git("mktree")
        # The tree shows edits that flags in the user's index would hide; the index shows what is only staged.
        staged = workspace.theirs.paths(
            "diff-index", "--cached", "--name-only", "--relative", "--ignore-submodules=none", head
        )
        differing = {*workspace.diff(head, context.tree.whole), *staged}
        if uncommitted := sorted(path for path in differing if not workspace.is_outside(path)):
            evidence = f"{text.counted(len(uncommitted), 'path')} uncommitted: {text.listing(uncommitted)}"
            return Verdict("contradicted", evidence, "Commit the work, and remove stray files.")
        return Verdict("proved", "nothing is uncommitted")
