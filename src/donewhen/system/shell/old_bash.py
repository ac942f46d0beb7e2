"""Makes a script end under bash 3.2, which macOS ships, as it ends under a later bash.

The old `-e` passes over a false `[[ ]]` or `(( ))`, and over a loop whose input is missing. It also turns the exit code
of a path that cannot be run into 1.
"""

from collections.abc import Iterator

from tree_sitter import Node

from donewhen.system.shell.parse import below, source, tree

_COMPOUND = {"while_statement", "for_statement", "if_statement", "case_statement", "compound_statement"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution", "arithmetic_expansion"}


def adapted(script: str) -> str:
    """Return the script with words added that change nothing under a later bash. Each line keeps its number."""
    data = bytearray(script.encode(errors="replace"))
    additions = [addition for node in below(tree(script)) for addition in _additions(node)]
    for offset, words in sorted(additions, reverse=True):
        data[offset:offset] = words.encode()
    return data.decode()


def _additions(node: Node) -> Iterator[tuple[int, str]]:
    """Yield the words that this node needs, each with the offset at which they go."""
    if node.child_count and node.children[0].type in ("[[", "(("):
        yield node.start_byte, "{ "
        yield node.end_byte, " || false; }"
    elif node.type == "command_name" and _is_a_path(node):
        yield node.start_byte, f"$(test -x {source(node)} || echo env) "  # `env` fails with 126 or 127
    elif node.type == "redirected_statement" and (compound := _compound_in(node)) and (file := _input_of(node)):
        yield compound.start_byte, f"{{ test -r {file} || true < {file}; "
        yield node.end_byte, "; }"


def _is_a_path(name: Node) -> bool:
    reads_the_status = name.parent and "$?" in source(name.parent)  # a substitution before it would change that
    return "/" in source(name) and "=" not in source(name) and _can_be_repeated(name) and not reads_the_status


def _compound_in(statement: Node) -> Node | None:
    """Return the compound command to which the statement's redirections apply, if it is one."""
    body = statement.named_children[0]
    while body.type == "list":
        body = body.named_children[-1]
    return body if body.type in _COMPOUND else None


def _input_of(statement: Node) -> str | None:
    """Return the word after `<`, if the statement only redirects to and from files."""
    redirects = statement.named_children[1:]
    if any(redirect.type != "file_redirect" for redirect in redirects):
        return None
    inputs = [each.named_children[-1] for each in redirects if any(child.type == "<" for child in each.children)]
    return next((source(word) for word in inputs if _can_be_repeated(word)), None)


def _can_be_repeated(word: Node) -> bool:
    return "\n" not in source(word) and not any(node.type in _SUBSTITUTIONS for node in below(word))
