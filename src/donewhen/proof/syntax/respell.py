"""Makes the grammar read a file as its compiler does, so that no odd spelling hides code from the rules."""

import ast
import re
import warnings
from contextlib import suppress
from importlib.util import decode_source

from donewhen.proof.syntax.languages import Language


def as_compiled(language: Language, content: bytes) -> bytes:
    """Return the content without the encodings and line endings that would make code look like a comment."""
    if language.name == "python":
        with suppress(SyntaxError, ValueError, LookupError):
            return decode_source(content).encode()
    if language.name == "javascript":
        return re.sub(rb"\r\n?|\xe2\x80[\xa8\xa9](?=.)", b"\n", content)
    return content


def plain_python(content: bytes) -> tuple[bytes, dict[int, int]] | None:
    """Return the code as Python would write it, with the origin of each line, or None if Python refuses it."""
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
