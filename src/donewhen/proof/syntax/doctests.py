"""Python's doctests, matched by the module, class or function that they document."""

import re
import textwrap

from tree_sitter import Node

from donewhen.proof.syntax.edits import Edit, edited
from donewhen.proof.syntax.languages import PYTHON
from donewhen.proof.syntax.tree import ancestors, decorators, docstring, field, parse, parts, string_value, text, walk

_DEFINITIONS = ("function_definition", "class_definition")
_EXAMPLE = re.compile(r"^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", re.MULTILINE)


def transplant(code: bytes, tests: bytes) -> bytes | None:
    ours = _bodies(parse(PYTHON, code))
    theirs = _bodies(parse(PYTHON, tests))
    edits = []
    orphans = b""
    for name in ours | theirs:
        if examples(ours.get(name)) == examples(theirs.get(name)):
            continue
        wanted = docstring(theirs.get(name))
        source = tests[wanted.start_byte : wanted.end_byte] if wanted else b'""'
        if name in ours:
            edits.append(_documented(code, ours[name], source))
        else:
            orphans += b'    "%b": %b,\n' % (name.encode(), source)
    if orphans:
        edits.append(
            Edit(len(code), len(code), b'\n__test__ = {\n    **globals().get("__test__", {}),\n%b}\n' % orphans)
        )
    if not edits:
        return None
    return edited(code, edits)


def examples(body: Node | None) -> list[str]:
    """Return the examples in the docstring of a module or block, without the prose around them."""
    string = docstring(body)
    if string is None or re.match("[rR]?[fFbB]", text(string)):  # Python takes neither for a docstring
        return []
    return [textwrap.dedent(example).rstrip() for example in _EXAMPLE.findall(string_value(string))]


def examples_by_name(root: Node) -> dict[str, list[str]]:
    """Return the examples of each item that has some, by its dotted name. The module's name is empty."""
    return {name: found for name, body in _bodies(root).items() if (found := examples(body))}


def all_examples(root: Node) -> list[str]:
    return [example for found in examples_by_name(root).values() for example in found]


def _bodies(root: Node) -> dict[str, Node]:
    """Return all that doctest looks into, by dotted name."""
    found = {"": root}
    for node in walk(root, skip={"function_definition"}):
        body = field(node, "body")
        if node.type not in _DEFINITIONS or not parts(body) or body is None:
            continue
        path = [text(field(outer, "name")) for outer in (node, *ancestors(node)) if outer.type in _DEFINITIONS]
        name = ".".join(reversed(path))
        if any(text(decorator).endswith((".setter", ".deleter", "overload")) for decorator in decorators(node)):
            continue
        while name in found:
            name += "_"
        found[name] = body
    return found


def _documented(code: bytes, body: Node, source: bytes) -> Edit:
    old = docstring(body)
    if old:
        return Edit(old.start_byte, old.end_byte, source)
    if not parts(body):
        return Edit(len(code), len(code), b"\n" + source + b"\n")
    start = parts(body)[0].start_byte
    indent = code[code.rfind(b"\n", 0, start) + 1 : start].removeprefix(b"\xef\xbb\xbf")
    if indent.strip():  # def f(): return 1
        return Edit(start, start, source + b"; ")
    return Edit(start, start, source + b"\n" + indent)
