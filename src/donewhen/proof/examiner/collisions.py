"""The examiners of two tasks may choose the same names. This tells where they have, and renames one side."""

import itertools
import re
from collections.abc import Callable
from pathlib import PurePosixPath

from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.new_tests import TestSet
from donewhen.proof.syntax.languages import language_of

_GO_DECLARATION = re.compile(rb"(?m)^(?:func|type|var|const) (?!init\b|_\b)(\w+)")
_NAMES_ITS_CLASS = (".java", ".kt", ".scala", ".groovy")


def collide(tests: TestSet, others: TestSet) -> bool:
    """Tell whether two sets cannot stand in one tree."""
    return bool(_colliding_paths(tests, others) or _colliding_names(tests, others))


def set_apart(tests: TestSet, others: TestSet, is_taken: Callable[[str], bool]) -> TestSet:
    """Return the set renamed so that it can stand beside the others, and at no path that `is_taken`."""
    for name in _colliding_names(tests, others):
        used = {each for _, each in _go_names(tests) | _go_names(others)}
        numbered = (b"%s%d" % (name, number) for number in itertools.count(2))
        free = next(each for each in numbered if each not in used)
        tests = _with_word_replaced(tests, name, free)
    names = {PurePosixPath(path).name for path in (*tests, *others)}
    for path in sorted({*_colliding_paths(tests, others), *filter(is_taken, tests)}):
        if PurePosixPath(path).name == "__init__.py":  # no other name would do, and the first serves both
            tests = tests.without([path])
            continue
        candidates = (_numbered(PurePosixPath(path), number) for number in itertools.count(2))
        new = next(each for each in candidates if each.name not in names and not is_taken(str(each)))
        names.add(new.name)
        tests = _moved(tests, PurePosixPath(path), new)
    return tests


def _colliding_paths(tests: TestSet, others: TestSet) -> list[str]:
    # pytest refuses two modules of one name, even in different folders.
    modules = {PurePosixPath(path).name for path in others if path.endswith(".py") and COLLECTED.search(path)}
    return [
        path
        for path, file in tests.items()
        if (others[path] != file if path in others else PurePosixPath(path).name in modules)
    ]


def _colliding_names(tests: TestSet, others: TestSet) -> set[bytes]:
    shared = [path for path, file in tests.items() if others.get(path) == file]
    return {name for _, name in _go_names(tests.without(shared)) & _go_names(others)}


def _go_names(tests: TestSet) -> set[tuple[PurePosixPath, bytes]]:
    """Return what the Go files declare, with their folders. The files of one folder share their names."""
    sources = {PurePosixPath(path): file.content for path, file in tests.items() if path.endswith(".go")}
    return {(path.parent, name) for path, content in sources.items() for name in _GO_DECLARATION.findall(content)}


def _numbered(path: PurePosixPath, number: int) -> PurePosixPath:
    """Put a number in a file's name, and keep the parts by which runners know it."""
    return path.with_name(re.sub(r"(?<=.)(?=(?:_test|_spec|Tests?|IT)?\.|$)", f"_{number}", path.name, count=1))


def _moved(tests: TestSet, old: PurePosixPath, new: PurePosixPath) -> TestSet:
    """Rename a file, and the mentions of it in the set."""
    is_helper = bool(language_of(str(old))) and str(old) not in tests.test_files
    tests = TestSet({str(new) if path == str(old) else path: file for path, file in tests.items()})
    if is_helper or old.suffix in _NAMES_ITS_CLASS:
        return _with_word_replaced(tests, old.stem.encode(), new.stem.encode())
    return _with_word_replaced(tests, old.name.encode(), new.name.encode())


def _with_word_replaced(tests: TestSet, old: bytes, new: bytes) -> TestSet:
    word = re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(old))
    return tests.rewritten(lambda content: content if b"\0" in content else word.sub(lambda _: new, content))
