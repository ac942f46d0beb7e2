"""What a person sees at a terminal."""

import shlex
import sys
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from donewhen.proof.rows import Row
from donewhen.report.console import console, print_markdown
from donewhen.report.markdown import spending, without_asides
from donewhen.result import Disputed, Result, TaskResult
from donewhen.state.loop.cursor import STOPS
from donewhen.system import cancel, text
from donewhen.system.observer import Observer

_STYLES = {"proved": "green", "idle": "green", "weak": "yellow", "missing": "yellow", "new": "", "running": "cyan"}
_STYLES |= {"ticked": "dim", "open": "", "unsigned": "yellow"}
_NEXT = {
    "stalled": 'donewhen resume{goal} --guidance "..."',
    "escalated": 'donewhen resume{goal} --guidance "..."',
    "exhausted": "donewhen resume{goal} --runs {runs}",
    "unfalsifiable": "donewhen check{goal}",
    "busy": "donewhen status{goal}",
    "interrupted": "donewhen {verb}{goal}",
    "new": "donewhen {verb}{goal}",
    # A cause comes before its outcome.
    "approve": "donewhen {verb}{goal} --yes",
    "amend": "donewhen {verb}{goal} --amend",
    "audit": "donewhen {verb}{goal}",
    "dispute": "donewhen resume{goal}",
    "agent": "see that the agent can log in and has credit, then donewhen resume{goal}",
    "unsigned": "donewhen signoff{goal} {requirement}",
    "examiner": "mend what is named above, then donewhen resume{goal}",
    "landed": "donewhen audit{goal}",
    "accept": "undo that part, or donewhen accept{goal} --path PATH; then donewhen {verb}{goal} --amend",
    "inherited": "put those paths back and run again, or, to take them as they are, donewhen reset{goal}",
    "signoff": "donewhen signoff{goal} {requirement}",
    "tool": "install it and donewhen {verb}{goal}, or, to leave that to the agent, donewhen resume{goal}",
    "mend": "mend what is named above, then donewhen {verb}{goal}",
    "tokens": "donewhen resume{goal} --tokens {tokens}",
    **dict.fromkeys(("time", "cost"), "raise the limit in the goal file, then donewhen run{goal} --amend"),
}


class Terminal(Observer):
    """Progress goes to stderr."""

    ui: str | None = None
    """The address of the server's UI, if it has one."""

    def __init__(self) -> None:
        self.console = console(stderr=True)
        self._spinner = Spinner("dots", style="cyan")
        self._doing: dict[str, tuple[str, str]] = {}
        self._lock = threading.Lock()
        self._live = Live(console=self.console, transient=True, redirect_stdout=False, redirect_stderr=False)

    def began(self, flow_run_id: str) -> None:
        if self.ui:
            self.say(f"run: {self.ui.removesuffix('/').removesuffix('/v2')}/v2/runs/flow-run/{flow_run_id}")

    def confirm(self, contract: str, question: str) -> bool:
        self.clear()
        print_markdown(self.console, contract)
        if not sys.stdin or not sys.stdin.isatty():
            return False
        self.console.print(f"\n{question} [y/N] ", end="", style="bold")
        return cancel.read_line(sys.stdin).strip().lower() in ("y", "yes")

    def say(self, message: str) -> None:
        self.console.print(message)

    def warn(self, message: str) -> None:
        self.console.print(f"warning: {message}", style="yellow")

    def log(self, message: str) -> None:
        if not self.console.is_terminal:
            self.console.print(message)

    def show(self, state: str, activity: str = "", task: str = "") -> None:
        if not self.console.is_terminal:
            return
        with self._lock:
            self._doing.pop("", None)
            self._doing[task] = (state, activity)
            if not state:
                del self._doing[task]
            lines = Table.grid(padding=(0, 1))
            lines.add_column(min_width=1)
            lines.add_column(no_wrap=True, max_width=self.console.width - 3)
            for head, detail in self._doing.values():
                if len(self._doing) > 1:
                    lines.add_row(self._spinner, Text.assemble((head, "bold"), (f"  {detail}", "dim")))
                else:
                    lines.add_row(self._spinner, Text(head, "bold"))
                    lines.add_row("", Text(detail, "dim"))
            self._live.update(lines)
            self._live.start()

    def gate(self, name: str, judge: Callable[[], Row]) -> Row:
        self.show(f"audit · checking {name}")
        return judge()

    def clear(self) -> None:
        if self._live.is_started:
            self._live.stop()


def print_patch(out: Console, patch: str) -> None:
    for line in patch.splitlines():
        if line.startswith("diff --git "):
            out.print(line, style="bold", soft_wrap=True)
        else:
            out.print(line, style={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]), soft_wrap=True)


def _print_changes(out: Console, result: Result) -> None:
    first = sorted(result.changes, key=lambda change: not change.needs_person)
    if first:
        out.print("\n  changes to the tests")
    for change in first[:20]:
        about = "; ".join(filter(None, [text.listing(change.tests, 3), change.note]))
        line = Text.assemble("  ", (f"{change.kind:<13}", "red" if change.needs_person else ""), change.path)
        out.print(line + Text(f"  {about}".rstrip(), "dim") + Text("  (needs a person)" * change.needs_person, "red"))
    if len(first) > 20:
        out.print(f"  and {len(first) - 20} more")
    if result.patch:
        out.print()
        print_patch(out, result.patch)


def print_dispute(out: Console, disputed: Disputed) -> None:
    out.print(text.safe(f"\n  disputed     {disputed.test}"), style="red")
    sides = {
        "it fails with": disputed.failure,
        "the agent says": disputed.agent,
        "the examiner says": disputed.examiner,
    }
    for who, words in sides.items():
        if words:
            out.print(text.safe(f"      {who}: {words}"))


