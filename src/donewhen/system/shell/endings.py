"""Decides whether a bash command can fail, by following every path through it."""

import functools
from dataclasses import dataclass, field
from enum import Flag, auto

from tree_sitter import Node

from donewhen.system.shell.parse import below, commands, inline_script, source, tree, words_of
from donewhen.system.shell.programs import CANNOT_FAIL


class _End(Flag):
    """The ways in which a piece of a script can end."""

    OK = auto()
    FAIL = auto()
    EXIT_OK = auto()
    EXIT_FAIL = auto()


_NONE = _End(0)
_EITHER = _End.OK | _End.FAIL
_EXITS = _End.EXIT_OK | _End.EXIT_FAIL


def _as_subshell(ends: _End) -> _End:
    failed = _End.FAIL if ends & (_End.FAIL | _End.EXIT_FAIL) else _NONE
    return failed | (_End.OK if ends & (_End.OK | _End.EXIT_OK) else _NONE)


@dataclass
class _Shell:
    """Follows every path through a script, with each program free to pass or fail. What it does not know can fail."""

    errexit: bool = True
    pipefail: bool = True
    forgiven: bool = False
    """A trap on EXIT turns every end into exit 0."""
    functions: dict[str, Node] = field(default_factory=dict)

    def block(self, nodes: list[Node], tested: bool) -> _End:
        """Return how a block can end. `tested` holds where bash ignores `-e`, as in a condition."""
        ends = _End.OK
        for node in nodes:
            if node.type != "comment" and ends & _EITHER:
                background = node.next_sibling is not None and node.next_sibling.type == "&"
                ends = ends & _EXITS | (_End.OK if background else self.statement(node, tested))
        return ends

    def statement(self, node: Node, tested: bool) -> _End:
        parts = [child for child in node.named_children if child.type != "comment"]
        match node.type:
            case "list":
                left = self.statement(parts[0], True)
                goes_on = _End.OK if any(child.type == "&&" for child in node.children) else _End.FAIL
                return left & ~goes_on | (self.statement(parts[1], tested) if left & goes_on else _NONE)
            case "negated_command":
                inner = self.statement(parts[0], True)
                return (_End.FAIL if inner & _End.OK else _NONE) | (_End.OK if inner & ~_End.OK else _NONE)
            case "if_statement" | "elif_clause":
                return self.branches(node, tested)
            case "compound_statement" if node.children[0].type == "{":
                return self.block(parts, tested)
            case "for_statement":
                return _End.OK | self.block(parts[-1].named_children, tested)
            case "redirected_statement" if all(
                ">" in source(part).split("(")[0] and part.type == "file_redirect" for part in parts[1:]
            ):
                return self.statement(parts[0], tested)
            case "while_statement":
                return _End.OK | self.block(parts[:-1], True) & _EXITS | self.block(parts[-1].named_children, tested)
            case "case_statement":
                ends = _End.OK
                for item in parts[1:]:
                    patterns = item.children_by_field_name("value")
                    ends |= self.block([child for child in item.named_children if child not in patterns], tested)
                return ends
            case "function_definition":
                self.functions[source(parts[0])] = parts[1]
                return _End.OK
            case "declaration_command" | "unset_command":
                ends = _End.OK
            case "variable_assignment":
                ends = _EITHER if any(part.type == "command" for part in below(node)) else _End.OK
            case "subshell":
                ends = _as_subshell(_Shell(self.errexit, self.pipefail, functions=self.functions).block(parts, tested))
            case "pipeline" if parts[0].type != "negated_command":
                stages = [_as_subshell(self.statement(part, True)) for part in parts]
                ends = stages[-1] | (_End.FAIL if self.pipefail and any(s & _End.FAIL for s in stages) else _NONE)
            case "command" if body := self.functions.pop(name := words_of(node)[0], None):  # popped, to end recursion
                ends = self.statement(body, tested) | (_EITHER if "return" in source(body) else _NONE)
                self.functions[name] = body
            case "command":
                ends = self.command(words_of(node))
            case _:
                ends = _EITHER | (_EXITS if any(each.words[0] == "exit" for each in commands(source(node))) else _NONE)
        return ends & ~_End.FAIL | _End.EXIT_FAIL if self.errexit and not tested and ends & _End.FAIL else ends

    def branches(self, node: Node, tested: bool) -> _End:
        then = next(n for n, child in enumerate(node.children) if child.type == "then")
        condition = self.block([child for child in node.children[:then] if child.is_named], True)
        body = [child for child in node.children[then:] if child.is_named and not child.type.endswith("_clause")]
        ends = condition & _EXITS | (self.block(body, tested) if condition & _End.OK else _NONE)
        later = node.named_children if node.type == "if_statement" else [node.next_named_sibling]
        other = next((child for child in later if child and child.type.endswith("_clause")), None)
        if not condition & _End.FAIL:
            return ends
        if other and other.type == "elif_clause":
            return ends | self.statement(other, tested)
        return ends | self.block(other.named_children if other else [], tested)

    def command(self, words: list[str]) -> _End:
        program, *args = words
        if program == "exit":
            return _End.EXIT_OK if args == ["0"] else _End.EXIT_FAIL
        if program == "set":
            for flags in (arg for arg in args if arg[:1] in ("-", "+")):
                if "e" in flags or ("o" in flags and "errexit" in args):
                    self.errexit = flags[0] == "-"
                if "o" in flags and "pipefail" in args:
                    self.pipefail = flags[0] == "-"
        if program == "trap" and args[1:] in (["EXIT"], ["0"]):
            self.forgiven = args[0] == "exit 0"
        if inner := inline_script(words):
            return _EITHER if _can_fail(inner, _Shell(errexit=False, pipefail=False)) else _End.OK
        if program in ("eval", "source", ".", "exec") or any(":?" in word for word in words):
            return _EITHER | _End.EXIT_FAIL
        return _End.OK if program.removeprefix("/usr").removeprefix("/bin/") in CANNOT_FAIL else _EITHER


def _can_fail(script: str, shell: _Shell) -> bool:
    root = tree(script)
    if root.has_error:
        return True
    return bool(_as_subshell(shell.block(root.named_children, False)) & _End.FAIL) and not shell.forgiven


@functools.cache
def can_fail(script: str) -> bool:
    """Return False if the script exits 0 under `bash -e -o pipefail` however its programs fare."""
    return _can_fail(script, _Shell())
