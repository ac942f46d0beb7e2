"""The results of a run of tests, in one form for every runner. Secrets in them are not masked."""

from dataclasses import dataclass, field
from typing import Literal

from donewhen.system import noise, output, patterns, text

Outcome = Literal["passed", "flaky", "skipped", "failed"]
"""`flaky` is a pass on a rerun. `skipped` covers a todo and an expected failure too."""


@dataclass(frozen=True, slots=True)
class Case:
    classname: str
    name: str
    file: str
    """Its source file, relative to the workspace, where the runner can tell."""
    result: Outcome
    message: str = ""
    function: str = ""
    """Its name as its source spells it: no class, group, module, subtest or parameters."""
    stands_for: str | None = None
    """The file, package or crate, if this case is made up for one that could not be built or loaded."""
    by_subtests: bool = False
    """It failed only because a subtest did."""

    @property
    def title(self) -> str:
        return self.name if self.classname in ("", self.name) else f"{self.classname}::{self.name}"

    @property
    def id(self) -> str:
        """Return its title less noise. The function's name stays whole, as `TestVersion7Monotonicity` looks random."""
        pieces = self.title.split(self.function, 1) if self.function.isidentifier() else []
        if len(pieces) < 2 or noise.less_noise(self.function) == self.function:
            name = noise.less_noise(self.title)
        else:
            name = self.function.join(map(noise.less_noise, pieces))
        line = " ".join(text.printable(name).split())
        return line if len(line.encode()) <= 500 else text.head(output.shortened(line, 497) + "…", 500)

    @property
    def released_id(self) -> str:
        """Return the id under which older baselines stored it, in which secrets are masked."""
        return text.one_line(noise.less_noise(self.title), 500)

    @property
    def own_file(self) -> str:
        """Return its file, or "" where that is in doubt: a Rust test may come from a macro or a `#[path]`."""
        return "" if self.file.endswith(".rs") else self.file

    @property
    def passed(self) -> bool:
        return self.result in ("passed", "flaky")

    def comes_from(self, origin: str) -> bool:
        """Tell whether this test belongs to the file, package or crate that a case's `stands_for` names."""
        if origin in (self.file, self.file.removesuffix(".py").replace("/", "."), self.classname):
            return True
        if origin.endswith("Cargo.toml"):
            return self.file.startswith(origin.removesuffix("Cargo.toml"))
        in_module = f".{origin}." in f".{self.classname}." or origin.endswith(f".{self.classname}")
        if self.file.endswith(".py"):
            return in_module
        if self.file:  # a JUnit reporter names a file from the folder where it ran
            return self.classname != self.file and self.file.endswith(f"/{origin}")
        # Some runners name the file only when it fails to load. Then any test may be from it.
        names_no_file = self.classname == "test" or origin.endswith(("js", "jsx", ".ts", ".mts", ".cts", ".tsx"))
        return in_module or names_no_file


def named_by(regex: str, title: str) -> bool:
    """Tell whether a user's regex finds the test by its own name, or with its class before it."""
    return patterns.search(regex, (title, title.replace("::", "."), title.partition("::")[2] or title))


@dataclass
class Report:
    cases: list[Case] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Failures that belong to no test, such as a run that ended early. Nothing excuses them."""
    has_reruns: bool = False
    """Whether a repeated name is one test tried again, and not two tests."""
    runner: str = ""
    """The runner's name, if this is the report of a single run."""

    def only(self, regex: str | None) -> "Report":
        if regex is None:
            return self
        return Report([case for case in self.cases if named_by(regex, case.title)], self.errors, self.has_reruns)

    def excused_by(self, regex: str | None) -> list[Case]:
        """Return the failed tests that the regex names, and those that failed only by such subtests."""
        failed = self.having("failed") if regex else []
        named = {case for case in failed if regex and named_by(regex, case.title)}
        blamed = [case.title for case in failed if case not in named and not case.by_subtests]

        def has_blamed_subtest(case: Case) -> bool:
            return any(title.startswith((f"{case.title}/", f"{case.title} > ")) for title in blamed)

        return [case for case in failed if case in named or (case.by_subtests and not has_blamed_subtest(case))]

    def having(self, *results: str) -> list[Case]:
        return [case for case in self.cases if case.result in results]
