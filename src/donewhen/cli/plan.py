"""`donewhen plan`."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from ruamel.yaml import YAML

from donewhen.agents import PRESETS, Custom
from donewhen.cli import new_goal
from donewhen.cli.arguments import GOAL, Count
from donewhen.cli.exits import EXIT_CODES
from donewhen.cli.init import goal_text, suite_requirement
from donewhen.errors import UsageError
from donewhen.goal.checks.find_suite import FoundSuite
from donewhen.goal.model import Limits, Requirement
from donewhen.proof.new_tests import NewFile
from donewhen.proof.planning.draft import create
from donewhen.proof.planning.planner import BlockedError, NoPlanError, Plan, Planner
from donewhen.proof.rows import Finding
from donewhen.report.console import console
from donewhen.report.terminal import Terminal, as_argument
from donewhen.system import text
from donewhen.system.observer import set_observer
from donewhen.system.scratch import scratch_folder
from donewhen.workspace.repository import Repository

HELD_OUT = "held-out"


def plan(
    objective: new_goal.Objective,
    /,
    *,
    agent: new_goal.Agents = None,
    examiner: new_goal.Examiner = None,
    output: new_goal.Output = None,
    tokens: Annotated[Count, Parameter(help="The most that the planner may use; 200k by default.")] = None,
    hold_out: Annotated[
        Path | None, Parameter(help="A folder outside the project, for the goal and for tests that stay unseen.")
    ] = None,
) -> int:
    """Have an agent draft the goal and its tests, and see them fail."""
    root = Path.cwd()
    words = new_goal.read_objective(objective)
    ladder = agent or new_goal.installed_agents()
    if not ladder or not all(name.strip() for name in ladder):
        raise UsageError(f"no agent was found. Install one of {', '.join(PRESETS)}, or give --agent COMMAND")
    goal = _goal_path(root, hold_out, output)
    held = goal.parent / HELD_OUT if hold_out else None
    agents = [PRESETS[name].model_validate({"use": name}) if name in PRESETS else Custom(run=name) for name in ladder]
    terminal = Terminal()
    out = console(stderr=False)
    set_observer(terminal)
    with scratch_folder() as scratch:
        planner = Planner(words, root, agents, held, scratch, tokens or Limits().tokens)
        try:
            good = planner.plan()
        except (BlockedError, NoPlanError) as error:
            terminal.clear()
            out.print(text.safe(f"\n{error}\nNothing was written ({planner.spent})."))
            out.print("next: say more in the objective, then donewhen plan", style="bold")
            return EXIT_CODES[error.outcome]
        finally:
            terminal.clear()
    has_tests = any(
        check.suite for each in (*good.drafted, good.suite) if each and each.required for check in each.checks
    )
    second = new_goal.choose_examiner(examiner, ladder, has_tests=has_tests)
    content = goal_text(
        words,
        ladder,
        _requirements(good, planner.found),
        new_goal.workspace_for(goal, root),
        list(good.changes.tests),
        second,
    )
    new = {root / path: file for path, file in good.changes.tests.items()}
    new |= {goal.parent / HELD_OUT / path: file for path, file in good.held_files.items()}
    new_goal.make_way(goal)
    create(new | {goal: NewFile(content.encode())})
    out.print(text.safe("\n".join(_account(good, planner.found, goal))))
    out.print(text.safe(f"Wrote {goal} ({planner.spent})."))
    out.print(f"next: read the tests, then donewhen run{as_argument(goal)}", style="bold", soft_wrap=True)
    new_goal.offer_a_branch(out, goal)
    return 0


def _goal_path(root: Path, hold_out: Path | None, output: Path | None) -> Path:
    goal = output or GOAL
    if hold_out:
        folder = hold_out.expanduser().resolve()
        repository = Repository.around(root)
        in_the_repository = repository and repository.top != Path.home() and folder.is_relative_to(repository.top)
        if folder.is_relative_to(root) or in_the_repository:
            raise UsageError(f"{hold_out} is inside the project, where the agent would read it. Name a folder outside")
        if output and len(output.parts) > 1:
            raise UsageError(f"with --hold-out the goal file goes in {hold_out}, so give --output only a name")
        goal = folder / goal
        if os.path.lexists(folder / HELD_OUT):
            raise UsageError(f"{folder / HELD_OUT} exists, and is never overwritten. Move it away")
    new_goal.refuse_if_taken(goal)
    return goal


def _requirements(good: Plan, found: FoundSuite | None) -> list[str]:
    written = [_yaml(requirement) for requirement in good.drafted]
    if good.suite and found:
        written.append(suite_requirement(good.suite.id, found, fail_to_pass=False))
    return written + ([_yaml(good.held_out)] if good.held_out else [])


def _yaml(requirement: Requirement) -> str:
    data = requirement.model_dump(mode="json", exclude_defaults=True, by_alias=True)
    data["checks"] = [check.stated for check in requirement.checks]
    yaml = YAML()
    stream = io.StringIO()
    yaml.width = 100_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump([data], stream)
    return stream.getvalue()


def _account(good: Plan, found: FoundSuite | None, goal: Path) -> Iterator[str]:
    """Yield a line for each requirement, with how its tests fail today."""
    for requirement in filter(None, [*good.drafted, good.suite, good.held_out]):
        row = good.rows[requirement.id]
        heading = ": ".join(filter(None, [requirement.id, text.one_line(requirement.description, 1000)]))
        if not requirement.required:
            heading += " (optional)"
        if row.status == "proved":
            heading += " (a guard: it holds today)"
        yield f"\n{heading}"
        for check, finding in zip(requirement.checks, row.findings, strict=True):
            yield f"  {check.describe()}"
            lines = [finding.evidence] if requirement is good.suite else _today(finding)
            yield from (f"    {line}" for line in lines)
        if requirement is good.suite and found and found.verdict.status != "proved" and found.ran_tests:
            yield f"    Before the plan: {found.verdict.evidence}"
            yield f"    If the goal is not to mend those, uncomment `may_fail` in {goal}."
    yield ""
    if good.changes.dropped:
        yield f"Dropped, of the planner's changes: {text.listing(good.changes.dropped, 10)}"
    if good.changes.tests:
        yield f"New tests: {text.listing(list(good.changes.tests), 50)}"
    if good.held_files:
        yield f"Held out, in {goal.parent / HELD_OUT}: {text.listing(list(good.held_files), 50)}"


def _today(finding: Finding) -> list[str]:
    report = finding.verdict.report
    suite = finding.check and finding.check.suite
    if not report or finding.verdict.passed:
        return [finding.verdict.evidence]
    own = report.only(suite.cases if suite else None)
    red = own.having("failed") or [case for case in report.cases if case.stands_for]
    lines = [f"fails: {case.title}: {text.one_line(case.message, 200)}" for case in red[:30]]
    lines += [f"and {len(red) - 30} more fail"] * (len(red) > 30)
    if passed := own.having("passed"):
        lines.append(f"{text.counted(len(passed), 'test')} passed already")
    return lines or [finding.verdict.evidence]
