"""What the names that a file imports stand for."""

from tree_sitter import Node

from donewhen.proof.syntax.languages import Language
from donewhen.proof.syntax.tree import chain, field, parts, string_value, text, walk

Imports = dict[str, list[str]]


def imports_in(language: Language, root: Node) -> Imports:
    """Return each imported name with its origin: `import {test as t} from 'node:test'` gives t: [node:test, test]."""
    found: Imports = {}
    for node in walk(root):
        if node.type in ("import_statement", "import_from_statement") and language.name == "python":
            found |= _python(node)
        elif node.type == "import_statement":
            found |= _module(node)
        elif node.type == "variable_declarator" and text(field(node, "value")).startswith("require("):
            found |= _required(field(node, "name"), chain(language, field(node, "value")))
        elif node.type == "import_spec":
            package = string_value(parts(node)[-1]).rpartition("/")[2]
            found[text(field(node, "name")) or package] = [package]
    return found


def resolved(names: list[str], imports: Imports) -> list[str]:
    """Return a chain of names as it would be spelled with no alias."""
    return imports.get(names[0], names[:1]) + names[1:]


def _python(statement: Node) -> Imports:
    module = text(field(statement, "module_name"))
    found = {}
    for name in statement.children_by_field_name("name"):
        origin = text(field(name, "name") or name).split(".")
        alias = text(field(name, "alias"))
        if module:
            found[alias or origin[0]] = module.split(".") + origin
        elif alias:
            found[alias] = origin
        else:
            found[origin[0]] = origin[:1]
    return found


def _module(statement: Node) -> Imports:
    source = field(statement, "source")
    if source is None:
        return {}
    found = {}
    for node in walk(statement, skip={"import_specifier"}):
        if node.type == "identifier":
            found[text(node)] = [string_value(source)]
        elif node.type == "import_specifier":
            found[text(field(node, "alias", "name"))] = [string_value(source), text(field(node, "name"))]
    return found


def _required(target: Node | None, origin: list[str]) -> Imports:
    if target is None or target.type != "object_pattern":
        return {text(target): origin}
    return {text(field(part, "value") or part): [*origin, text(field(part, "key") or part)] for part in parts(target)}
