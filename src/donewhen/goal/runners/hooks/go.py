"""Stands in for `go test`: runs it with -json, records the events, and prints what it would have printed."""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from typing import Any

from . import go_selection, record

_RUNS_NO_TESTS = {"c", "n", "h", "help", "list"}
_WRITES_A_FILE = re.compile(r"--?\w*(?:profile|trace)\b")
_FRAMING = re.compile(r"\s*(?:=== [A-Z]+ |--- (?:PASS|FAIL|SKIP): )")
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
_RESULTS = {"pass": "passed", "skip": "skipped", "fail": "failed"}


@dataclass
class _Test:
    result: str = ""
    output: list[str] = field(default_factory=list)

    @property
    def said(self) -> str:
        return "".join(line for line in self.output if not _FRAMING.match(line))


@dataclass
class _Package:
    tests: list[tuple[str, _Test]] = field(default_factory=list)
    latest: dict[str, _Test] = field(default_factory=dict)
    own: _Test = field(default_factory=_Test)
    crashed: bool = False
    unbuilt: bool = False


def _flags(args: list[str]) -> set[str]:
    return {arg.lstrip("-").partition("=")[0] for arg in args if arg.startswith("-") and not arg.endswith("=false")}


class _Run:
    def __init__(self, go: list[str], flags: set[str]) -> None:
        self.go = go
        self.flags = flags
        self.packages: dict[str, _Package] = {}
        self.build_output: dict[str | None, str] = {}

    def test(self, args: list[str]) -> int:
        argv = [*self.go, "test", "-json", "-count=1", *args]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, errors="replace", close_fds=False) as process:
            for line in process.stdout or ():
                try:
                    event = json.loads(line)
                except ValueError:  # before Go 1.24, a failed build is no event
                    event = {"Action": "output", "Output": line}
                shown = self._take(event)
                print(line if "json" in self.flags else shown, end="", flush=True)
        return process.returncode

    def _take(self, event: dict[str, Any]) -> str:
        """Take in one event, and return what to print."""
        action = event["Action"]
        name = event.get("Test")
        output = str(event.get("Output", ""))
        unbuilt = _UNBUILT.match(output)
        if unbuilt and not name:
            self.packages.setdefault(unbuilt[1], _Package()).unbuilt = True
        if "Package" not in event:
            built = event.get("ImportPath", "")
            self.build_output[built] = self.build_output.get(built, "") + output
            return output
        package = self.packages.setdefault(event["Package"], _Package())
        if name and action == "run":
            package.latest[name] = _Test()
            package.tests.append((name, package.latest[name]))
        test = package.latest.get(name or "", package.own)
        test.result = _RESULTS.get(action, test.result)
        build_errors = self.build_output.get(event.get("FailedBuild"), "")
        test.output = [*test.output[:200], *test.output[200:][-50:], output or build_errors]
        package.crashed |= output.startswith("panic: ")
        if "v" in self.flags or test is package.own:
            return "" if output == "PASS\n" and "v" not in self.flags else output
        if action == "fail":
            return f"--- FAIL: {name}\n{test.said}"
        return output if test.result == "failed" and not _FRAMING.match(output) else ""

    def go_on_after_crashes(self, args: list[str]) -> None:
        """Run a package again without the tests that have had their turn, since a panic ends its whole run."""
        flags = self._without_packages(args)
        for path, package in list(self.packages.items()):
            while package.own.result == "failed" and _crashed(package) and not self._cannot_go_on(path, args):
                for name, test in package.tests:
                    if not test.result:
                        test.result = "failed"
                        print(f"--- FAIL: {name}\n{test.said}", end="", flush=True)
                before = len(package.tests)
                done = "|".join(sorted({name.partition("/")[0] for name, _ in package.tests}))
                package.crashed = False
                print(f"The rest of {path}, which the crash kept from running:", flush=True)
                self.test([path, f"-skip=^({done})$", *flags])
                if len(package.tests) == before:
                    break

    def _cannot_go_on(self, path: str, args: list[str]) -> bool:
        timed_out = any("panic: test timed out" in test.said for _, test in self.packages[path].tests)
        conflicts = bool(self.flags & {"skip", "json"}) or any(map(_WRITES_A_FILE.match, args))
        return timed_out or conflicts or path == "command-line-arguments"

    def _without_packages(self, args: list[str]) -> list[str]:
        kept: list[str] = []
        for arg in args:
            is_value = kept[-1:] in (["-run"], ["-bench"], ["-coverpkg"], ["-exec"], ["-modfile"]) or "-args" in kept
            if is_value or arg.startswith("-") or not (arg.startswith(".") or "..." in arg or arg in self.packages):
                kept.append(arg)
        return kept

    def folders(self) -> dict[str, str]:
        argv = [*self.go, "list", "-e", "-find", "-f", "{{.ImportPath}}\t{{.Dir}}", *self.packages]
        listed = subprocess.run(argv, capture_output=True, text=True, errors="replace").stdout
        return dict(line.partition("\t")[::2] for line in listed.splitlines())


