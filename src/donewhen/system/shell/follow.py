"""Follows a command through wrappers, shell scripts, Makefiles, justfiles and package.json."""

import glob
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from donewhen.system import files
from donewhen.system.shell import packages, parse, recipes
from donewhen.system.shell.programs import (
    HANDLERS,
    INTERPRETER_VALUES,
    INTERPRETERS,
    JUDGES,
    PYTHON,
    SCRIPT_SUFFIXES,
    SHELLS,
)
from donewhen.system.shell.wrappers import WRAPPERS, unwrap

_DEEPEST = 40
_OWN_FOLDER = re.compile(r"^\$\(dirname [^()]*(?:\$0|BASH_SOURCE)[^()]*\)|^\$\{(?:0|BASH_SOURCE(?:\[0\])?)%/\*\}")
_UNKNOWN_FOLDER = re.compile(r"^(?:\$\w+|\$\{.*\}|\$\(.*\)|`.*`)/")
_FOLLOWED = {*SHELLS, *INTERPRETERS, *packages.MANAGERS, *WRAPPERS, "make", "just"}


@dataclass(frozen=True)
class Call:
    """A program that a command starts, once its wrappers and scripts are seen through."""

    words: tuple[str, ...]
    """The program and its arguments. `python -m pytest -q` is the call `pytest -q`."""
    folder: Path
    in_loop: bool = False
    """It may run any number of times."""
    in_turn: bool = True
    """It starts only once the calls before it have passed, which `make -k` and `run-p` do not promise."""
    is_conditional: bool = False
    """It stands after `&&`, or in a branch of an `if`."""

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0])


@dataclass(frozen=True)
class Script:
    """All that a command runs. Paths are relative to the project's root."""

    calls: tuple[Call, ...]
    """They are in the order in which they start."""
    files: frozenset[str]
    """The project's files that it runs. Where it cannot be followed, these are all the scripts that it names."""
    drivers: frozenset[str]
    """The shell scripts, Makefiles and justfiles among them, and the absent files that would displace those."""
    npm_scripts: frozenset[str]
    text: str
    """The command and all the shell text that it leads to."""

    @property
    def words(self) -> set[str]:
        """Return all that could be a name or a path in the text, which may be too much."""
        return parse.words_in(self.text) | {word for call in self.calls for word in call.words}


def read(command: str, root: Path) -> Script:
    """Find what a command would run in the project at `root`, without running any of it."""
    reader = _Reader(root)
    reader.follow(command, _Frame(root, root))
    found = frozenset(reader.files), frozenset(reader.drivers), frozenset(reader.npm_scripts)
    return Script(tuple(reader.calls), *found, "".join(f"{text}\n" for text, _ in reader.followed))


@dataclass(frozen=True)
class _Frame:
    """Where a piece of shell text runs, and what led to it."""

    folder: Path
    home: Path
    """The folder of the script that holds the text."""
    texts: tuple[str, ...] = ()
    """The text, after those of its callers."""
    in_loop: bool = False
    in_turn: bool = True
    is_conditional: bool = False


def _text_of(file: Path) -> str | None:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return None
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        return opened.read(200_000)


def _is_shell_script(file: Path) -> bool:
    return file.suffix in (".sh", ".bash") or bool(re.match(r"#!.*\b(?:ba|da|z|k)?sh\b", _text_of(file) or ""))


def _is_script(file: Path) -> bool:
    return file.name.endswith(SCRIPT_SUFFIXES) or (_text_of(file) or "").startswith("#!")


def _is_installed(file: Path) -> bool:
    return "node_modules" in file.parts or os.path.isfile(file.parent.parent / "pyvenv.cfg")


def _plain_name(program: str) -> str:
    """Return `jest` for `${RUNNER:-jest}`, `jest@29` and `node_modules/jest/bin/jest.js`."""
    found = re.fullmatch(
        r"\$\{\w+:?-([\w./-]+)\}|([\w-]+)@[\w.^~]+|.*node_modules/.*/_?([\w-]+)(?:\.[cm]?js)?", program
    )
    return found[found.lastindex or 0] if found else program


