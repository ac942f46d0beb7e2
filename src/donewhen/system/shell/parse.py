"""Parses one piece of bash text. It opens no file."""

import functools
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from donewhen.system.shell.programs import BUILTINS, SHELLS

DEEPEST = 300
"""The deepest nesting that `can_fail`, which is recursive, can follow."""
_FIND_PROGRAMS = {".", "source", "eval", "command", "type", "hash", "which"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_LOOPS = {"for_statement", "c_style_for_statement", "while_statement"}
_WORD = re.compile(r"""[^\s'"`=:;,|&<>()\[\]]+""")


@dataclass(frozen=True)
class SimpleCommand:
    """A program and its arguments, as one piece of bash text spells them."""

    words: tuple[str, ...] = ()
    subshells: tuple[int, ...] = ()
    """The subshells around it, outermost first. A `cd` holds only until its subshell ends."""
    in_loop: bool = False
    is_conditional: bool = False
    """It stands after `&&`, or in a branch of an `if`."""


def tree(script: str) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(script.encode(errors="replace")).root_node


def source(node: Node) -> str:
    return (node.text or b"").decode()


def below(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def depth(script: str) -> int:
    levels = 0
    level = [tree(script)]
    while level := [child for node in level for child in node.named_children]:
        levels += 1
    return levels


def words_of(command: Node) -> list[str]:
    """Return the program and its arguments, less quotes. Expansions stay as they are written."""
    words = []
    for node in (*command.children_by_field_name("name"), *command.children_by_field_name("argument")):
        try:
            words.append(" ".join(shlex.split(source(node))))
        except ValueError:
            words.append(source(node))
    return words or [""]


def words_in(text: str) -> set[str]:
    """Return all that could be a name or a path in a text of any language."""
    return set(_WORD.findall(text))


def inline_script(words: Sequence[str]) -> str | None:
    """Return the SCRIPT of `bash -c SCRIPT`, where the shell gets no other option."""
    if len(words) == 3 and words[0].rpartition("/")[2] in SHELLS and words[1] == "-c":
        return words[2]
    return None


@functools.lru_cache(maxsize=256)
def commands(script: str) -> tuple[SimpleCommand, ...]:
    """Return the script's simple commands in the order in which they start.

    A function's body stands where the function is first called, or at the start if it never is.
    """
    root = tree(script)
    definitions = [node for node in below(root) if node.type == "function_definition"]
    uncalled = {source(node.named_children[0]): node.named_children[-1] for node in definitions}
    found = _commands_under(root, uncalled)
    while uncalled:
        found = _commands_under(uncalled.popitem()[1], uncalled) + found
    return tuple(found)


def _commands_under(root: Node, uncalled: dict[str, Node]) -> list[SimpleCommand]:
    found = []
    pending: list[tuple[Node | None, SimpleCommand]] = [(root, SimpleCommand())]
    while pending:
        node, around = pending.pop()
        if node is None:  # the substitutions in its words have had their turn
            found.append(around)
            continue
        if node.type == "function_definition":
            continue
        if node.type in _SUBSHELLS:
            around = replace(around, subshells=(*around.subshells, node.start_byte))
        elif node.type in _LOOPS:
            around = replace(around, in_loop=True)
        elif node.type == "test_command" or (node.child_count and node.children[0].type == "(("):
            pending.append((None, replace(around, words=("[",))))
        elif node.type == "command":
            words = tuple(words_of(node))
            if words[0] in uncalled:
                pending.append((uncalled.pop(words[0]), around))
            else:
                pending.append((None, replace(around, words=words)))
        branches = node.type == "if_statement" or any(child.type == "&&" for child in node.children)
        later = replace(around, is_conditional=True) if branches else around
        pending += [(child, later) for child in reversed(node.named_children[1:])]
        pending += [(child, around) for child in node.named_children[:1]]
    return found


@functools.cache
def needed_programs(script: str) -> list[str]:
    """Return the programs that must be on PATH for the script to mean anything, as far as its text can tell."""
    nodes = list(below(tree(script)))
    if "PATH=" in script or nodes[0].has_error or any(each.words[0] in _FIND_PROGRAMS for each in commands(script)):
        return []
    own = {source(node.named_children[0]) for node in nodes if node.type == "function_definition"}
    programs = [words_of(node)[0] for node in nodes if node.type == "command" and not _has_fallback(node)]
    return [name for name in programs if name and name not in BUILTINS | own and not set(name) & set("/$`*{")]


def _has_fallback(node: Node) -> bool:
    """Tell whether this is the left side of `a || b`, where b is a real program."""
    operator = node.next_sibling
    other = operator.next_named_sibling if operator and operator.type == "||" else None
    return bool(other and other.type == "command" and words_of(other)[0] not in BUILTINS)


def prefix_values(script: str, variable: str, prefix: str) -> str:
    """Return the script with `prefix` put before each value that it gives to the variable."""
    edited = script.encode(errors="surrogateescape")
    start = f"{variable}="
    for node in reversed(list(below(tree(script)))):  # from the end, so that the offsets stay true
        if node.type == "command" and inline_script(words_of(node)):
            quoted = node.children_by_field_name("argument")[-1]
            if quoted.type == "raw_string":
                inner = prefix_values(source(quoted)[1:-1], variable, prefix).encode()
                edited = edited[: quoted.start_byte + 1] + inner + edited[quoted.end_byte - 1 :]
        elif _sets_a_variable(node) and source(node).startswith(start) and source(node) != start:
            at = node.start_byte + len(start)
            edited = edited[:at] + prefix.encode() + edited[at:]
    return edited.decode(errors="surrogateescape")


def _sets_a_variable(node: Node) -> bool:
    is_argument = node.parent is not None and node.parent.type == "command"
    if node.parent and is_argument and node.type in ("word", "concatenation"):
        return not {"env", "cross-env", "make", "sudo"}.isdisjoint(words_of(node.parent))
    return node.type == "variable_assignment"
