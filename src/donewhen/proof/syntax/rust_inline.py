"""Rust's inline tests: the items that only a test build holds, and the examples in doc comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from donewhen.proof.syntax.declared import is_rust_test
from donewhen.proof.syntax.digest import digest
from donewhen.proof.syntax.edits import Edit, edited
from donewhen.proof.syntax.languages import RUST
from donewhen.proof.syntax.tree import attributes, field, parse, parts, preamble, text, walk

_FOR_TESTS = re.compile(r"cfg\((test|all\((.*,)?test(,.*)?\))\)")
_FENCED = re.compile(r"^[ *]*(```+|~~~+)(.*?)(?:^[ *]*\1|\Z)", re.MULTILINE | re.DOTALL)
_RUNNABLE = re.compile(r"([ ,]|rust|should_panic|no_run|compile_fail|ignore\S*|edition\d+|test_harness|E\d+)*")
_CONTAINERS = ("mod_item", "impl_item", "trait_item", "struct_item", "enum_item")

Key = tuple[str, ...]  # the headings of an item's containers, and its own


@dataclass(frozen=True)
class _Item:
    node: Node
    for_tests: bool

    @property
    def start(self) -> int:
        lead = [node for node in preamble(self.node) if node.type == "attribute_item" or field(node, "outer")]
        return [*lead, self.node][0].start_byte

    @property
    def inside(self) -> Node | None:
        if self.node.type == "source_file":
            return self.node
        return field(self.node, "body") if self.node.type in _CONTAINERS else None

    @property
    def docs(self) -> list[Node]:
        outer = [node for node in preamble(self.node) if field(node, "outer")]
        inner = [node for node in (self.inside.named_children if self.inside else []) if field(node, "inner")]
        return outer + inner


def is_for_tests(item: Node) -> bool:
    if is_rust_test(item) or any(_FOR_TESTS.fullmatch(name) for name in attributes(item)):
        return True
    inside = item if item.type == "source_file" else field(item, "body")
    if item.type not in ("source_file", "mod_item"):
        return False
    if any("".join(text(part).split()) == "#![cfg(test)]" for part in parts(inside) if "attribute" in part.type):
        return True
    return text(field(item, "name")) in ("test", "tests") and any(map(is_rust_test, walk(item)))


def examples(docs: list[Node]) -> list[str]:
    prose = "\n".join(text(field(comment, "doc")).rstrip() for comment in docs)
    blocks = [block for _, block in _FENCED.findall(prose) if _RUNNABLE.fullmatch(block.partition("\n")[0].strip())]
    return ["\n".join(row.strip() for row in block.splitlines()) for block in blocks]


def examples_by_name(root: Node) -> list[tuple[str, list[str]]]:
    """Return the name and the examples of each item that has some. The file's own name is empty."""
    return [(text(field(item.node, "name")), found) for item in _items(root).values() if (found := examples(item.docs))]


def transplant(code: bytes, tests: bytes) -> bytes | None:
    ours = _items(parse(RUST, code))
    theirs = _items(parse(RUST, tests))
    if _summary(ours) == _summary(theirs):
        return None
    if theirs[()].for_tests:
        return tests
    code = edited(code, _swap_items(code, ours, tests, theirs))
    return edited(code, _swap_docs(code, _items(parse(RUST, code)), theirs))


def _items(root: Node) -> dict[Key, _Item]:
    found: dict[Key, _Item] = {}
    waiting: list[tuple[Key, Node]] = [((), root)]
    for key, node in waiting:
        while key in found and node.type != "impl_item":
            key = (*key[:-1], key[-1] + " ")
        item = _Item(node, is_for_tests(node) and node.type not in ("field_declaration", "enum_variant"))
        if key in found or (item.for_tests and node.type == "impl_item"):
            # A type may have many impl blocks. Their members share one key, so a method may move between them.
            own = (*key[:-1], key[-1] + "\t" * item.for_tests)
            while own in found:
                own = (*own[:-1], own[-1] + " ")
            found[own] = item
        else:
            found[key] = item
        if not item.for_tests:
            waiting += [((*key, _heading(part)), part) for part in parts(item.inside) if "attribute" not in part.type]
    return found


def _heading(node: Node) -> str:
    name = field(node, "name")
    body = field(node, "body")
    conditions = "".join(f"#[{name}] " for name in attributes(node) if name == "cfg(not(test))")
    if name:
        return f"{conditions}{node.type.removesuffix('_item')} {text(name)}"
    source = (node.text or b"")[: (body.start_byte if body else node.end_byte) - node.start_byte]
    return conditions + " ".join(source.decode(errors="replace").split())


def _summary(items: dict[Key, _Item]) -> dict[Key, object]:
    summary: dict[Key, object] = {}
    for key, item in items.items():
        if item.for_tests:
            summary[key] = digest(RUST, [*preamble(item.node), item.node])
        elif examples(item.docs):
            summary[key] = examples(item.docs)
    return summary


def _swap_items(code: bytes, ours: dict[Key, _Item], tests: bytes, theirs: dict[Key, _Item]) -> Iterator[Edit]:
    wanted = {key: item for key, item in theirs.items() if item.for_tests}
    # A helper that has become part of the product stays. A test that has lost its attribute does not.
    replaced = {
        key for key in wanted if key in ours and (ours[key].node.type == "mod_item" or is_rust_test(wanted[key].node))
    }
    gone = replaced | {key for key, item in ours.items() if item.for_tests}
    for key in gone:
        if not any(key[:length] in gone for length in range(len(key))):
            new = tests[wanted[key].start : wanted[key].node.end_byte] if key in wanted else b""
            yield Edit(ours[key].start, ours[key].node.end_byte, new)
    for key, item in wanted.items():
        if key in ours:
            continue
        source = tests[item.start : item.node.end_byte]
        home = key[:-1]
        while home and (home not in ours or home in gone or ours[home].inside is None):
            source = b"#[cfg(test)]\n%b {\n%b\n}" % (home[-1].encode(), source)
            home = home[:-1]
        end = ours[home].node.end_byte - 1 if home else len(code)
        yield Edit(end, end, b"\n" + source + b"\n")


def _swap_docs(code: bytes, ours: dict[Key, _Item], theirs: dict[Key, _Item]) -> Iterator[Edit]:
    for number, key in enumerate(ours | theirs):
        old = ours[key].docs if key in ours else []
        new = theirs[key].docs if key in theirs else []
        if examples(old) == examples(new) or (key in theirs and theirs[key].for_tests):
            continue
        yield from (Edit(comment.start_byte, comment.end_byte, b"") for comment in old)
        rows = [row for comment in new for row in text(field(comment, "doc")).splitlines() or [""]]
        source = "".join(f"{'///' if key else '//!'}{row}\n" for row in rows).encode()
        if key in ours:
            start = ours[key].start if key else len(code) - len(code.removeprefix(b"\xef\xbb\xbf"))
            yield Edit(start, start, source)
        else:
            yield Edit(len(code), len(code), b"\n%b#[cfg(doctest)]\npub struct DocTest%d;\n" % (source, number))
