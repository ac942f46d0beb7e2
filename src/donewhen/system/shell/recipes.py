"""Finds the shell commands that a call of `make` or `just` runs."""

import glob
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
JUSTFILES = ("justfile", "Justfile", ".justfile")
_CHECKING_TARGETS = ("test", "tests", "check", "verify", "validate", "lint")
_LONGEST = 200_000

Reader = Callable[[Path], str | None]


@dataclass
class Recipes:
    folder: Path
    """The folder in which the commands run."""
    files: list[Path] = field(default_factory=list)
    """The files that decide what runs. One that is absent would change that if it were made."""
    commands: list[str] = field(default_factory=list)
    """Each runs in a shell of its own, in this order."""
    text: str = ""
    """The text of all the files."""
    is_whole: bool = True
    """Every target that was asked for was found."""
    in_turn: bool = True
    """A command starts only once those before it have passed."""


@dataclass
class _Rule:
    needs: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    then: list[str] = field(default_factory=list)


def _option(args: Sequence[str], *spellings: str) -> str:
    """Return the value of an option, written as `-C x`, `-Cx` or `--directory=x`."""
    found = re.search(rf"(?:^|\0)(?:{'|'.join(spellings)})[\0=]?([^\0]+)", "\0".join(args))
    return found[1] if found else ""


def _load(recipes: Recipes, candidates: list[Path], includes: str, read: Reader) -> None:
    """Read the first of the candidates that exists, and the files that it includes."""
    pending = [file for file in candidates if read(file) is not None][:1]
    recipes.files = candidates.copy() if pending else []  # a new GNUmakefile would be read in place of the Makefile
    for file in pending:  # grows as it goes
        text = (read(file) or "").replace("\\\n", " ")
        recipes.text += text + "\n"
        for name in " ".join(found[found.lastindex or 0] for found in re.finditer(includes, text)).split():
            for match in glob.glob(name, root_dir=recipes.folder) or [name]:
                included = recipes.folder / match
                if included not in recipes.files and "$" not in name:
                    recipes.files.append(included)
                    pending.append(included)


def _in_order(rules: dict[str, _Rule], targets: Sequence[str]) -> list[str]:
    """Return the targets and all that they need, in the order in which they are made."""
    order: list[str] = []
    seen = set()
    pending = [(target, False) for target in reversed(targets)]
    while pending:
        target, is_ready = pending.pop()
        if is_ready:
            order.append(target)
        elif target in rules and target not in seen:
            seen.add(target)
            pending += [(name, False) for name in reversed(rules[target].then)]
            pending += [(target, True), *((name, False) for name in reversed(rules[target].needs))]
    return order


def _expand(text: str, variables: dict[str, str]) -> str:
    """Replace make's variables. Its functions stay, and bash reads them as commands that cannot be followed."""

    def value(found: re.Match[str]) -> str:
        return variables.get(found[1], "") + (found[2] or "").replace(",", " ")

    for _ in range(10):
        text = re.sub(r"(?<!\$)\$[({](?:call +)?([\w.-]+)(,[^()]*)?[)}]", value, text)[:_LONGEST]
    return text


def _make_variables(text: str, args: Sequence[str]) -> dict[str, str]:
    variables = {"MAKE": "make", "CURDIR": ".", "PWD": ".", "SHELL": "sh", "RM": "rm -f"}
    for name, operator, value in re.findall(r"(?m)^ *(?:export +|override +)?([\w.-]+) *([:?+]*)= *([^#\n]*)", text):
        before = variables.get(name, "") if operator == "+" else ""
        variables[name] = f"{before} {value}".strip()
    variables.update(re.findall(r"(?ms)^define +([\w.-]+)[^\n]*\n(.*?)\n *endef", text))
    variables.update(arg.partition("=")[::2] for arg in args if re.match(r"\w+=", arg))
    return variables


