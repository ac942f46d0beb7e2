"""Runs a check's command once, for every check that shares it."""

import contextlib
import glob
import os
import re
import shlex
import shutil
import tempfile
import time
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

from pydantic import model_validator

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext, Ran
from donewhen.goal.runners import go, junit, listener, merge, steps
from donewhen.goal.runners.base import Launch
from donewhen.goal.runners.report import Report
from donewhen.goal.runners.selection import Selection
from donewhen.goal.runners.tools import TOOLS
from donewhen.goal.runners.trace import CommandTrace
from donewhen.options import OptionError
from donewhen.system import cancel, files, noise, patterns, process, shell, text
from donewhen.system.output import Ends, Lines, Log
from donewhen.system.place import Place

DEFAULT_REPORT = "$DONEWHEN_JUNIT"

_SCRIPT_FAILED = re.compile(r"\W*(ELIFECYCLE\b|error Command failed with exit|info Visit https://yarnpkg)")
"""The lines with which pnpm and Yarn end after any failed script. They say nothing of the cause."""


class CommandCheck(Check):
    """A check that runs a command."""

    reads_stdout: ClassVar[bool] = False

    @property
    @abstractmethod
    def script(self) -> str: ...

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if shell.depth(self.script) > shell.DEEPEST:
            raise OptionError("the command is nested too deeply. Put it in a script", self.kind)
        return self

    @property
    def wanted_line(self) -> str | None:
        return None

    @property
    def wanted_report(self) -> str | None:
        return None

    @abstractmethod
    def read(self, ran: Ran) -> Verdict:
        """Return the verdict on a run that came to its end."""

    def judge(self, context: CheckContext) -> Verdict:
        key = (self.script, context.attempt)
        if key not in context.runs:
            sharing = [c for c in context.checks if isinstance(c, CommandCheck) and c.script == self.script]
            context.runs[key] = _run_selected(context, sharing)
        ran = context.runs[key]
        try:
            verdict = self._unfinished(ran, context) or self.read(ran)
        except patterns.SlowPattern as error:
            verdict = Verdict("missing", str(error), "A person must mend the goal.")
        if verdict.status == "proved":
            return replace(verdict, exit_code=ran.exit.code)
        if ran.refused_write:
            verdict = replace(verdict, evidence=f"{verdict.evidence.rstrip('.')}. {ran.refused_write}")
        return replace(verdict, exit_code=ran.exit.code, detail="\n\n".join(filter(None, [verdict.detail, ran.shown])))

    def _unfinished(self, ran: Ran, context: CheckContext) -> Verdict | None:
        limit = text.duration(self.timeout)
        if ran.exit.code == process.TRY_LATER:
            return Verdict("missing", f"still not known (exit 75) after {limit}", "Find out what it is waiting for.")
        if self.wanted_line and self.wanted_line in ran.slow:
            return Verdict("missing", ran.slow[self.wanted_line], "A person must mend the goal.")
        if ran.exit.stopped or ran.exit.seconds > self.timeout:
            return Verdict("missing", f"timed out after {limit}", "Find what hangs or is slow, and fix that.")
        path = os.pathsep.join(
            str(context.root / folder) for folder in context.place.env.get("PATH", "").split(os.pathsep)
        )
        needed = [name for name in shell.needed_programs(self.script) if f"BASH_FUNC_{name}%%" not in context.place.env]
        absent = [name for name in needed if not shutil.which(name, path=path)]
        if ran.exit.code == 127:
            named = re.findall(r"^bash: (?:line \d+: )?(\S+): command not found", ran.ending, re.MULTILINE)
            absent += [name for name in named if name in shell.words_in(self.script)]
        if absent:
            return Verdict("missing", f"`{absent[0]}` is not on PATH", f"Install `{absent[0]}`.", unfalsifiable=True)
        lacking = re.search(r"(?m)^\S*python[\d.]*: No module named (\w+)$", ran.ending) if ran.exit.code else None
        if lacking and any(lacking[1] in tool.programs for tool in TOOLS.values()):
            return Verdict("missing", f"`{lacking[1]}` is not installed", f"Install `{lacking[1]}`.", lacks_a_tool=True)
        if ran.exit.code == 127:
            evidence = f"command not found (exit 127): {text.last_line(ran.shown)}"
            return Verdict("missing", evidence, "Create the program that the command runs.")
        return None

    def failed(self, ran: Ran, evidence: str = "") -> Verdict:
        worded = [line for line in ran.shown.splitlines() if any(map(str.isalnum, line))]
        telling = [line for line in worded if not _SCRIPT_FAILED.match(line)] or worded
        said = text.one_line(telling[-1], 160) if telling else ""
        evidence = evidence or f"exit {ran.exit.code}" + (f": {said}" if said else "")
        return Verdict("contradicted", evidence, self.fix(ran), fingerprint=f"{ran.exit.code} {ran.fingerprint}")

    def fix(self, ran: Ran) -> str:
        return f"Make `{text.head(text.safe(self.script.strip()), 200)}` pass (it exited {ran.exit.code})."


