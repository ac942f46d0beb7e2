"""Makes the grammar read a file as its compiler does, so that no odd spelling hides code from the rules."""

import ast
import re
import warnings
from contextlib import suppress
from importlib.util import decode_source

from donewhen.proof.syntax.languages import Language


def as_compiled(language: Language, content: bytes) -> bytes:
    """With the encodings and line endings undone that would make code look like part of a comment."""
    if language.name == "python":
        with suppress(SyntaxError, ValueError, LookupError):
            return decode_source(content).encode()
    if language.name == "javascript":
        return re.sub(rb"\r\n?|\xe2\x80[\xa8\xa9](?=.)", b"\n", content)
    return content


def plain_python(content: bytes) -> tuple[bytes, dict[int, int]] | None:
    """The code as Python would write it, and the line that each new line came from. None if Python refuses it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            original = ast.parse(content.decode())
            plain = ast.unparse(original)
            pairs = zip(ast.walk(ast.parse(plain)), ast.walk(original), strict=False)
        lines = {
            new.lineno: old.lineno for new, old in pairs if isinstance(new, ast.stmt) and isinstance(old, ast.stmt)
        }
        return plain.encode(), lines
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
