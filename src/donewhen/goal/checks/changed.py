"""`changed`: the work touched these paths, and perhaps no others."""

from typing import Annotated, ClassVar

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, Field

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.options import Text
from donewhen.system import text
from donewhen.workspace import ignore


def _pattern(line: str) -> str:
    if not ignore.is_pattern(line):
        raise ValueError(f"`{line}` is not a gitignore pattern. Write it as in a .gitignore file")
    return line.replace("./", "/", 1) if line.startswith(("./", "!./")) else line


Pattern = Annotated[Text, AfterValidator(_pattern)]


class Changed(Check):
    changed: list[Pattern] = Field(min_length=1)
    """Globs, each of which must match a path that differs from the baseline."""
    only: bool = False
    """Nothing else may differ."""

    kind: ClassVar = "changed"

    def judge(self, context: CheckContext) -> Verdict:
        if context.changes is None:
            return Verdict("missing", "there is no baseline to compare with", "Audit with --base, or run the goal.")
        differing = context.changes(context.workspace, context.tree)
        # A glob is named from the workspace, as paths are: `calc.py` is not `old/calc.py`. `*.py` is any such file.
        globs = [glob if glob[0] in "/*!" else f"/{glob}" for glob in self.changed]
        allowed = set(GitIgnoreSpec.from_lines(globs).match_files(differing))
        untouched = [
            written
            for written, glob in zip(self.changed, globs, strict=True)
            if glob[0] != "!" and not any(GitIgnoreSpec.from_lines([glob]).match_files(allowed))
        ]
        if untouched == ["*"]:
            return Verdict("contradicted", "nothing has changed yet", "Do the work.")
        if untouched:
            evidence = f"nothing that matches {text.listing(untouched)} differs from the baseline"
            return Verdict("contradicted", evidence, f"Make the change that {text.listing(untouched)} needs.")
        if self.only and (others := [path for path in differing if path not in allowed]):
            evidence = f"{text.counted(len(others), 'other path')} changed too: {text.listing(others)}"
            return Verdict("contradicted", evidence, f"Undo every change outside {text.listing(self.changed)}.")
        return Verdict("proved", f"changed: {text.listing(sorted(allowed))}")
