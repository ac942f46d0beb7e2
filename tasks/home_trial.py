"""Finds the checks that fail in a new checkout though they pass in the user's folder, before an agent is paid."""

from dataclasses import replace
from pathlib import Path

from donewhen.errors import DonewhenError
from donewhen.goal import confinement
from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.proof.baseline.ignored import IgnoredFiles
from donewhen.proof.options import AuditOptions, context_of
from donewhen.proof.rows import Audit
from donewhen.state.sites.branch import OnBranch
from donewhen.system import process, text
from donewhen.system.sandbox.rules import Access
from donewhen.tasks.context import Context
from donewhen.workspace.workspace import look_at

_ROUNDS = 3
"""How often both results must come again, since a flaky test differs by chance."""


def refuse_if_the_checkout_differs(context: Context, options: AuditOptions, first: Audit) -> None:
    """Raise if the checkout itself makes a check fail. That needs a sandbox which can keep the user's folder whole."""
    site = context.site
    if not isinstance(site, OnBranch) or confinement.kind(context.file.goal) not in ("bubblewrap", "seatbelt"):
        return
    at_home = dict(zip((check.key for check in site.file.goal.checks), site.users.goal.checks, strict=False))
    failing = [(f.check, f.verdict) for f in first.findings if f.check and f.check.script and not f.verdict.passed]
    failing = [(check, verdict) for check, verdict in failing if check.key in at_home and check.runs_in_copies]
    if not failing:
        return
    here = context_of(context.file, context.workspace, None, first.tree, options)
    with look_at(site.users.root, site.users.outside) as users:
        env = process.inherited_environment() | context.state.variables(0, "baseline")
        home = _kept_whole(context_of(site.users, users, None, users.survey(), replace(options, env=env)), site)
        for check, verdict in failing:
            if found := _only_here(check, verdict, here, at_home[check.key], home):
                raise DonewhenError(
                    f"`{check.script}` passes in your folder where it fails in a new checkout ({found}), so no agent "
                    f"was started. It may depend on the folder's path, or on files beside it. Mend that, or run "
                    "without --branch"
                )


def _kept_whole(home: CheckContext, site: OnBranch) -> CheckContext:
    """Have checks see the user's paths and packages, while all that they write there goes to the checkout."""
    top = Path(site.checkout.origin)
    copy = Path(site.checkout.folder + site.checkout.origin)
    installed = [home.root / folder for folder in IgnoredFiles(home.workspace).environments(home.tree)]
    mounts = [(copy, top, Access.WRITE), *((folder, folder, Access.READ) for folder in installed)]
    repository = home.workspace.repository
    sandbox = home.place.sandbox.sealing(top, repository.git_dir, repository.common_dir)
    return replace(home, place=home.place.confined(replace(sandbox, mounts=tuple(mounts))))


def _only_here(check: Check, verdict: Verdict, here: CheckContext, theirs: Check, home: CheckContext) -> str:
    """Say what fails in the checkout each time, and never in the user's folder. The answer is empty if nothing does."""
    differing: set[str] = set()
    for attempt in range(_ROUNDS):
        verdict = check.judge(replace(here, attempt=attempt)) if attempt else verdict
        found = _differing(verdict, theirs.judge(replace(home, attempt=attempt)))
        differing = differing & found if attempt else found
        if not differing:
            return ""
    return text.safe(text.listing(sorted(differing), 3)) if verdict.report else text.one_line(verdict.evidence, 300)


def _differing(here: Verdict, at_home: Verdict) -> set[str]:
    if here.report and at_home.report:
        return {case.id for case in here.report.having("failed")} & {
            case.id for case in at_home.report.having("passed")
        }
    return {"the whole check"} if at_home.passed and not here.passed else set()