def _crashed(package: _Package) -> bool:
    return bool(package.tests) and (package.crashed or any(not test.result for _, test in package.tests))


def _left_early(package: _Package, sources: dict[str, str]) -> bool:
    """Tell whether the package's test program exited 0 before its last line. A TestMain may choose to run nothing."""
    is_idle = not package.tests and ("TestMain" in sources or package.own.result == "skipped")
    said_pass = any(line.endswith("PASS\n") for line in package.own.output)
    return not (said_pass or is_idle or package.unbuilt)


def _write(out: record.RunRecord, path: str, package: _Package, folder: str) -> None:
    sources = go_selection.sources(folder)
    failed = package.own.result == "failed"
    cut_short = _crashed(package) if failed else _left_early(package, sources)
    failed_names = [name for name, test in package.tests if test.result == "failed"]
    parents = {name[:end] for name in failed_names for end, letter in enumerate(name) if letter == "/"}
    for name, test in package.tests:
        test.result = test.result or ("passed" if name.startswith("Benchmark") else "failed")
        function = name.partition("/")[0]
        message = test.said if test.result == "failed" else ""
        fields = {"result": test.result, "message": message, "by_subtests": name in parents and not message}
        out.case(classname=path, name=name, file=sources.get(function, ""), function=function, **fields)
    if package.unbuilt or (failed and not package.tests):
        out.case(classname=path, name="[build failed]", result="failed", message=package.own.said, stands_for=path)
    elif cut_short:
        out.error(f"{path} stopped before it had run every test")
    elif failed and not any(test.result == "failed" for _, test in package.tests):
        out.error(f"{path} failed outside its tests: {package.own.said}")


def main(program: str, *words: str) -> int:
    start = words.index("test")
    go = [program, *words[:start]]
    args = list(words[start + 1 :])
    flags = _flags(args[: args.index("-args")] if "-args" in args else args)
    if (start and not words[0].startswith("-C")) or flags & _RUNS_NO_TESTS:
        os.execv(program, [program, *words])
    if args[:1] == ["-C"]:  # it must stay the first flag
        go = [*go, *args[:2]]
        args = args[2:]
    args = [arg for arg in args if "failfast" not in _flags([arg])]
    out = record.RunRecord("go")
    run = _Run(go, flags | _flags(os.environ.get("GOFLAGS", "").split()))
    narrowed = go_selection.narrowed(go, args, run.flags)
    if narrowed is None:
        out.close()
        return 0
    code = run.test(narrowed)
    run.go_on_after_crashes(narrowed)
    folders = run.folders()
    for path, package in sorted(run.packages.items()):
        _write(out, path, package, folders.get(path) or os.getcwd())
    if code >= 0 and (run.packages or not code):
        out.close()
    return code
