"""Lists the assertions of the examples in docstrings, doc comments and documents."""

import doctest
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from donewhen.proof.syntax import doctests, rust_inline
from donewhen.proof.syntax.assertions import Assertion, Routine, Suite
from donewhen.proof.syntax.inline import is_document
from donewhen.proof.syntax.languages import PYTHON, RUST, language_of
from donewhen.proof.syntax.tree import parse


def example_routines(path: str, content: bytes) -> Iterator[Routine]:
    """Yield a routine for each item that has examples. It bears the item's name, or else the file's."""
    file = PurePosixPath(path)
    if is_document(path):
        yield _doctest(path, [file.stem], content.decode("utf-8-sig", errors="replace"))
    elif language_of(path) is PYTHON and b">>>" in content:
        module = file.parent.name if file.stem == "__init__" else file.stem
        for name, examples in doctests.examples_by_name(parse(PYTHON, content)).items():
            yield _doctest(path, (name or module).split("."), "\n\n".join(examples))
    elif language_of(path) is RUST:
        for name, examples in rust_inline.examples_by_name(parse(RUST, content)):
            code = "\n".join(block.partition("\n")[2] for block in examples if "no_run" not in block.partition("\n")[0])
            code = re.sub(r"(?m)^# |\bfn main\(\)", "", code)
            for routine in Suite({path: f"#[test] fn example() {{\n{code}\n}}".encode()}).routines(path):
                yield replace(routine, name=name or file.stem, is_example=True)


def _doctest(path: str, names: list[str], prose: str) -> Routine:
    try:
        examples = doctest.DocTestParser().get_examples(prose.replace("\r\n", "\n"))
    except ValueError:  # the runner cannot read it either
        examples = []
    assertions = []
    for example in examples:
        # A fence that closes a Markdown block is no output.
        wanted = example.want.partition("```")[0].split()
        if example.options.get(doctest.SKIP) or not (wanted or example.source.startswith("assert ")):
            continue
        shown = " ".join([">>>", *example.source.split(), *wanted])
        words = Counter(f"={word}" if word.isdecimal() else word for word in re.findall(r"\w+", shown))
        assertions.append(Assertion(text=shown, digest=shown, words=words))
    return Routine(
        path=path,
        scope=tuple(names[:-1]),
        name=names[-1],
        is_test=True,
        body=prose,
        assertions=assertions,
        words=frozenset().union(*(each.words for each in assertions)),
        runs_unasked=True,
        is_example=True,
    )