def _run_selected(context: CheckContext, checks: list[CommandCheck]) -> Ran:
    """Run the selected tests. Run the command whole if a check needs all of it, or if that run leaves a doubt."""
    if context.selection and all(check.wanted_report for check in checks):
        ran = _run_until_known(context, checks)
        if not ran.narrowed or _tells_of(context.selection, ran):
            return ran
    return _run_until_known(replace(context, selection=None), checks)


def _tells_of(selection: Selection, ran: Ran) -> bool:
    """Tell whether a narrowed run shows how the selected tests fare.

    It does not if it found none of them, or if a step that fails only for lack of the others may have kept some back.
    """

    def tells(report: Report | str) -> bool:
        if isinstance(report, str):
            return not ran.has_full_records
        if report.errors or report.having("failed"):
            return True
        return selection.is_covered_by(report) if ran.exit.code else bool(report.cases)

    return bool(ran.exit.stopped) or all(map(tells, ran.reports.values()))


def _run_until_known(context: CheckContext, checks: list[CommandCheck]) -> Ran:
    started = time.monotonic()
    timeout = max(check.timeout for check in checks)
    pause = 0.5
    ran = _run(context, checks, timeout)
    while ran.exit.code == process.TRY_LATER and (left := timeout - (time.monotonic() - started) - pause) > 0:
        cancel.sleep(pause)
        pause = min(pause * 1.5, 15)
        again = _run(context, checks, left)
        if again.exit.stopped:  # there was too little time left for an answer
            break
        ran = again
    return ran


class _Output:
    """Takes a command's output as it comes. Only the log is masked."""

    def __init__(self, log: Log, wanted: set[str], timeout: float) -> None:
        self.both = Ends(250_000)
        self.stdout = Ends(32_000)
        self.has_stderr = False
        self.matched: set[str] = set()
        self.slow: dict[str, str] = {}
        self._log, self._lines = log, Lines(self._match)
        self._wanted = wanted
        self._deadline = time.monotonic() + timeout

    def take_stdout(self, chunk: bytes) -> None:
        self.stdout.write(chunk)
        self.take(chunk)

    def take_stderr(self, chunk: bytes) -> None:
        self.has_stderr = True
        self.take(chunk)

    def take(self, chunk: bytes) -> None:
        self._log.write(chunk)
        self.both.write(chunk)
        if self._wanted - self.matched:
            self._lines.write(chunk)

    def close(self) -> None:
        self._log.close()
        self._lines.close()

    def _match(self, block: bytes) -> None:
        lines = text.printable(block.decode(errors="replace")).split("\n")[:-1]
        for regex in self._wanted - self.matched - self.slow.keys():
            try:
                if patterns.search(regex, lines, self._deadline - time.monotonic()):
                    self.matched.add(regex)
            except patterns.SlowPattern as error:
                self.slow[regex] = str(error)


def _log(context: CheckContext, checks: list[CommandCheck]) -> Log:
    if context.logs and context.logs.is_dir() and not all(check.hidden for check in checks):
        return Log(context.logs / f"check-{files.digest(checks[0].script, 8)}.log")
    return Log()


