"""Stands in for `cargo test`. Stable Rust has JSON for the build only, so the tests' text is held to its own totals."""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from . import cargo_aliases, record, selection

_RUNS_AS_IT_IS = ("--no-run", "--list", "--help", "-h", "--message-format", "--format")
_COLOUR = re.compile(r"\x1b(?:\[[0-9;]*m|\(B)")
_TARGET = re.compile(r" +(?:Running .*/([\w-]+-[0-9a-f]{16})\b|Doc-tests (\S+)$)")
_START = re.compile(r"running \d+ tests?$")
_TEST = re.compile(r"\btest (\S+|\S.* - .*?\(line \d+\))(?: - [a-z ]+)? \.\.\. (ignored|FAILED|ok)?")
_OUTPUT = re.compile(r"---- (.+) stdout ----$")
_TOTALS = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_DIED = re.compile(r"error: (?:doc)?test failed, to rerun pass")
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line \d+\)")
_BACKTRACE = re.compile(r"(?s)\n(?:note: run with `RUST_BACKTRACE|stack backtrace:).*|(?<=') \(\d+\)")  # and thread ids
_LISTED = re.compile(r"(.+): (?:test|benchmark)")
_TAKES_A_VALUE = re.compile(
    r"-[pFjZ]|--(?:package|exclude|bin|example|test|bench|features|target|target-dir|manifest-path|jobs|profile|color"
    r"|config|test-threads|skip)"
)
_NO_TEST = "<none>"
_RESULTS = {"ok": "passed", "FAILED": "failed", "ignored": "skipped", None: ""}


@dataclass
class _Batch:
    """What one test program printed, from `running N tests` to its totals."""

    results: dict[str, str] = field(default_factory=dict)
    output: dict[str, str] = field(default_factory=dict)
    listing: str = ""
    """The part that follows the results: `failures:` or `successes:`."""
    speaker: str = ""

    def take(self, line: str) -> None:
        heading = _OUTPUT.match(line)
        if line in ("failures:", "successes:"):
            self.listing = line
            self.speaker = ""
        elif not self.listing:
            self.results.update((match[1], _RESULTS[match[2]]) for match in _TEST.finditer(line))
        elif heading:
            self.speaker = heading[1]
        elif self.speaker:
            self.output[self.speaker] = (self.output.get(self.speaker, "") + line + "\n")[:20_000]
        elif self.listing == "failures:" and line.strip() in self.results:
            self.results[line.strip()] = "failed"


class _Reader:
    def __init__(self, out: record.RunRecord) -> None:
        self.out = out
        self.sources: dict[str, str] = {}
        """The source file of each test program, and of each library."""
        self.source = ""
        self.batches: list[_Batch] = []
        """More than one is open while a test runs tests of its own."""
        self.build_errors: list[str] = []
        self.built: bool | None = None
        self.adds_up = True
        self.has_failures = False
        """Whether the current program has listed a failed test."""

    def take(self, line: str) -> str:
        """Take in one line, and return what to print."""
        if self.built is None and line.startswith('{"reason":'):
            return self._build(line)
        plain = _COLOUR.sub("", line).rstrip()
        target = _TARGET.match(plain)
        totals = _TOTALS.search(plain)
        if target and not self.batches:
            self.source = self.sources.get(target[1] or target[2].replace("-", "_"), "")
            self.has_failures = False
        elif _START.match(plain):
            self.batches.append(_Batch())
        elif totals and self.batches:
            self._finish([int(number) for number in totals.groups()])
        elif _DIED.match(plain) and len(self.batches) == 1:
            self._write(self.batches.pop(), "failed")
            self.out.error(f"the tests of {self.source} stopped before they had all run")
        elif _DIED.match(plain) and not self.batches and not self.has_failures:  # as with `harness = false`
            self.out.error(f"{self.source} failed outside the tests that it lists")
        elif self.batches:
            self.batches[-1].take(plain)
        return line

    def _build(self, line: str) -> str:
        event = json.loads(line)
        if event["reason"] == "build-finished":
            self.built = event["success"]
        elif event["reason"] == "compiler-artifact" and event["executable"]:
            self.sources[os.path.basename(event["executable"])] = event["target"]["src_path"]
        elif event["reason"] == "compiler-artifact" and event["target"]["doctest"]:
            self.sources[event["target"]["name"].replace("-", "_")] = event["target"]["src_path"]
        elif event["reason"] == "compiler-message":
            if event["message"]["level"] == "error":
                self.build_errors.append(event["message"]["message"])
            return str(event["message"]["rendered"] or "")
        return ""

    def _finish(self, totals: list[int]) -> None:
        batch = self.batches.pop()
        if not self.batches:
            if len(batch.results) > sum(totals):  # trybuild prints a line like a test's for each file that it builds
                batch.results = {title: said for title, said in batch.results.items() if not title.endswith(".rs")}
            results = [result or "passed" for result in batch.results.values()]
            self.adds_up &= totals == [results.count(result) for result in ("passed", "failed", "skipped")]
            self.has_failures |= "failed" in results
            self._write(batch, "passed")

    def _write(self, batch: _Batch, unless_said: str) -> None:
        for title, result in batch.results.items():
            message = _BACKTRACE.sub("", batch.output.get(title, ""))
            self.out.case(**self.describe(title), result=result or unless_said, message=message)

    def describe(self, title: str) -> dict[str, str]:
        """Return the name, function and files of a test in the current program."""
        if doctest := _DOCTEST.fullmatch(title):
            name = f"{doctest[2]} (doctest)".strip()
            return {"name": name, "file": self._documented(doctest[1]), "function": doctest[2].rpartition("::")[2]}
        *modules, function = title.split("::")
        source = _module_file(self.source, modules) if self.source else ""
        return {"name": title, "file": self.source, "function": function, "source": source}

    def _documented(self, path: str) -> str:
        """Return the full path of a file that rustdoc names from its package's folder, or from one above."""
        folder = os.path.dirname(self.source)
        while folder.strip("/") and not os.path.exists(os.path.join(folder, path)):
            folder = os.path.dirname(folder)
        return os.path.join(folder, path) if folder.strip("/") else path


