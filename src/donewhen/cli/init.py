"""`donewhen init`."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console

from donewhen.agents import PRESETS
from donewhen.cli import new_goal
from donewhen.cli.arguments import GOAL
from donewhen.errors import UsageError
from donewhen.goal import confinement, lists
from donewhen.goal.checks.command import Command
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.checks.find_suite import FoundSuite, find_suite, runs_known_runner
from donewhen.goal.lists import TaskList
from donewhen.goal.model import Limits
from donewhen.proof.new_tests import NewFile
from donewhen.proof.planning.draft import create
from donewhen.report.console import console
from donewhen.report.terminal import as_argument
from donewhen.system import files, process, text
from donewhen.workspace.workspace import look_at

_YAML_WORDS = {"true", "false", "null", "yes", "no", "on", "off"}
_TEMPLATE = """\
# `donewhen check` shows what this goal means, and `donewhen run` starts it.
id: {id}
objective: {objective}

# A ladder, tried in order: presets such as codex and claude, or {{run: COMMAND}}. With none, the loop only watches.
agents:{agents}

# The goal is done when every check of every requirement is proved.
# Kinds of check: command, tests, metric, file, json, http, git, changed, cursor, review, signoff.
requirements:
{requirements}
# Existing tests, their settings and this file are protected already. Add paths in gitignore syntax.
protect: []

# Reaching a limit is never success. There are also `time: 2h` and `cost: 5.00`.
limits:
  runs: {limits.runs}
  tokens: {limits.tokens}
  stall: {limits.stall} # beats in a row with no new evidence
  patience: 6 # beats in a row in which no test passes for the first time
"""


def _quoted(words: str) -> str:
    """Return the words as a YAML scalar, which is bare if it can be.

    A test script may run Prettier, and projects differ on the kind of quote.
    """
    starts_as_text = re.match(r"[^\W\d_]|[/^]|\.[\w.]*/", words) and words.lower() not in _YAML_WORDS
    if starts_as_text and words.isprintable() and not re.search(r": | #|[: ]$", words):
        return words
    return json.dumps(words, ensure_ascii=not words.isprintable())  # JSON's strings are YAML's too


def _objective(words: str) -> str:
    """Return the objective as YAML. It often holds a colon, so it is a block, which needs no quotes."""
    if _quoted(words) != words and words.isprintable() and words == words.strip():
        return f"|-\n  {words}"
    return _quoted(words)


def _id(objective: str) -> str:
    """Return an id for a goal. Its digest tells apart objectives that start alike, or have no Latin letters."""
    latin = unicodedata.normalize("NFKD", objective).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]{1,20}", latin.lower())[:5] or ["goal"]
    return "-".join([*words, files.digest(objective, 6)])


def _tests_check(suite: FoundSuite, fail_to_pass: bool) -> list[str]:
    lines = [f"- tests: {_quoted(suite.check.tests)}"]
    if "report" in suite.check.stated:
        lines.append(f"  report: {_quoted(suite.check.report)}")
    if fail_to_pass:
        lines.append(
            "  # A test must show the change. Where none can, the agent says why, and the change is read instead."
        )
        lines.append("  fail_to_pass: true")
    if suite.ran_tests and (red := _red(suite)):
        names = "|".join(re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", title) for title in red)
        lines.append("  # These fail today. Uncomment the line if the goal is not to mend them.")
        lines.append(f"  # may_fail: {_quoted(f'^({names})$')}")
    return lines


def _red(suite: FoundSuite) -> list[str]:
    failed = suite.verdict.report.having("failed") if suite.verdict.report else []
    return list(dict.fromkeys(case.title for case in failed if not case.by_subtests))


def _what_it_saw(suite: FoundSuite) -> list[str]:
    verdict = suite.verdict
    command = f"`{suite.check.tests}`"
    if suite.is_unreadable:
        return [f"{command} passes, but gives no report of its tests, so only its exit code is judged."]
    ending = [f"  {text.head(line, 200)}" for line in verdict.detail.splitlines() if line.strip()][-10:]
    if verdict.report is None:
        return [f"{command} cannot run the tests: {verdict.evidence}", *ending]
    red = _red(suite)
    if red and not suite.ran_tests:
        causes = dict.fromkeys(text.one_line(case.message) for case in verdict.report.having("failed"))
        return [f"{command} cannot build or load the tests:", *(f"  {cause}" for cause in list(causes)[:5])]
    if red:
        passed = text.counted(len(verdict.report.having("passed", "flaky")), "test")
        advice = "If the goal is not to mend them, uncomment `may_fail` in the goal file."
        return [f"{command}: {passed} passed, and {len(red)} failed: {text.listing(red, 10)}", advice]
    return [f"{command}: {verdict.evidence}", *(ending if verdict.status == "contradicted" else [])]


def _requirement(id: str, description: str, *lines: str) -> str:
    return f"  - id: {id}\n    description: {_quoted(description)}\n    checks:\n" + "".join(
        f"      {line}\n" for line in lines
    )


def _command_requirement(id: str, command: str) -> str:
    kind = "tests" if runs_known_runner(Path.cwd(), command) else "command"
    return _requirement(id, f"{command} passes", f"- {kind}: {_quoted(command)}")


def suite_requirement(id: str, suite: FoundSuite, *, fail_to_pass: bool) -> str:
    if suite.is_unreadable:
        return _requirement(id, "The test suite passes", f"- command: {_quoted(suite.check.tests)}")
    return _requirement(id, "The test suite passes", *_tests_check(suite, fail_to_pass))


def _examiner(name: str | None) -> str:
    if not name:
        return ""
    agent = f" {name}" if name in PRESETS else f"\n  run: {_quoted(name)}"
    return f"\n\n# A second agent writes tests without seeing the work. That costs tokens, once.\nexaminer:{agent}"


def _planned(paths: Sequence[str]) -> str:
    heading = "\n# The planner's tests. With --branch they are committed with the work.\nplanned:\n"
    return heading + "".join(f"  - {_quoted(path)}\n" for path in paths) if paths else ""


def goal_text(
    objective: str,
    agents: list[str],
    requirements: list[str],
    workspace: Path | None = None,
    planned: Sequence[str] = (),
    examiner: str | None = None,
) -> str:
    """Return the text of a commented goal file. Each requirement is YAML already."""
    listed = "".join(f"\n  - {name}" if name in PRESETS else f"\n  - run: {_quoted(name)}" for name in agents)
    words = _objective(objective)
    if "\n" in objective and re.sub(r"[\n\t]", "", objective).isprintable():
        words = "|2-\n" + textwrap.indent(objective, "  ", lambda line: line != "\n")
    return _TEMPLATE.format(
        id=_id(objective),
        objective=f"{words}\nworkspace: {_quoted(str(workspace))}" if workspace else words,
        agents=(listed or " []") + _examiner(examiner),
        requirements="".join(requirements) + _planned(planned),
        limits=Limits(),
    )


def _find_suite(out: Console) -> FoundSuite | None:
    with look_at(Path.cwd()) as workspace:
        place = confinement.without_a_goal(workspace, process.inherited_environment())
        return find_suite(workspace.root, workspace, place, lambda command: out.print(f"Running `{command}`…"))


def _try_commands(out: Console, ids: dict[str, str]) -> None:
    """Run each of a plan's commands once, and say how it ends. `ids` names the requirement of each."""
    with look_at(Path.cwd()) as workspace:
        place = confinement.without_a_goal(workspace, process.inherited_environment())
        tree = workspace.survey()
        for command, id in ids.items():
            named = f"`{text.one_line(command)}`"
            out.print(f"Running {named}…")
            check = Command(command=command)
            verdict = check.judge(CheckContext(workspace, tree, place, [check]))
            if verdict.passed:
                out.print(f"{named} passes.")
            else:
                out.print(f"{named} is red already: {text.one_line(verdict.evidence)}")
                out.print(f"  No task is proved until it passes. Mend it first, or take `{id}` out of the goal file.")


