"""Values that are written out in full, in a form that is the same for every language and spelling."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from donewhen.proof.syntax.languages import Language
from donewhen.proof.syntax.tree import arguments, bare, chain, field, joined, operator, parts, string_value, text

Atom = float | str  # true, false and null are strings that no source can spell
TRUE = "\0true"
FALSE = "\0false"
NULL = "\0null"
KEYWORDS = {
    **dict.fromkeys(("True", "true"), TRUE),
    **dict.fromkeys(("False", "false"), FALSE),
    **dict.fromkeys(("None", "null", "nil", "undefined"), NULL),
}

_NUMBER = re.compile(r"(0[xob][\da-f]+|[\d.]+(?:e[-+]?\d+)?)(?:n|[iuf](?:\d+|size))?", re.IGNORECASE)
_WORD = re.compile(r"[-.]{0,2}[^\W\d]+([-_][^\W\d]+)*(-?\d{1,3})?|\D{0,3}", re.DOTALL)
_CONVERSION = re.compile(
    r"[A-Z]\w*|new|from|from_iter|of|vec|into|to_(string|owned|vec)|resolve|freeze|stringify|dict|(frozen)?set|tuple|list|"
    r"(u?int|float)\d*|string"
)
_HOLDERS = ("composite_literal", "struct_expression", "reference_expression", "reference_pattern", "case_pattern")
_ENTRIES = ("pair", "keyed_element", "keyword_argument", "field_initializer")
_DEEPEST = 12


@dataclass(frozen=True)
class Literal:
    atoms: tuple[Atom, ...]
    is_container: bool = False

    @property
    def is_dull(self) -> bool:
        """Return whether this is a value that honest code is full of, such as 0 or an empty string."""
        if self.is_container and len(self.atoms) > 1:
            return all(atom in (0, "", TRUE, FALSE, NULL) for atom in self.atoms)
        return all(map(is_dull, self.atoms))

    @property
    def is_rich(self) -> bool:
        """Return whether this is too particular to be one name or code among others."""
        if self.is_dull:
            return False
        first = self.atoms[0]
        return self.is_container or len(self.atoms) > 1 or (isinstance(first, str) and not _WORD.fullmatch(first))


def is_dull(atom: Atom) -> bool:
    return atom in (0, 1, -1, 2, TRUE, FALSE, NULL) or (isinstance(atom, str) and len(atom) <= 1)


def number(source: str) -> Atom:
    """Return a number's value without its sign, which a pattern or a macro keeps apart from it."""
    match = _NUMBER.fullmatch(source.replace("_", ""))
    if not match:
        return source
    try:
        return float(int(match[1], 0) if match[1][1:2].lower() in ("x", "o", "b") else match[1])
    except (ValueError, OverflowError):
        return source


def literal(language: Language, node: Node | None, depth: int = 0) -> Literal | None:
    if node is None or depth > _DEEPEST:
        return None
    node = bare(node)
    if node.type in language.numbers:
        return Literal((number(text(node)),))
    if node.end_byte - node.start_byte < 10 and text(node) in KEYWORDS:
        return Literal((KEYWORDS[text(node)],))
    string = folded(language, node)
    if string is not None:
        return Literal((string,))
    inner = _contents(language, node)
    if inner is None:
        return None
    values = []
    for part in inner:
        value = literal(language, part, depth + 1)
        if value is None:
            return None
        values.append(value)
    if len(values) == 1 and node.type not in language.containers:
        return values[0]
    return Literal(tuple(atom for value in values for atom in value.atoms), is_container=True)


def folded(language: Language, node: Node) -> str | None:
    """Return the value of a string, or of strings that are only added together."""
    pieces = parts(node) if node.type == "concatenated_string" else joined(node, "+")
    for piece in pieces:
        filled = any(part.type in ("interpolation", "template_substitution") for part in parts(piece))
        if piece.type not in language.strings or filled:
            return None
    return "".join(map(string_value, pieces))


def _contents(language: Language, node: Node) -> list[Node] | None:
    """Return the values that this is made of, if it does no more than hold or convert them."""
    inner = parts(node)
    if node.type in _ENTRIES and inner and bare(inner[0]).type.endswith("identifier"):
        return inner[1:]  # the name of a field
    if node.type in language.containers:
        return inner
    if node.type in _HOLDERS:
        return inner[-1:] or None
    if len(inner) == 1 and operator(node) in ("-", "&"):
        return inner
    if node.type == "tuple_struct_pattern":
        return inner[1:]
    if node.type in language.calls or node.type == "new_expression":
        callee = field(node, "function", "macro", "constructor")
        name = chain(language, callee)[-1]
        if not _CONVERSION.fullmatch(name):
            return None
        if language.name == "go" and name[0].isupper():
            return None  # any exported function, where other languages name only types so
        if callee and callee.type == "field_expression":
            return parts(callee)[:1] + arguments(node)
        return arguments(node) or None
    if node.type == "type_conversion_expression":
        return inner[-1:]
    return None
