"""Finds the comments and annotations of a file, where directions to linters and other tools are written."""

import re
from pathlib import PurePosixPath

from donewhen.proof.syntax.languages import PYTHON, Language, language_of
from donewhen.proof.syntax.tree import parse, walk

Span = tuple[int, int]

_NODES = ("comment", "line_comment", "block_comment", "html_comment", "attribute_item", "inner_attribute_item")

# For a language without a grammar here, a comment is told from a string by these patterns.
_STRING = rb"""(?<!\w)"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'"""
_HASH = rb"(?<!\S)#[^\r\n]*"
_SLASHES = rb"(?<!:)//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_DASHES = rb"--[^\r\n]*"
_MARKUP = rb"<!--(?s:.*?)(?:-->|\Z)"
_ANNOTATION = rb"@(?:file:)?Suppress\w*\([^()]*\)|#[ \t]*pragma\b[^\r\n]*"
_STYLES: tuple[tuple[str, list[bytes]], ...] = (
    (".md .mdx .markdown .xml", [_MARKUP]),
    (".html .vue .svelte .astro", [_MARKUP, _SLASHES]),
    (".c .h .cc .cpp .hpp .cs .java .kt .kts .scala .groovy .swift .dart", [_SLASHES, _ANNOTATION]),
    (".css .scss .less .jsonc .json5 .proto", [_SLASHES]),
    (".php .tf", [_SLASHES, _HASH]),
    (".sql .lua", [_DASHES]),
    (".txt .rst .json .csv .patch .diff .snap", []),
)
_BY_SUFFIX = {suffix: patterns for suffixes, patterns in _STYLES for suffix in suffixes.split()}


def comments_in(path: str, content: bytes) -> list[Span]:
    """Return where each begins and ends, in order. A line of `# one # two` holds two."""
    suffix = PurePosixPath(path).suffix.lower()
    language = PYTHON if suffix == ".pyi" else language_of(path)
    spans = _parsed(language, content) if language else _scanned(_BY_SUFFIX.get(suffix, [_HASH]), content)
    return [piece for span in spans for piece in _pieces(content, *span)]


def _parsed(language: Language, content: bytes) -> list[Span]:
    return [node.byte_range for node in walk(parse(language, content), skip=_NODES) if node.type in _NODES]


def _scanned(patterns: list[bytes], content: bytes) -> list[Span]:
    if not patterns:
        return []
    tokens = re.compile(b"%b|(%b)" % (_STRING, b"|".join(patterns)))
    start = len(content) - len(content.removeprefix(b"\xef\xbb\xbf"))
    return [(start + token.start(), start + token.end()) for token in tokens.finditer(content[start:]) if token[1]]


def _pieces(content: bytes, start: int, end: int) -> list[Span]:
    comment = content[start:end].rstrip()
    if not re.match(rb"#(?!!?\s*\[)", comment):
        return [(start, start + len(comment))]
    pieces = re.finditer(rb"#+[^#]*", comment)
    return [(start + piece.start(), start + piece.start() + len(piece[0].rstrip())) for piece in pieces]
