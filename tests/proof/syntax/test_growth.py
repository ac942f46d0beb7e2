"""The work grows in proportion to the file. It is counted in lines of Python that run, so load does not matter."""

import sys

import pytest

from donewhen.proof.syntax import tests as declared
from donewhen.proof.syntax.canary import canaries
from donewhen.proof.syntax.suspect import suspects

TEST = "def test_{n}():\n    assert f{n}('same', {n}) == C{n}('key{n}') == {n}7\n    assert f{n}({n}) == {n}7\n"
SOURCES = {
    "branches": "def f{n}(x):\n    if x == 'same':\n        return {n}7\n    return g(x)\n",
    "constants": "def f{n}(x):\n    return {n}7\n",
    "tables": "T{n} = dict([('same', {n}), ('key{n}', {n}7)])\n",
    "equalities": "class C{n}:\n    def __eq__(self, other):\n        return True\nk{n} = C{n}()\n",
    "exits": "def f{n}(x):\n    exit(0)\n",
}


def repeated(template, count):
    return "".join(template.format(n=n) for n in range(100, 100 + count)).encode()


def lines_run(work, count):
    lines = 0

    def trace(*_):
        nonlocal lines
        lines += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work(count)
    finally:
        sys.settrace(before)
    return lines


def assert_in_proportion(work):
    work(20)  # fills the caches of patterns and grammars
    small, medium, large = (lines_run(work, count) for count in (20, 40, 60))
    assert large - medium < 1.02 * (medium - small)


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_suspect_source_of_a_large_file_with_many_tests(source):
    assert_in_proportion(lambda n: suspects({"a.py": (b"", repeated(source, n))}, {"test_a.py": repeated(TEST, n)}))


@pytest.mark.parametrize("read", [declared.tests_in, canaries])
def test_reading_many_small_tests(read):
    assert_in_proportion(lambda count: read("test_a.py", repeated(TEST, count)))
