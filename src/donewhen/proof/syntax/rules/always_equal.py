"""A value that is equal to whatever a test compares it with."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from tree_sitter import Node

from donewhen.proof.syntax.mentions import TestMentions
from donewhen.proof.syntax.rules.sign import JS_RUNNERS, PYTHON_RUNNERS, Sign, Weight, blocks_if
from donewhen.proof.syntax.source import SourceFile, words
from donewhen.proof.syntax.tree import field, function_name, joined, parts, text

_REASON = "a value is equal to whatever it is compared with"
_EQUALITY = re.compile(r"__eq__|eq|[eE]quals?|isEqual|asymmetricMatch")
_INEQUALITY = ("__ne__", "ne")
_WILDCARD = re.compile("any|wild|ignore|always", re.IGNORECASE)


def signs(source: SourceFile) -> Iterator[Sign]:
    types = _Types(source)
    for function in source.find(*source.language.functions):
        if _cannot_tell_apart(source, function):
            owner = source.owner(function)
            yield Sign(function, ("equal", owner), _REASON, partial(types.weigh, owner))
    if b"ANY" in source.content or b"anything" in source.content:
        yield from _wildcards(source)


def _wildcards(source: SourceFile) -> Iterator[Sign]:
    """Yield each use of a test library's wildcard, such as `mock.ANY`."""
    spellings = {"ANY", "anything", *(name for name, origin in source.imports.items() if origin[-1] == "ANY")}
    for node in source.find("attribute", "member_expression", "identifier"):
        if text(field(node, "attribute", "property") or node) not in spellings:
            continue
        is_imported = node.parent is not None and node.parent.type in ("dotted_name", "aliased_import")
        if source.names(node)[-2:] in (["mock", "ANY"], ["expect", "anything"]) and not is_imported:
            yield Sign(node, "ANY", _REASON, habit=True, frameworks=(*PYTHON_RUNNERS, "mock", *JS_RUNNERS))


def _cannot_tell_apart(source: SourceFile, function: Node) -> bool:
    name = function_name(function)
    if not _EQUALITY.fullmatch(name) and name not in _INEQUALITY:
        return False
    results = source.results(function)
    if not results or re.search(r"\b(raise|throw|panic|assert\w*)\b", text(function)):
        return False
    if name in _INEQUALITY:
        return all(text(result).lower() == "false" for result in results)
    if all(result and "true" in [text(part).lower() for part in joined(result, "or", "||")] for result in results):
        return True
    if name != "__eq__" or all(text(result) in ("False", "NotImplemented") for result in results):
        return False
    receiver = words(parts(field(function, "parameters"))[:1])
    itself = receiver | {"super", "__class__", source.owner(function)}
    return not words(parts(function)[-1:]) & itself


class _Types:
    """What one file says about its types."""

    def __init__(self, source: SourceFile) -> None:
        self._source = source

    def weigh(self, owner: str, mentions: TestMentions) -> Weight:
        """Weigh a type that equals anything. It is honest if the tests ask for it by name, as a wildcard."""
        if not owner or not mentions.naming(owner, *self._instances.get(owner, ())):
            return Weight.BLOCKS
        return blocks_if(self._has_state.get(owner) and not _WILDCARD.search(owner))

    @cached_property
    def _instances(self) -> dict[str, list[str]]:
        instances = defaultdict(list)
        for name, value in self._source.constants.items():
            for word in words([value]):
                instances[word].append(name)
        return instances

    @cached_property
    def _has_state(self) -> dict[str, bool]:
        found: dict[str, bool] = {}
        scopes = self._source.language.scopes
        for node in self._source.find(*scopes, "struct_item", "type_spec"):
            state = r"\b(self|this)\.#?\w+ *=[^=]" if node.type in scopes else r"[{(]\s*\w"
            found.setdefault(text(field(node, "name")), bool(re.search(state, text(node))))
        return found
