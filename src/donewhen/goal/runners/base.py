"""The parts that describe a test runner: what to protect of it, and how to listen to its runs."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from donewhen.goal.runners.report import Case

_SHIM = """\
#!{bash} -p
real={real} past=
set -f; IFS=:
for folder in $PATH; do
  if [ "$folder" = {shims} ]; then past=1
  elif [ "$past" ] && [ -f "$folder/{name}" ] && [ -x "$folder/{name}" ]; then real=$folder/{name}; break
  fi
done
unset IFS
if [ "$DONEWHEN_RUNS" ]; then
{body}
fi
exec "$real" "$@"
"""


@dataclass(frozen=True)
class Tool:
    """What to protect of a runner or a linter. Globs match at any depth."""

    programs: tuple[str, ...] = ()
    """The words by which a command names it."""
    settings: tuple[str, ...] = ()
    """Files that are wholly its hooks or settings."""
    sections: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Its part of a shared file: dotted keys in TOML and JSON, sections in INI, else a regex for a block's start."""
    tests: tuple[str, ...] = ()
    """For a test runner, the files that it collects."""
    modules: tuple[str, ...] = ()
    """Python modules that a file of the same name would shadow."""

    def __or__(self, other: "Tool") -> "Tool":
        names = self.sections | other.sections
        return Tool(
            self.programs + other.programs,
            self.settings + other.settings,
            {name: self.sections.get(name, ()) + other.sections.get(name, ()) for name in names},
            self.tests + other.tests,
            self.modules + other.modules,
        )


@dataclass
class Launch:
    """A command that is about to run, for the runners to put their hooks in."""

    script: str
    env: dict[str, str]
    folder: Path
    """Temporary. It holds the package `donewhen_hooks`, and the shims in `bin`."""
    reached: str
    """The text of the scripts and Makefiles that the command runs."""
    added: dict[str, str] = field(default_factory=dict)
    """What the hooks added to each variable. A runner takes it out again before its tests start."""

    def prepend(self, name: str, path: Path) -> None:
        self.added[name] = str(path)
        self.env[name] = os.pathsep.join(filter(None, [str(path), self.env.get(name)]))

    def append(self, name: str, options: str) -> None:
        self.added[name] = f" {options}"
        self.env[name] = f"{self.env.get(name, '')} {options}"

    def shim(self, name: str, body: str) -> None:
        """Run the shell lines `body` before the program, which they know as `$real`."""
        real = shutil.which(name, path=self.env.get("PATH", ""))
        if real:
            shim = self.folder / "bin" / name
            bash = shutil.which("bash")  # dash would drop variables with names such as `INPUT_A-B`
            shims = shlex.quote(str(shim.parent))
            shim.write_text(_SHIM.format(bash=bash, real=shlex.quote(real), shims=shims, name=name, body=body))
            shim.chmod(0o755)

    def stand_in(self, name: str, *subcommands: str) -> None:
        """Hand the program over to the hook of its name, when an argument is one of `subcommands`."""
        code = f"import sys; sys.path.append({str(self.folder)!r}); from donewhen_hooks.{name} import main"
        python = shlex.join([sys.executable, "-I", "-S", "-X", "utf8", "-c", f"{code}; sys.exit(main(*sys.argv[1:]))"])
        self.shim(name, f'for word; do case $word in {"|".join(subcommands)}) exec {python} "$real" "$@";; esac; done')


@dataclass(frozen=True)
class Runner:
    name: str
    family: str
    """Its language. Baselines store this name, and a digest that depends on the order of the family's sections."""
    protects: Tool
    hook: Callable[[Launch], None]
    """Makes each run of the runner leave a record, as hooks/record.py writes them."""
    unbuilt: str = ""
    """A regex for what it prints when the tests cannot be built or loaded, or do not exist yet."""
    classname: Callable[[Case], str] = lambda case: case.classname or case.file
