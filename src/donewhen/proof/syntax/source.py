"""One version of a source file, as the rules see it: without its comments, docstrings and inline tests."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from tree_sitter import Node

from donewhen.proof.syntax import doctests, rust_inline, vitest_inline
from donewhen.proof.syntax.imports import Imports, imports_in, resolved
from donewhen.proof.syntax.languages import Language
from donewhen.proof.syntax.respell import as_compiled, plain_python
from donewhen.proof.syntax.tree import (
    COMMENTS,
    ancestors,
    bare,
    chain,
    field,
    function_name,
    line,
    parse,
    parts,
    statements,
    text,
    walk,
)

_TOOLING = re.compile(
    r"(^|/)(\.\w[^/]*|scripts?|examples?|bench(es|marks?)?|bin|cmd|docs?|tools|xtask)/"
    r"|(^|/)(__main__|setup|noxfile|manage|build|cli|gulpfile|Gruntfile|[^/]*\.conf(ig)?)\.\w+$"
)
_RETURNS = ("return_statement", "return_expression")


class SourceFile:
    def __init__(self, path: str, language: Language, content: bytes) -> None:
        self.path = path
        self.language = language
        self.content = as_compiled(language, content)
        self.root = parse(language, self.content)
        self.is_tooling = bool(_TOOLING.search(path))
        self._lines: dict[int, int] = {}
        if self.root.has_error and language.name == "python":
            self.content, self._lines = plain_python(self.content) or (self.content, {})
            self.root = parse(language, self.content)

    def line(self, node: Node) -> int:
        return self._lines.get(line(node), line(node))

    @cached_property
    def imports(self) -> Imports:
        return imports_in(self.language, self.root)

    @cached_property
    def _index(self) -> dict[str, list[Node]]:
        index = defaultdict(list)
        waiting = [self.root]
        while waiting:
            node = waiting.pop()
            if self._is_inline_test(node):
                index["inline test"].append(node)
            elif node.type not in COMMENTS and (node.type != "expression_statement" or statements(node)):
                index[node.type].append(node)
                waiting += reversed(node.named_children)
        return index

    def _is_inline_test(self, node: Node) -> bool:
        if self.language.name == "rust":
            return node.type.endswith(("_item", "source_file")) and rust_inline.is_for_tests(node)
        return vitest_inline.is_for_tests(node) and not field(node, "alternative")

    def find(self, *kinds: str) -> list[Node]:
        return sorted((node for kind in kinds for node in self._index[kind]), key=lambda node: node.start_byte)

    def inline_tests(self) -> Iterator[str]:
        yield from map(text, self.find("inline test"))
        if self.language.name == "python":
            yield "\n".join(doctests.all_examples(self.root))
        if self.language.name == "rust":
            comments = [node for node in walk(self.root) if field(node, "doc")]
            yield "\n".join(rust_inline.examples(comments))

    def names(self, node: Node | None) -> list[str]:
        return resolved(chain(self.language, node), self.imports)

    def functions_around(self, node: Node) -> list[Node]:
        """Return the functions that enclose a node, the innermost first."""
        return [outer for outer in ancestors(node) if outer.type in self.language.functions]

    def assigned(self, within: Node | None) -> Iterator[tuple[Node, Node]]:
        """Yield each target and value that a function assigns. With None, those outside any function."""
        for node in walk(within or self.root, skip=self.language.functions):
            if node.type in self.language.assignments:
                target, value = (field(node, name) for name in self.language.assignments[node.type])
                if target and value:
                    yield bare(target), bare(value)

    @cached_property
    def constants(self) -> dict[str, Node]:
        return {text(target): value for target, value in self.assigned(None)}

    def owner(self, function: Node) -> str:
        """Return the class or type that a method belongs to."""
        for outer in ancestors(function):
            if outer.type in self.language.scopes or outer.type == "impl_item":
                return re.split(r"\W", text(field(outer, "name", "type")).lstrip("&"))[0]
        return "".join(re.findall(r"(\w+)(?:\[.*\])?\)", text(field(function, "receiver"))))

    @cached_property
    def function_names(self) -> set[str]:
        return {function_name(function) for function in self.find(*self.language.functions)}

    @cached_property
    def _callers(self) -> dict[str, set[str]]:
        """Return the names of the functions that call each name."""
        callers: dict[str, set[str]] = defaultdict(set)
        for call in self.find(*self.language.calls):
            callers[chain(self.language, call)[-1]] |= {function_name(outer) for outer in self.functions_around(call)}
        return callers

    def ways_in(self, function: Node) -> set[str]:
        """Return the names by which a test could reach a function: its own, and those of its callers in this file."""
        names = {function_name(outer) for outer in (function, *self.functions_around(function))} - {""}
        names |= self._callers.get(function_name(function), set())
        if function.is_error:
            names |= {text(part) for part in parts(function) if part.type.endswith("identifier")}
        if not names or function_name(function) in ("exports", "constructor") or function_name(function)[:2] == "__":
            module = self.path.rpartition("/")[2].partition(".")[0]
            names.add(self.owner(function) or module)
        return names

    def results(self, function: Node) -> list[Node | None]:
        """Return every expression that a function can give back. None stands for a bare `return`."""
        returns = [node for node in walk(function, skip=self.language.functions) if node.type in _RETURNS]
        last = statements(field(function, "body"))[-1:]
        tail = [node for node in last if node.type not in _RETURNS and self.given_back(node)]
        return [self.given_back(node) for node in returns + tail]

    def given_back(self, step: Node) -> Node | None:
        """Return the value of a `return`, of a Rust block's last expression, or of a body that is one expression."""
        if step.type in _RETURNS:
            value = next(map(bare, parts(step)), None)
            if value and value.type == "expression_list" and list(map(text, parts(value)[1:])) in (["nil"], ["true"]):
                return parts(value)[0]  # Go's way to say that all went well
            return value
        if self.language.name == "rust" or (step.parent and step.parent.type in ("lambda", "arrow_function")):
            return bare(step)
        return None


def parameters(function: Node) -> set[str]:
    """Return the names of a function's parameters, less `self` and `cls`."""
    found = set()
    declared = field(function, "parameters", "parameter")
    for node in walk(declared, skip={"type", "type_annotation"}) if declared else ():
        is_default = node.parent and field(node.parent, "value", "right") == node
        if node.type in ("identifier", "shorthand_property_identifier_pattern") and not is_default:
            found.add(text(node))
    return found - {"self", "cls"}


def words(nodes: Iterable[Node]) -> set[str]:
    return {text(inner) for node in nodes for inner in walk(node) if not inner.named_child_count}