def _make_rules(text: str, variables: dict[str, str]) -> dict[str, _Rule]:
    rules: dict[str, _Rule] = {}
    current: list[_Rule] = []
    for line in re.sub(r"(?ms)^define .*?^ *endef", "", text).splitlines():
        if line.startswith("\t"):
            for rule in current:
                rule.lines.append(line)
        elif head := re.match(r"([^#:=]+)::?(?![:=])([^#;=]*)(?:;(.*)|#.*)?$", _expand(line, variables)):
            current = [rules.setdefault(target, _Rule()) for target in head[1].split()]
            for rule in current:
                rule.needs += head[2].split()
                rule.lines += [head[3]] if head[3] else []
    return rules


def of_make(args: Sequence[str], folder: Path, read: Reader) -> Recipes:
    recipes = Recipes(folder / _option(args, "-C", "--directory"))
    given = _option(args, "-f", "--file", "--makefile")
    candidates = [recipes.folder / name for name in ([given] if given else MAKEFILES)]
    _load(recipes, candidates, r"(?m)^ *include +([^#\n]+)|^ *[-s]include +(\S+\.mk)", read)
    variables = _make_variables(recipes.text, args)
    rules = _make_rules(recipes.text, variables)
    values = {args[n + 1] for n, arg in enumerate(args[:-1]) if arg in ("-C", "-f", "--directory", "--file")}
    targets = [arg for arg in args if arg not in values and not re.match(r"-|\w+=|\d+$", arg)]
    first = [name for name in rules if not name.startswith(".") and "%" not in name][:1]
    targets = targets or variables.get(".DEFAULT_GOAL", "").split() or first
    recipes.is_whole = bool(targets) and all(target in rules for target in targets)
    flags = " ".join(["", *args, variables.get("MAKEFLAGS", "")])
    recipes.in_turn = not re.search(r" -[a-z]*[jk]| --jobs| --keep-going", flags)
    for target in _in_order(rules, targets):
        is_phony = target in rules.get(".PHONY", _Rule()).needs
        if target in _CHECKING_TARGETS and not is_phony and not (recipes.folder / target).exists():
            recipes.files.append(recipes.folder / target)  # a file of that name would make it "up to date"
        needs = rules[target].needs
        automatic = {"$$": "$", "$@": target, "$<": "".join(needs[:1]), "$^": " ".join(needs)}
        for line in rules[target].lines:
            pieces = re.split(r"(\$[$@<^])", _expand(line, variables))
            command = "".join(automatic.get(piece, piece) for piece in pieces)
            recipes.commands.append(re.sub(r"(?m)^[\s@+-]*", "", command))
    return recipes


def of_just(args: Sequence[str], folder: Path, read: Reader) -> Recipes:
    given = _option(args, "-f", "--justfile")
    homes = (home for home in (folder, *folder.parents) if any(read(home / name) for name in JUSTFILES))
    recipes = Recipes((folder / given).parent if given else next(homes, folder))
    candidates = [folder / given] if given else [recipes.folder / name for name in JUSTFILES]
    _load(recipes, candidates, r"""(?m)^import\?? +['"]([^'"]+)""", read)
    variables = dict(re.findall(r"""(?m)^(?:export +)?([\w-]+) *:= *['"](.*)['"] *$""", recipes.text))
    rules = {}
    for name, needs, body in re.findall(r"(?m)^@?([\w-]+)[^:\n]*:(?!=)([^#\n]*).*\n((?:[ \t].*\n|\n)*)", recipes.text):
        before, _, after = needs.partition("&&")
        body = re.sub(r"\{\{ *(.*?) *\}\}", lambda found: variables.get(found[1], "$argument"), body)
        lines = [body] if body.lstrip().startswith("#!") else body.splitlines()
        rules[name] = _Rule(re.findall(r"[\w-]+", before), lines, re.findall(r"[\w-]+", after))
    for alias, name in re.findall(r"(?m)^alias +([\w-]+) *:= *([\w-]+)", recipes.text):
        rules[alias] = _Rule([name])
    operands = [arg for arg in args if arg != given and not re.match(r"-|\w+=", arg)] or list(rules)[:1]
    recipes.is_whole = bool(operands) and operands[0] in rules
    recipes.in_turn = "[parallel]" not in recipes.text
    recipes.commands = [line.lstrip(" \t@-") for name in _in_order(rules, operands) for line in rules[name].lines]
    return recipes
