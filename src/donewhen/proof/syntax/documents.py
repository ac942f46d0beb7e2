"""The doctests in a document, such as a README. The prose around them is no test."""

import re
import textwrap
from itertools import zip_longest

from donewhen.proof.syntax.edits import Edit, edited

# As in doctest, only a blank line ends a session. A BOM counts as part of one, because it hides the first prompt.
_SESSION = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*>>>(?!>).*(?:\n[ \t]*[^ \t\n].*)*", re.MULTILINE)


def transplant(document: bytes, tests: bytes) -> bytes | None:
    """Return the document with the examples of `tests` in their order, or None if it has those already."""
    document = _with_line_feeds(document)
    ours = list(_SESSION.finditer(document))
    theirs = _SESSION.findall(_with_line_feeds(tests))
    if [_dedented(session[0]) for session in ours] == [_dedented(session) for session in theirs]:
        return None
    edits = []
    for present, wanted in zip_longest(ours, theirs):
        if present:
            edits.append(Edit(present.start(), present.end(), wanted or b""))
        else:
            edits.append(Edit(len(document), len(document), b"\n\n%b\n" % wanted))
    return edited(document, edits)


def _with_line_feeds(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _dedented(session: bytes) -> str:
    return textwrap.dedent(session.decode("latin-1"))