def _print_tasks(out: Console, result: Result) -> None:
    """List the tasks. Of those that need nobody, a long list shows only the first few."""
    if result.tasks:
        out.print("\n  tasks")
    shown = Counter[str]()
    width = min(max((len(task.id) for task in result.tasks), default=0), 12)
    for task in result.tasks:
        shown[task.status] += 1
        if shown[task.status] > 15 and task.status not in ("stopped", "unsigned"):
            continue
        basis = f"  ({task.basis})" if task.basis else ""
        status = (f"{task.status:<13}", _STYLES.get(task.status, "red"))
        out.print(
            Text.assemble(
                "  ", status, f"{text.one_line(task.id):<{width}}  {text.one_line(task.title)}", (basis, "dim")
            )
        )
        if task.reason:
            out.print(f"      {text.one_line(task.reason, 1000)}", style="dim" if task.status == "open" else None)
    if more := [
        f"{count - 15} more {status}"
        for status, count in shown.items()
        if count > 15 and status not in ("stopped", "unsigned")
    ]:
        out.print(f"  and {', '.join(more)}")


def _hanging(head: Text, rest: Text) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(head, rest)
    return grid


def print_result(out: Console, result: Result) -> None:
    """Print one line for each requirement, with detail only for the open ones."""
    out.print(f"\n  task {text.one_line(result.task)}" if result.task else "")
    width = max((len(row.id) for row in result.requirements), default=0)
    for row in result.requirements:
        line = Text.assemble("  ", (f"{row.status:<13}", _STYLES.get(row.status, "red")), f"{row.id:<{width}}")
        evidence = without_asides(row.evidence)
        if row.status == "proved":
            out.print(_hanging(line, Text(evidence, "dim")) if out.is_terminal else line + f"  {evidence}")
        else:
            out.print(line + Text("" if row.required else "  (optional)", "dim"))
            for detail in (evidence, f"→ {row.next_action}"):
                out.print(Padding(Text(detail), (0, 0, 0, 6), expand=False) if out.is_terminal else f"      {detail}")
    _print_changes(out, result)
    for disputed in result.disputed:
        print_dispute(out, disputed)
    _print_tasks(out, result)
    facts = [spending(result)] if result.iteration else []
    facts += [f"{result.acknowledged} acknowledged, {result.pending} pending"] if result.pending is not None else []
    out.print("\n" * bool(result.requirements or result.tasks), end="")
    outcome = (result.outcome, f"bold {_STYLES.get(result.outcome, 'red')}")
    out.print(Text.assemble(outcome, f": {text.safe(result.reason)}", f" ({'; '.join(facts)})" if facts else ""))


def as_argument(goal: Path) -> str:
    return "" if goal == Path("goal.yaml") else f" {shlex.quote(text.printable(str(goal)))}"


def next_commands(result: Result, goal: Path, *, draining: bool, run: str = "run") -> list[str]:
    """Return what a person can do next. For a task list, that is a command for each task that waits for them."""
    words = {"goal": as_argument(goal), "verb": "drain" if draining else run}
    waiting = [task for task in result.tasks if task.status in ("stopped", "unsigned") and result.outcome in STOPS]
    if waiting:
        return _for_tasks(waiting, words)
    commands = []
    if result.outcome in STOPS:
        commands = _to_rule(result.to_accept if result.patch else [], result.disputed, words["goal"])
    advice = _NEXT.get(result.cause) or _NEXT.get(result.outcome)
    if draining and result.outcome in ("exhausted", "stalled"):
        advice = _NEXT["new"]
    if advice:
        totals = {"runs": 2 * result.iteration, "tokens": 2 * (result.tokens or 0)}
        command = advice.format(**words, **totals, requirement=" ".join(result.to_sign))
        commands.append(f"if not, {command}" if commands else command)
    return commands


def _for_tasks(waiting: list[TaskResult], words: dict[str, str]) -> list[str]:
    commands = []
    for task in (task for task in waiting if task.status == "stopped"):
        is_the_lists = task.cause in ("time", "cost", "mend", "tool")
        goal = words["goal"] if is_the_lists else f"{words['goal']} --task {shlex.quote(task.id)}"
        rulings = _to_rule(task.to_accept, task.disputed, goal)
        advice = _NEXT.get(task.cause) or _NEXT["exhausted" if task.cause == "runs" else "stalled"]
        totals = {"runs": 2 * task.beats, "tokens": 2 * (task.tokens or 0)}
        command = advice.format(**words | {"goal": goal}, **totals, requirement=" ".join(task.to_sign))
        lines = [*rulings, f"if not, {command}" if rulings else command]
        commands += [text.printable(f"for task {task.id}: {line}") for line in lines]
    if unsigned := [task.id for task in waiting if task.status == "unsigned"]:
        commands.append(text.printable(f"to read and sign: donewhen signoff{words['goal']} {shlex.join(unsigned)}"))
    return commands


def _to_rule(paths: list[str], disputed: list[Disputed], goal: str) -> list[str]:
    commands = []
    if paths:
        options = text.printable(" ".join(f"--path {shlex.quote(path)}" for path in paths))
        commands.append(f"if the change is meant, donewhen accept{goal} {options}")
    if disputed:
        options = text.safe(" ".join(f"--test {shlex.quote(each.test)}" for each in disputed))
        commands.append(f"if the test is unfair, donewhen accept{goal} {options}")
    return commands
