"""A digest of code that a formatter or a reworded comment leaves as it is."""

import hashlib
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from donewhen.proof.syntax.languages import Language
from donewhen.proof.syntax.tree import COMMENTS, docstring, parts, string_value, text

# Formatters add and drop these. The shape of the tree keeps what they mean.
_PUNCTUATION = frozenset("(),;\n")
_TRANSPARENT = frozenset({"parenthesized_expression", "formal_parameters", "expression_statement"})
_SAME_KIND = {"expression_list": "tuple", "pattern_list": "tuple_pattern"}


def digest(language: Language, nodes: Iterable[Node], extra: str = "") -> str:
    tokens = [token for node in nodes for token in _tokens(language, node)]
    return hashlib.sha256(repr((tokens, extra)).encode()).hexdigest()[:32]


def _tokens(language: Language, root: Node) -> Iterator[str]:
    stack: list[Node | str] = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            yield node
        elif node.type in COMMENTS or node.type in _PUNCTUATION:
            continue
        elif node.type in language.strings:
            prefix = text(node).replace("'", '"').partition('"')[0].lower()
            yield f"{'b' * (prefix in ('b', 'br', 'rb'))}'{string_value(node)}"
        elif node.type == "property_identifier":
            yield f"'{text(node)}"  # a key may be quoted or not
        elif not node.child_count:
            yield text(node)
        else:
            children = node.children
            if language.name == "python" and node.type == "block" and docstring(node):
                children = parts(node)[1:]
            if node.type not in _TRANSPARENT:
                yield f"<{_SAME_KIND.get(node.type, node.type)}"
                stack.append(">")
            stack.extend(reversed(children))