def _module_file(first_file: str, modules: list[str]) -> str:
    """Return the file that holds a module of the target which starts at `first_file`."""
    file = Path(first_file)
    folder = Path(first_file).parent
    for name in modules:
        folder /= name
        own_files = [path for path in (folder.with_suffix(".rs"), folder / "mod.rs") if path.is_file()]
        if own_files and re.search(rf"\bmod\s+{re.escape(name)}\s*;", file.read_text("utf-8", "replace")):
            file = own_files[0]
    return str(file)


def _narrowed(argv: list[str], args: list[str], out: record.RunRecord, env: dict[str, str]) -> list[str]:
    """Return the command with filters for the selected tests, which are found by having it list its own."""
    selected = selection.read()
    if not selected or _has_a_filter(args):  # another filter would add tests to the project's
        return argv
    command = argv if "--" in args else [*argv, "--"]
    listed = subprocess.run([*command, "--list"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env)
    if listed.returncode:
        return argv
    reader = _Reader(out)
    filters = set()
    for line in listed.stdout.decode(errors="replace").splitlines():
        if line.startswith(("{", " ", "\x1b")):  # cargo's own lines, which say whose tests follow
            reader.take(line)
        elif test := _LISTED.fullmatch(line):
            case = reader.describe(test[1])
            if selected.holds(case.get("source") or case["file"], case["function"]):
                filters.add(_filter_for(test[1]))
    selection.applied()
    return [*command, *(sorted(filters) or [_NO_TEST])]


def _has_a_filter(args: list[str]) -> bool:
    free = [arg for before, arg in zip(["", *args], args, strict=False) if not _TAKES_A_VALUE.fullmatch(before)]
    return any(arg == "--exact" or not arg.startswith("-") for arg in free)


def _filter_for(title: str) -> str:
    """Return one word that the test's title holds, since rustdoc splits its arguments at spaces."""
    doctest = _DOCTEST.fullmatch(title)
    return (doctest[2] or doctest[1]).split()[0] if doctest else title


def _manifest(cargo: list[str], args: list[str]) -> str:
    given = re.search(r"--manifest-path[=\0]([^\0]+)", "\0".join(args))
    argv = [*cargo, "locate-project", "--workspace", "--message-format=plain"]
    argv += ["--manifest-path", given[1]] if given else []
    return subprocess.run(argv, capture_output=True, text=True).stdout.strip() or os.path.abspath("Cargo.toml")


def main(program: str, *words: str) -> int:
    meant = cargo_aliases.expand(list(words), Path.cwd())
    args = [word for word in meant if word not in ("-q", "--quiet", "--no-fail-fast")]  # quiet names no test
    start = cargo_aliases.subcommand_at(args)
    if start is None or args[start] != "test" or any(arg.partition("=")[0] in _RUNS_AS_IT_IS for arg in args):
        os.execv(program, [program, *words])
    cargo = [program, *args[:start]]
    args = args[start + 1 :]
    argv = [*cargo, "test", "--no-fail-fast", "--message-format=json", *args]
    out = record.RunRecord("cargo")
    quiet = "-q" in meant or "--quiet" in meant
    env = dict(os.environ, CARGO_TERM_QUIET="false")
    argv = _narrowed(argv, args, out, env)
    reader = _Reader(out)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env, close_fds=False) as process:
        for line in process.stdout or ():
            shown = reader.take(line.decode(errors="replace"))
            if not (quiet and shown.endswith(" ... ok\n")):
                print(shown, end="", flush=True)
    if reader.build_errors and not reader.built:  # then cargo runs no test at all
        manifest = _manifest(cargo, args)
        message = "\n".join(sorted(set(reader.build_errors)))
        out.case(name="[build failed]", file=manifest, stands_for=manifest, result="failed", message=message)
    if (reader.built or reader.build_errors) and reader.adds_up and not reader.batches and process.returncode >= 0:
        out.close()
    return process.returncode