def _read_list(path: Path) -> TaskList:
    if not files.relative(path.resolve(), Path.cwd()):
        raise UsageError(f"{path} lies outside this folder. A task list is protected and ticked in the workspace")
    return lists.read(path)


def init(
    objective: new_goal.Objective = "",
    /,
    *,
    tasks: Annotated[
        Path | None, Parameter(help="A task list to work through. Its title can be the objective.")
    ] = None,
    agent: new_goal.Agents = None,
    examiner: new_goal.Examiner = None,
    output: new_goal.Output = None,
    until: Annotated[
        list[str] | None, Parameter(help="A command that must pass. By default, the project's tests.")
    ] = None,
) -> None:
    """Write a commented goal.yaml."""
    listed = _read_list(tasks) if tasks else None
    if tasks and listed:
        objective = objective or listed.title or f"Do the tasks in {tasks.name}"
    if not all(words.strip() for words in (objective, *(agent or ()), *(until or ()))):
        raise UsageError("the objective, an agent or a command is empty")
    goal = output or GOAL
    objective = new_goal.read_objective(objective)
    new_goal.refuse_if_taken(goal)
    out = console(stderr=False)
    notes = []
    suite = None if until else _find_suite(out)
    if suite:
        out.print(text.safe("\n".join([*_what_it_saw(suite), *suite.notes])))
    of_the_plan = [each for each in listed.commands if not suite or each != suite.check.tests] if listed else []
    ids = {command: f"until-{n}" for n, command in enumerate(dict.fromkeys([*(until or ()), *of_the_plan]), 1)}
    if of_the_plan:
        _try_commands(out, {command: ids[command] for command in of_the_plan})
    requirements = [_command_requirement(id, command) for command, id in ids.items()]
    if suite:
        requirements.append(suite_requirement("tests", suite, fail_to_pass=True))
    if not ids and (suite is None or suite.is_unreadable):
        requirements.append(_requirement("done", objective, "# - command: ./verify.sh", "# - file: report.md"))
        notes.append("No test runner that donewhen can read was found: give the requirement `done` a check.")
    agents = agent or new_goal.installed_agents()
    if not agents:
        notes.append("No agent is installed, so the loop will only watch until you add one.")
    if tasks and listed:
        left = sum(not task.ticked for task in listed.tasks)
        notes.append(f"{tasks} was read as {listed.format}: {text.counted(len(listed.tasks), 'task')}, {left} to do.")
        notes += map(text.safe, listed.left_out)
        path = _quoted(str(files.relative(tasks.resolve(), Path.cwd())))
        requirements.append(
            f"\n# Each task is proved against all the requirements, and only then ticked.\ntasks: {path}\n"
        )
    has_tests = any("- tests: " in requirement for requirement in requirements)
    second = new_goal.choose_examiner(examiner, agents, has_tests=has_tests)
    content = goal_text(objective, agents, requirements, new_goal.workspace_for(goal, Path.cwd()), examiner=second)
    new_goal.make_way(goal)
    create({goal: NewFile(content.encode())})
    out.print(f"Wrote {text.printable(str(goal))}.", *notes, f"next: donewhen run{as_argument(goal)}", sep="\n")
    new_goal.offer_a_branch(out, goal)