def _is_computed(word: str) -> bool:
    return bool(re.search(r"[$`*?{]", word))


@dataclass
class _Reader:
    root: Path
    calls: list[Call] = field(default_factory=list)
    files: set[str] = field(default_factory=set)
    drivers: set[str] = field(default_factory=set)
    npm_scripts: set[str] = field(default_factory=set)
    followed: dict[tuple[str, Path], None] = field(default_factory=dict)

    def follow(self, text: str, frame: _Frame) -> None:
        if (text, frame.folder) in self.followed or len(frame.texts) > _DEEPEST:
            self._add(("sh", "-c", text), frame)
            return
        self.followed[text, frame.folder] = None
        frame = replace(frame, texts=(*frame.texts, text))
        folders: dict[tuple[int, ...], list[Path]] = {(): [frame.folder]}
        for command in parse.commands(text):
            scopes = (command.subshells[:size] for size in range(len(command.subshells), -1, -1))
            visited = next(folders[scope] for scope in scopes if scope in folders)
            here = replace(frame, folder=visited[-1], in_loop=frame.in_loop or command.in_loop)
            here = replace(here, is_conditional=frame.is_conditional or command.is_conditional)
            program = command.words[0]
            target = command.words[-1]
            if program == "popd" or command.words == ("cd", "-"):
                folders[command.subshells] = visited[:-1] or visited
            elif program in ("cd", "pushd"):
                entered = next(filter(os.path.isdir, self._paths(target, here)), here.folder)
                folders[command.subshells] = [*visited, entered]
            else:
                self._call(command.words, here)
        if parse.tree(text).has_error:
            self._lose_track(frame)

    def _add(self, words: Sequence[str], frame: _Frame) -> None:
        self.calls.append(Call(tuple(words), frame.folder, frame.in_loop, frame.in_turn, frame.is_conditional))

    def _call(self, words: tuple[str, ...], frame: _Frame) -> None:
        while unwrapped := unwrap(words):
            is_repeated = frame.in_loop or os.path.basename(words[0]) == "xargs"
            words, folder = unwrapped
            frame = replace(frame, folder=frame.folder / folder, in_loop=is_repeated)
        first = _plain_name(words[0])
        args = words[1:]
        words = (first, *args)
        program = os.path.basename(first)
        file = self._find(first, frame) if "/" in first or first.endswith(SCRIPT_SUFFIXES) else None
        if file and self._is_own(file):
            self._run_file(file, words, frame)
        elif program in SHELLS or program in ("source", "."):
            self._shell(words, frame)
        elif program == "node" and args[:1] == ("--run",):
            self._package_scripts(packages.of_manager("npm", ["run", *args[1:]], frame.folder, _text_of), words, frame)
        elif PYTHON.fullmatch(program) or program in INTERPRETERS or (_is_computed(first) and args[:1] == ("-m",)):
            self._interpreter(words, args, frame)
        elif program == "go" and args[:1] == ("run",):
            self._add(words, frame)
            self._go_sources(args, frame)
        elif program == "deno" and args[:1] == ("run",):
            self._interpreter(words, args[1:], frame)
        elif program in ("make", "gmake"):
            self._recipes(recipes.of_make(args, frame.folder, _text_of), words, frame)
        elif program == "just":
            self._recipes(recipes.of_just(args, frame.folder, _text_of), words, frame)
        elif program in packages.MANAGERS:
            self._package_scripts(packages.of_manager(program, args, frame.folder, _text_of), words, frame)
        elif program in packages.SCRIPT_RUNNERS:
            self._package_scripts(packages.of_script_runner(program, args, frame.folder, _text_of), words, frame)
        elif program == "concurrently":
            for command in (arg for arg in args if not arg.startswith("-")):
                self.follow(re.sub(r"^(npm|pnpm|yarn):", r"\1 run ", command), replace(frame, in_turn=False))
        elif program in JUDGES or program in HANDLERS:
            self._add(words, frame)
        elif file and file.suffix in (".sh", ".bash"):
            self._run_file(file, words, frame)
        else:
            self._unknown(words, frame)

    def _paths(self, word: str, frame: _Frame) -> list[Path]:
        """Return what a word may name, the likeliest first. A folder in a variable is taken for one in the project."""
        name = _OWN_FOLDER.sub(lambda _: str(frame.home), word)
        folders = [frame.folder]
        if _UNKNOWN_FOLDER.match(name):
            name = _UNKNOWN_FOLDER.sub("", name)
            folders = [frame.folder, frame.home, self.root]
        return [Path(os.path.normpath(folder / name)) for folder in folders]

    def _find(self, word: str, frame: _Frame) -> Path | None:
        # The folder is a guess after a `cd` that may not have run, or whose target is computed.
        guesses = (replace(frame, folder=folder) for folder in (frame.folder, frame.home, self.root))
        return next((path for guess in guesses for path in self._paths(word, guess) if os.path.isfile(path)), None)

    def _is_own(self, file: Path) -> bool:
        return files.relative(file, self.root) is not None and not _is_installed(file)

    def _note(self, file: Path, *, is_driver: bool) -> None:
        name = files.relative(file, self.root)
        if name and self._is_own(file):
            if os.path.isfile(file):
                self.files.add(name)
            if is_driver:
                self.drivers.add(name)

    def _run_file(self, file: Path, words: Sequence[str], frame: _Frame, *, by_a_shell: bool = False) -> None:
        is_shell = by_a_shell or _is_shell_script(file)
        self._note(file, is_driver=is_shell)
        if is_shell and file.name not in JUDGES and not _is_installed(file):  # gradlew is a shell script
            self.follow(_text_of(file) or "", replace(frame, home=file.parent))
        else:
            self._add(words, frame)
            self._take_named(filter(_is_shell_script, self._named_in(words[1:], frame)), frame)

    def _shell(self, words: tuple[str, ...], frame: _Frame) -> None:
        rest = list(words[1:])
        flags = ""
        while rest and rest[0].startswith(("-", "+")):
            option = rest.pop(0)
            if not option.startswith("--"):
                flags += option
            if re.fullmatch(r"[-+][a-zA-Z]*[oO]|--rcfile", option):
                del rest[:1]
        if "n" in flags:  # it only checks the syntax
            self._add(words, frame)
        elif rest and "c" in flags:
            self.follow(rest[0], frame)
        elif rest and (file := self._find(rest[0], frame)):
            self._run_file(file, rest, frame, by_a_shell=True)
        else:
            self._add(words, frame)
            self._lose_track(frame)  # the script is computed, read from stdin, or made by an earlier step

    def _interpreter(self, words: tuple[str, ...], args: Sequence[str], frame: _Frame) -> None:
        rest = list(args)
        is_python = os.path.basename(words[0]) not in INTERPRETERS
        while rest and rest[0].startswith("-"):
            option = rest.pop(0)
            module = re.fullmatch(r"-[bBdEiIOPqsSuv]*m(.*)", option)
            if is_python and module and (called := [*filter(None, [module[1]]), *rest]):
                self._module(called, frame)
                return
            if option in ("-c", "-e", "--eval", "-p", "--print", "--check", "--test", "-"):
                self._add(words, frame)
                self._take_named(filter(_is_shell_script, self._named_in(rest, frame)), frame)
                return
            if rest and option in INTERPRETER_VALUES and not (is_python and option == "-I"):
                preloaded = self._find(rest.pop(0), frame)
                if preloaded and _is_script(preloaded):
                    self._note(preloaded, is_driver=False)
        if rest and "node_modules/" in rest[0]:
            self._call(tuple(rest), frame)
            return
        if rest and (file := self._find(rest[0], frame) or self._find(f"{rest[0]}.js", frame)):
            self._run_file(file, [words[0], *args] if "--test" in args else rest, frame)
            return
        self._add(words, frame)
        if "--test" not in args:
            self._take_named(self._named_in(rest, frame), frame)
        if not args or (rest and _is_computed(rest[0])):
            self._lose_track(frame)

    def _go_sources(self, args: Sequence[str], frame: _Frame) -> None:
        """Note the files of `go run x.go` and `go run ./cmd/x`. With `go run .` the program is the project itself."""
        patterns = [arg for arg in args if arg.endswith(".go")] or [f"{arg}/*.go" for arg in args if arg[:2] == "./"][
            :1
        ]
        for name in (name for pattern in patterns for name in glob.glob(pattern, root_dir=frame.folder)):
            if not name.endswith("_test.go"):
                self._note(frame.folder / name, is_driver=False)

    def _module(self, words: Sequence[str], frame: _Frame) -> None:
        path = words[0].replace(".", "/")
        names = [f"{folder}{path}{end}" for folder in ("", "src/") for end in (".py", "/__main__.py")]
        file = next(filter(None, (self._find(name, frame) for name in names)), None)
        if file:
            self._run_file(file, words, frame)
        else:
            self._call(tuple(words), frame)

    def _recipes(self, found: recipes.Recipes, words: tuple[str, ...], frame: _Frame) -> None:
        for file in found.files:
            self._note(file, is_driver=True)
        inside = replace(frame, folder=found.folder, home=found.folder, in_turn=frame.in_turn and found.in_turn)
        for command in filter(str.strip, found.commands):
            self.follow(command, inside)
        if not found.is_whole:
            self._add(words, frame)
            self._lose_track(replace(inside, texts=(*frame.texts, found.text)))

    def _package_scripts(self, found: packages.PackageScripts, words: tuple[str, ...], frame: _Frame) -> None:
        self.npm_scripts |= found.names
        for command, folder in found.commands:
            self.follow(command, replace(frame, folder=folder, home=folder, in_turn=frame.in_turn and found.in_turn))
        if not found.commands:
            self._add(words, frame)

    def _unknown(self, words: tuple[str, ...], frame: _Frame) -> None:
        """Read the call of a program that may be a wrapper, or may run any script that it is given."""
        if words[0] == "find":
            if not {"-exec", "-execdir"}.isdisjoint(words):
                start = next(n for n, word in enumerate(words) if word in ("-exec", "-execdir"))
                self._call(words[start + 1 :] or ("",), replace(frame, in_loop=True))
            self._add(words, frame)
            return
        if words[0] == "eval" or _is_computed(words[0]):
            self._lose_track(frame)
        for start, word in enumerate(words[1:], 1):
            if word in _FOLLOWED or word in JUDGES - {"test", "file", "diff", "stat"} or PYTHON.fullmatch(word):
                self._take_named(self._named_in(words[1:start], frame), frame)
                self._call(words[start:], frame)
                return
        self._take_named(self._named_in(words[1:], frame), frame)
        self._add(words, frame)

    def _lose_track(self, frame: _Frame) -> None:
        """Take every script that the text or its callers name, but for those that are only given to a linter."""
        for text in frame.texts:
            commands = [command.words for command in parse.commands(text)]
            judged = {word for words in commands if words[0] in JUDGES for word in words}
            used = {word for words in commands if words[0] not in JUDGES for word in words}
            assigned = set(re.findall(r"""=["']?([^\s"';]+)""", text))
            self._take_named(self._named_in((parse.words_in(text) - judged) | used | assigned, frame), frame)

    def _named_in(self, words: Iterable[str], frame: _Frame) -> list[Path]:
        """Return the project's scripts that the words name, whole or in part, by a path or by a glob."""
        found = set()
        for word in {part for whole in words for part in (whole, *parse.words_in(whole))}:
            if re.search(r"[*?]", word) and not word.startswith(("/", "..")):
                pattern = _UNKNOWN_FOLDER.sub("", word)
                matches = itertools.islice(glob.iglob(pattern, root_dir=frame.folder), 1000)
                found |= {frame.folder / name for name in matches if pattern.strip("*")}
            elif file := self._find(word, frame):
                found.add(file)
        return sorted(file for file in found if self._is_own(file) and _is_script(file))

    def _take_named(self, named: Iterable[Path], frame: _Frame) -> None:
        """Count scripts as run, though it is not known when or how often."""
        for file in named:
            if files.relative(file, self.root) not in self.files:
                self._run_file(file, [str(file)], replace(frame, in_loop=True))