def _place(context: CheckContext, checks: list[CommandCheck], folder: Path) -> Place:
    place = context.place.confined(context.place.sandbox.writing(folder))
    variables = {"GOFLAGS": go.flags_without_cache(place.env)}
    if all(check.hidden for check in checks):  # pytest's cache would name the failing tests
        cache = shlex.quote(f"cache_dir={folder}/cache")
        variables["PYTEST_ADDOPTS"] = f"{place.env.get('PYTEST_ADDOPTS', '')} -o {cache}"
    if all(check.external for check in checks):
        place = place.confined(place.sandbox.showing_credentials())
    return place.with_variables(variables)


def _run(context: CheckContext, checks: list[CommandCheck], timeout: float) -> Ran:
    script = context.place.translate(checks[0].script)
    globs = {check.wanted_report for check in checks if check.wanted_report}
    output = _Output(_log(context, checks), {check.wanted_line for check in checks if check.wanted_line}, timeout)
    stdout, stderr = output.take, None  # one pipe keeps the order of the two streams
    if any(check.reads_stdout for check in checks):
        stdout = output.take_stdout
        stderr = output.take_stderr
    with tempfile.TemporaryDirectory(dir=context.workspace.scratch) as name:
        folder = Path(name)
        default = Path(name, "junit.xml")
        trace = CommandTrace(context.root)
        place = _place(context, checks, folder)
        if globs:
            launch = Launch(script, {**place.env, "DONEWHEN_JUNIT": str(default)}, folder, trace.follow(script).text)
            listener.listen(launch)
            if context.selection:
                listener.narrow(folder, context.root, context.selection)
            script = launch.script
            place = place.with_variables(launch.env)
        before = {pattern: _stamps(context, pattern, default) for pattern in globs}
        with contextlib.closing(output):
            ended = process.run(process.bash(script), place, timeout=timeout, stdout=stdout, stderr=stderr)
        runs = listener.heard(folder, context.root) if globs else []
        applied = context.selection if listener.was_narrowed(folder) else None
        reports = {}
        for pattern in globs:
            written = sorted(path for path, *_ in _stamps(context, pattern, default) - before[pattern])
            report = _report(written, runs, context.root, is_default=pattern == DEFAULT_REPORT)
            reports[pattern] = applied.part_of(report) if applied and isinstance(report, Report) else report
    printed = output.both.read().replace(name, "/tmp/report").rstrip()
    unproved_step = steps.unproved_step(trace.calls, runs, ended.code)
    if globs and listener.says_too_little_coverage(printed):
        unproved_step = "coverage is below its threshold"
    return Ran(
        exit=ended,
        ending=text.tail(printed, 3000),
        shown=text.tail(text.safe(printed), 3000),
        # The workspace may itself lie in a temporary folder, and the names of its files are no noise.
        fingerprint=noise.fingerprint(printed.replace(f"{context.root}/", "")),
        matched=output.matched,
        reports=reports,
        unbuilt=bool(globs) and listener.says_unbuilt(printed),
        unproved_step=unproved_step,
        refused_write=place.sandbox.refused_write(printed) if ended.code else None,
        stdout=output.stdout.read(),
        has_stderr=output.has_stderr,
        slow=output.slow,
        narrowed=applied is not None,
        has_full_records=all(isinstance(run, Report) for run in runs),
    )


def _stamps(context: CheckContext, pattern: str, default: Path) -> set[tuple[Path, str | None, int]]:
    found = glob.glob(context.place.translate(pattern), root_dir=context.root, recursive=True, include_hidden=True)
    paths = [default] if pattern == DEFAULT_REPORT else [context.root / name for name in found]
    return {(path, files.stamp(path), path.stat().st_ctime_ns) for path in paths if path.is_file()}


def _report(written: list[Path], runs: list[Report | str], root: Path, *, is_default: bool) -> Report | str:
    if is_default and not written:
        return merge.joined(runs)
    report = junit.read(written, root)
    return merge.with_junit(report, runs, add_others=is_default) if isinstance(report, Report) else report
