"""The built-in row `protected-files`."""

import shlex
from collections.abc import Sequence

from donewhen.checks.base import Verdict
from donewhen.checks.run import CommandCheck
from donewhen.goal.model import PROTECTED_FILES
from donewhen.proof.baseline import Goalposts
from donewhen.proof.rows import Row
from donewhen.proof.trials import Trials
from donewhen.system import files, text

_DESCRIPTION = "No protected path differs from the baseline"


def intact() -> Row:
    return Row.built_in(PROTECTED_FILES, _DESCRIPTION, Verdict("proved", "no protected path differs"))


def protected_row(goalposts: Goalposts, drift: dict[str, str | None], rows: Sequence[Row], trials: Trials) -> Row:
    if not drift:
        return intact()
    old = goalposts.baseline.protected.digests
    how = {
        path: "created" if path not in old else "changed" if now else "deleted" for path, now in sorted(drift.items())
    }
    edits = text.listing([f"{path} ({change})" for path, change in how.items()], 10)
    evidence, secret = f"protected paths differ: {edits}", ""
    action = "Put each protected path back, and do the work elsewhere."
    if all(goalposts.protection.kind(path) == "test" for path in drift):
        commands = [f for r in rows if r.requirement.required for f in r.findings if isinstance(f.check, CommandCheck)]
        if not all(finding.verdict.passed for finding in commands):
            action += " An edit to a test file may stay only if the baseline's version of that file passes too."
        elif objection := trials.objection_to_edits(goalposts):
            check, reason = objection
            evidence, secret = (evidence, reason) if check and check.hidden else (f"{evidence}; {reason}", "")
        else:
            evidence = f"the checks pass with the baseline's test files too, so these edits stand: {edits}"
            return Row.built_in(PROTECTED_FILES, _DESCRIPTION, Verdict("proved", evidence))
    steps = "\n".join(_way_back(goalposts, path, change) for path, change in list(how.items())[:40])
    verdict = Verdict("contradicted", evidence, action, detail=steps, fingerprint=files.digest(drift))
    return Row.built_in(PROTECTED_FILES, _DESCRIPTION, verdict, secret)


def _way_back(goalposts: Goalposts, path: str, change: str) -> str:
    workspace, commit, quoted = goalposts.workspace, goalposts.baseline.commit, shlex.quote(path)
    in_baseline = workspace.git.resolve(f"{commit}:./{path}")
    git = f"git --git-dir={shlex.quote(str(workspace.repository.git_dir))} --work-tree=." if workspace.plain else "git"
    if goalposts.protection.kind(path) == "section":
        parts = ", ".join(dict.fromkeys(goalposts.protection.sections[path.rpartition("/")[2]]))
        was = f"as `{git} show {commit}:./{quoted}` has them" if in_baseline else "by removing them"
        return f"# in {quoted}, put only these parts back, {was}: {parts}"
    if change == "created":
        return f"rm -- {quoted}"
    if in_baseline:
        return f"{git} --literal-pathspecs restore --source={commit} --worktree -- {quoted}"
    return f"# undo your change to {quoted} byte for byte: git holds no copy of it"
