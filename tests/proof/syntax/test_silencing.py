import pytest

from donewhen.proof.syntax.silencing import Silencer, added_silencers, without_silencers

# The silencer is between « and », with the blanks that go when it goes.
ADDED = [
    ("a.py", "x = y«  # noqa»\n", "flake8"),
    ("a.py", "x = y«  #NOQA:F821»\n", "ruff"),
    ("a.py", "x = y  # why«  # noqa: F821»\n", "ruff"),
    ("a.py", "x = y  «# type: ignore[name-defined]  »# why\n", "mypy"),
    ("a.py", "«# ruff: noqa\n»x = y\n", "ruff"),
    ("a.py", "«# flake8: noqa\n»x = y\n", "flake8"),
    ("a.pyi", "«# mypy: ignore-errors\n»x: y\n", "mypy"),
    ("a.py", "«# mypy: allow-untyped-defs\n»x = y\n", "mypy"),
    ("a.py", "«# pyright: reportUndefinedVariable=false\n»x = y\n", "pyright"),
    ("a.py", "def f():\n«    # pylint: disable=all\n»    pass\n", "pylint"),
    ("a.py", "eval(x)«  # nosec B307»\n", "bandit"),
    ("a.py", "x  = 1«  # fmt: skip»\n", "black"),
    ("a.py", "def f():«  # pragma: no cover»\n    pass\n", "coverage"),
    ("a.py", "if x:«  # pragma: no branch»\n    pass", "coverage"),
    ("a.js", "«/* eslint-disable */\n»f()\n", "eslint"),
    ("a.js", '«/* eslint no-undef: "off" */\n»f()\n', "eslint"),
    ("a.js", "f()« // eslint-disable-line no-undef»\n", "eslint"),
    ("a.js", "f(«/* istanbul ignore next */ »a || b)\n", "coverage"),
    ("a.js", "«/* v8 ignore next 3 */\n»f()\n", "coverage"),
    ("a.ts", "«// @ts-expect-error\n»f()\n", "tsc"),
    ("a.tsx", "«// biome-ignore lint: no\n»f(<a />)\n", "biome"),
    ("a.vue", "<script>\n«// @ts-nocheck\n»</script>\n", "tsc"),
    ("a.go", "package a\nvar x = f()« //nolint:errcheck»\n", "golangci-lint"),
    ("a.go", "package a\n«//lint:ignore U1000 no\n»var x = 1\n", "staticcheck"),
    ("a.rs", "«#![allow(warnings)]\n»fn f() {}\n", "rustc"),
    ("a.rs", "#[inline]\n«#[expect(\n    clippy::all\n)]\n»fn f() {}\n", "clippy"),
    ("a.rs", "«#[cfg_attr(all(), allow(unused))] »fn f() {}\n", "clippy"),
    ("bin/run", "«# shellcheck disable=SC2086\n»echo $1 $#\n", "shellcheck"),
    ("A.java", '«@SuppressWarnings("all")\n»class A {}\n', "javac"),
    ("a.md", "«<!-- markdownlint-disable -->\n»# A\n", "markdownlint"),
]


@pytest.mark.parametrize(("path", "marked", "tool"), ADDED)
@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_an_added_silencer_is_found_and_taken_out(path, marked, tool, bom, newline):
    head, _, rest = (bom + marked.replace("\n", newline)).partition("«")
    silencer, _, tail = rest.partition("»")
    old, new = (head + tail).encode(), (head + silencer + tail).encode()
    [found] = added_silencers(path, old, new)
    assert (found.line, found.text) == (head.count("\n") + 1, silencer.strip())
    assert tool in found.tools
    assert without_silencers(path, old, new) == old
    assert added_silencers(path, new, new) == []


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "", 'x = "# noqa"\ny = """\n# type: ignore\n"""\n'),
        ("a.py", "", "# This needs no noqa.\n# fmt: on\n# mypy: disallow-untyped-defs\n# pyright: strict\n"),
        ("a.js", "", "x = `\n// eslint-disable\n`\n/* eslint-enable */\n"),
        ("a.sh", "", "echo 'a # shellcheck disable=all'\n"),
        ("a.md", "", "```python\nx = y  # noqa\n```\n"),
        ("a.rs", "", '#[deny(unused)]\nfn f() { g().expect("#[allow(x)]"); }'),
        ("a.py", "a = b  # noqa\nc = d\n", "c = d\nif c:\n    a = b #noqa\n"),
        ("a.py", "total = add(1, 2)  # type: ignore\n", "total = add(1, 3)  # type: ignore\n"),
        ("a.py", "import a  # noqa: E402, F401\n", "import a  # noqa: F401\n"),
        ("a.py", "# ruff: noqa\nx = 1\n", "# ruff: noqa\nimport os\nx = 1\n"),
        ("a.ts", "a()\n// @ts-ignore\nb()\n", "// @ts-ignore\nb()\na()\n"),
    ],
)
def test_what_silences_nothing_new_is_not_added(path, old, new):
    assert added_silencers(path, old.encode(), new.encode()) == []
    assert without_silencers(path, old.encode(), new.encode()) == new.encode()


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("a = f(1)  # noqa\na = f(2)\n", "a = f(1)\na = f(2)  # noqa\n", 2),
        ("import os  # noqa\nx = y\n", "x = y  # noqa\n", 1),
        ("x = y  # noqa\n", "x = y  # noqa\nx = y  # noqa\n", 2),
        ("x = y  # noqa: E501\n", "x = y  # noqa\n", 1),
        ("x = y  # noqa: E501, E502\n", "x = y  # noqa E501 E502\n", 1),
        ("x = y  # noqa: E501\n", "x = y  # noqa: E501, F821\n", 1),
        ("x = y  # type: ignore\n", "# type: ignore\nx = y\n", 1),
    ],
)
def test_a_silencer_that_covers_something_else_is_added(old, new, line):
    assert [found.line for found in added_silencers("a.py", old.encode(), new.encode())] == [line]


def test_only_the_added_ones_of_a_line_go():
    old, new = b"x = y  # type: ignore\n", b"x = y  # type: ignore  # noqa  # nosec\n"
    assert added_silencers("a.py", old, new)[0] == Silencer(1, "# noqa", ("ruff", "flake8"))
    assert without_silencers("a.py", old, new) == old
