"""Moves the tests that live inside a source file or a document from one version of it to another."""

from pathlib import PurePosixPath

from donewhen.proof.syntax import doctests, documents, rust_inline, vitest_inline
from donewhen.proof.syntax.languages import JAVASCRIPT, PYTHON, RUST, TSX, TYPESCRIPT, language_of


def may_hold_tests(path: str) -> bool:
    """Return whether `with_tests_of` can find tests in a file of this name."""
    return is_document(path) or language_of(path) in (PYTHON, RUST, JAVASCRIPT, TYPESCRIPT, TSX)


def with_tests_of(path: str, code: bytes, tests: bytes) -> bytes | None:
    """Return `code` with the inline tests of `tests` in place of its own, or None if both hold the same tests.

    A doc test whose item `code` lacks is still carried over, under another name, so that it cannot vanish unseen.
    No file is too large for this, or padding one would free its tests.
    """
    language = language_of(path)
    if code == tests:
        return None
    if is_document(path):
        return documents.transplant(code, tests)
    if language is PYTHON and b">>>" in code + tests:
        return doctests.transplant(code, tests)
    if language is RUST:
        return rust_inline.transplant(code, tests)
    if language and language.name == "javascript" and b"vitest" in code + tests:
        return vitest_inline.transplant(language, code, tests)
    return None


def is_document(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in (".rst", ".md", ".txt")
