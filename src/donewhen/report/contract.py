"""The contract that a person approves."""

from collections.abc import Iterator, Sequence

from donewhen.goal import confinement, lists, task_file
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal
from donewhen.proof.baseline.protection import Protection
from donewhen.proof.reviews import ONLY_OPINIONS
from donewhen.report.markup import code, escaped
from donewhen.system import text

_ADDING_TESTS = "tests may be added, to these files or new ones, as long as the old versions still pass"
_EXAMINER = (
    "Once all else is proved, it writes tests without seeing the work, and those must pass too. "
    "That costs tokens, which count towards the limit."
)


def protected_lines(goal: Goal, protection: Protection) -> list[str]:
    """Say what is protected, in words for a person or an agent."""
    kinds = {path: protection.kind(path) for path in protection.digests if not protection.match_protect(path)}
    tests, sections = ([path for path in kinds if kinds[path] == kind] for kind in ("test", "section"))
    whole = [path for path in kinds if kinds[path] in ("whole", "settings")]
    lines = ["the goal file"]
    if tests:
        lines.append(f"what the existing tests, helpers and data check ({_ADDING_TESTS}): {text.listing(tests, 8)}")
    if tools := protection.tools:
        shared = f", including their part of {text.listing(sections)}" if sections else ""
        lines.append(
            f"hooks and settings, existing or new, of the test runners and linters for {', '.join(tools)}{shared}"
        )
    if whole:
        lines.append(f"scripts, schemas and settings that the checks use: {text.listing(whole, 20)}")
    if goal.protect:
        lines.append(f"these patterns, in which `!` frees a path: {text.listing(goal.protect, 50)}")
    return lines


def cautions(file: GoalFile) -> Iterator[str]:
    goal = file.goal
    for requirement in goal.requirements:
        if requirement.required and not requirement.checks:
            yield f"{requirement.id} has no checks, so `run` will refuse the goal"
        for caution in filter(None, (check.caution(file.root) for check in requirement.checks)):
            yield f"{requirement.id}: {caution}"
    if goal.required_checks and all(check.question for check in goal.required_checks):
        yield ONLY_OPINIONS
    if goal.hidden_checks and file.path.is_relative_to(file.root):
        yield "the goal file is inside the workspace, where the agent can read its hidden checks"
    yield from blind_limits(goal)


def blind_limits(goal: Goal) -> Iterator[str]:
    """Yield a caution for each agent that cannot report on a limit."""
    for agent in goal.agents:
        limits = [name for name in ("tokens", "cost") if getattr(goal.limits, name) and name not in agent.reports]
        if limits and agent.reports:
            yield f"{agent.label} does not report {limits[0]}, so that limit cannot hold for it"
        elif limits:
            yield f"the limit on {' and '.join(limits)} holds for {agent.label} only if it writes $DONEWHEN_USAGE"


def _tasks(file: GoalFile) -> list[str]:
    found = task_file.read_list(file)
    checks = {task.id: task.checks for task in file.goal.inline_tasks}
    source = f"read from {code(file.goal.task_list)} as {escaped(found.format)}, " if file.goal.task_list else ""
    lines = [f"**Tasks** ({source}in running order)", ""]
    for task in found.tasks:
        notes = ["ticked already, so it is passed over"] if task.ticked else []
        notes += [f"after {text.listing(list(task.after), 10)}"] if task.after else []
        said = f" ({'; '.join(notes)})" if notes else ""
        lines.append(f"- {escaped(f'Task {task.id}: {task.title}{said}')}")
        lines += [f"  - {code(check.describe())}" for check in checks.get(task.id, ())]
    lines += [f"- Left out: {escaped(note)}" for note in found.left_out]
    at_once = lists.most_at_once(found.tasks)
    if at_once > 1:
        lines += ["", f"{at_once} tasks could run at once, with `run --branch --jobs {at_once}`."]
    elif at_once:
        lines += ["", "Only 1 task could run at once."]
    return [*lines, ""]


def contract(file: GoalFile, protection: Protection, untracked: Sequence[str] = ()) -> str:
    """Return the contract as Markdown. `untracked` are the user's files that will go on the goal's branch."""
    goal = file.goal
    limits = file.goal.limits
    lines = [
        f"## The contract for {escaped(goal.id)}",
        "",
        escaped(goal.objective),
        "",
        f"Workspace: {code(str(file.root))}",
        "",
    ]
    lines += _tasks(file) if goal.tasks else []
    lines += ["**Each task is done when**" if goal.tasks else "**Done when**", ""]
    for requirement in goal.requirements:
        said = f": {escaped(requirement.description)}" if requirement.description else ""
        lines.append(f"- {escaped(requirement.id)}{'' if requirement.required else ' (optional)'}{said}")
        lines += [f"  - {code(check.describe())}" for check in requirement.checks]
    extras = {
        "setup": goal.setup,
        "notify": goal.notify,
        "share": ", ".join(goal.share),
        "record": goal.handshake,
        "inbox": goal.inbox and goal.inbox.path,
    }
    lines += [f"- {name}: {code(value)}" for name, value in extras.items() if value]
    lines += ["- the commands pass in a clean checkout too"] * goal.clean_checkout
    lines += ["", "**Agents**", ""]
    lines += [
        f"- {escaped(a.label)}: {prose(a.describe())} (up to {text.duration(a.timeout)} a beat)" for a in goal.agents
    ]
    lines += [f"- none: it audits every {text.duration(goal.interval)}"] * (not goal.agents)
    if examiner := goal.examiner:
        lines += ["", f"**Examiner:** {escaped(examiner.label)} {prose(examiner.describe())}. {_EXAMINER}"]
    budget = [text.counted(limits.runs, "run"), f"{limits.tokens:,} tokens"]
    budget += [text.duration(limits.time)] if limits.time else []
    budget += [f"{text.counted(limits.patience, 'beat')} with no new best"] if limits.patience else []
    budget += [f"${limits.cost:.2f}"] if limits.cost else []
    lines += [
        "",
        f"**Limits:** {escaped(', '.join(budget))}, or {text.counted(limits.stall, 'beat')} with no new evidence",
    ]
    lines += ["", f"**Sandbox:** {prose(confinement.describe(goal))}"]
    lines += ["", "**Protected**", "", *(f"- {prose(line)}" for line in protected_lines(goal, protection))]
    if goal.task_list:
        lines.append(f"- the task list, {escaped(goal.task_list)}, which only donewhen ticks")
    if untracked:
        lines += [
            "",
            "**Your untracked files that go on the branch**",
            "",
            text.listing(list(map(code, untracked)), 50),
        ]
    if warnings := list(cautions(file)):
        lines += ["", "**Note**", "", *(f"- {prose(line)}" for line in warnings)]
    return "\n".join(lines)


def prose(words: str) -> str:
    """Return the words escaped for Markdown, except for what stands between backticks."""
    parts = words.split("`")
    if len(parts) % 2 == 0 or not all(part.strip() for part in parts[1:-1]):
        return escaped(words)
    spaced = (" " * part.startswith(" ") + escaped(part) + " " * part.endswith(" ") for part in parts)
    return "".join(code(parts[n]) if n % 2 else part for n, part in enumerate(spaced))
