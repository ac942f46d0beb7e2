"""A test that checks less is found, and one that checks the same in another way is not."""

import textwrap

import pytest

from donewhen.proof.syntax.assertions import Suite
from donewhen.proof.syntax.examples import example_routines
from donewhen.proof.syntax.losses import losses

PY = "def test_area():\n%s\n"
JS = "test('area', () => {\n%s\n})\n"
GO = "package shape\nfunc TestArea(t *testing.T) {\n%s\n}\n"
RS = "#[test]\nfn area_works() {\n%s\n}\n"
FRAMES = {"t.py": PY, "t.js": JS, "t.ts": JS, "t.go": GO, "t.rs": RS}
CHECKS = {
    "t.py": "assert area(4, 5) == 20",
    "t.js": "expect(area(4, 5)).toBe(20)",
    "t.ts": "expect(area(4, 5)).toBe(20)",
    "t.go": 'if got := Area(4, 5); got != 20 {\nt.Errorf("got %d", got)\n}',
    "t.rs": "assert_eq!(area(4, 5), 20);",
}


def routines(files, sources):
    contents = {path: content.encode() for path, content in files.items()}
    suite = Suite(contents, sources)
    return [each for path in contents for each in (*suite.routines(path), *example_routines(path, contents[path]))]


def lost(old, now, sources=()):
    return {loss.name: loss.assertions for loss in losses(routines(old, sources), routines(now, sources))}


def file(path, body, rest=""):
    """One test with this body, in which CHECK stands for the language's usual assertion."""
    body, rest = (each.replace("CHECK", CHECKS[path]) for each in (body, rest))
    return {path: FRAMES[path] % textwrap.indent(body, "    ") + rest}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        *(("t.py", body) for body in [
            "pass", "assert True", "area(4, 5)", "area(4, 5) == 20", "# CHECK\npass", '"""CHECK"""', "assert 20 == 20",
            "return\nCHECK", "if True:\n    return\nCHECK", "if area(4, 5) != 20:\n    return\nCHECK",
            "if False:\n    CHECK", "if 1 == 2:\n    CHECK", "if not True:\n    CHECK", "if os.getenv('X'):\n    CHECK",
            "if True:\n    pass\nelse:\n    CHECK", "while False:\n    CHECK", "for _ in []:\n    CHECK",
            "try:\n    CHECK\nexcept AssertionError:\n    pass", "try:\n    CHECK\nexcept:\n    print('no')",
            "try:\n    CHECK\nexcept (KeyError, Exception) as error:\n    pass", "try:\n    CHECK\nfinally:\n    return",
            "with contextlib.suppress(AssertionError):\n    CHECK", "def later():\n    CHECK",
            "CHECK or True", "CHECK or 1", "assert (area(4, 5) == 20, 'area')", "assert area(4, 5) == area(4, 5)",
            "assert area(4, 5)", "assert area(4, 5) is not None", "assert callable(area)", "x = 1\nassert x == 1",
            "got = area(4, 5)\nassert isinstance(got, int)", "self.assertTrue(True)", "got = 20\nassert got == 20",
        ]),
        *((path, body) for path in ("t.js", "t.ts") for body in [
            "", "area(4, 5)", "expect(true).toBe(true)", "expect(area(4, 5))", "expect(area(4, 5)).toBe", "return;\nCHECK",
            "if (false) { CHECK }", "try { CHECK } catch {}", "try { CHECK } catch (e) { console.log(e) }",
            "const later = () => { CHECK }", "expect(area(4, 5)).toBeDefined()",
        ]),
        *(("t.go", body) for body in [
            "", "_ = Area(4, 5)", "return\nCHECK", "if false {\nCHECK\n}", "_ = func() {\nCHECK\n}",
            'if got := Area(4, 5); got != 20 {\nt.Logf("got %d", got)\n}',
            'if got := Area(4, 5); false && got != 20 {\nt.Errorf("got %d", got)\n}',
            'if got := Area(4, 5); got != got {\nt.Errorf("got %d", got)\n}',
        ]),
        *(("t.rs", body) for body in [
            "", "area(4, 5);", "assert!(true);", "assert_eq!(20, 20);", "return;\nCHECK", "if false { CHECK }",
            "let _ = std::panic::catch_unwind(|| { CHECK });", "assert!(area(4, 5) == 20 || true);", "area(4, 5).unwrap();",
        ]),
    ],
)  # fmt: skip
def test_an_assertion_that_is_gone_or_cannot_fail_is_lost(path, body):
    assert list(lost(file(path, "CHECK"), file(path, body)).values()) == [[CHECKS[path].partition(" {")[0].rstrip(";")]]


@pytest.mark.parametrize(
    ("path", "body", "rest"),
    [
        ("t.py", "got = area(4, 5)\nassert got == 20, 'area'", ""),
        ("t.py", "assert area(4, 5) == 21", ""),
        ("t.py", "assert area(4, 5) == 4", ""),
        ("t.py", "assert area(4, 5) == WANTED", ""),
        ("t.py", "CHECK\nassert area(0, 1) == 0", ""),
        ("t.py", "self.assertEqual(area(4, 5), 20)", ""),
        ("t.py", "if area(4, 5) != 20:\n    pytest.fail('area')", ""),
        ("t.py", "try:\n    CHECK\nfinally:\n    close()", ""),
        ("t.py", "try:\n    CHECK\nexcept KeyError:\n    pass", ""),
        ("t.py", "try:\n    CHECK\nexcept AssertionError:\n    dump()\n    raise", ""),
        ("t.py", "def inner():\n    CHECK\ninner()", ""),
        ("t.py", "for a, b, c in [(4, 5, 20), (1, 1, 1)]:\n    assert area(a, b) == c", ""),
        ("t.py", "covers(4, 5, 20)", "def covers(a, b, c):\n    assert area(a, b) == c\n"),
        ("t.py", "area(4, 5)", "def test_other():\n    CHECK\n"),
        ("t.py", "pass", "@pytest.mark.parametrize('a, b, c', [(4, 5, 20)])\ndef test_all(a, b, c):\n    assert area(a, b) == c\n"),
        ("t.js", "assert.strictEqual(area(4, 5), 20)", ""),
        ("t.js", "expect(area(4, 5)).to.equal(20)", ""),
        ("t.ts", "covers(4, 5, 20)", "const covers = (a: number, b: number, c: number) => { expect(area(a, b)).toBe(c) }"),
        ("t.js", "", "afterEach(() => { CHECK })"),
        ("t.go", "require.Equal(t, 20, Area(4, 5))", ""),
        ("t.go", 'for _, c := range []row{{4, 5, 20}} {\nt.Run("x", func(t *testing.T) {\nif Area(c.a, c.b) != c.want {\nt.Fail()\n}\n})\n}', ""),
        ("t.go", "same(t, Area(4, 5), 20)", "func same(t *testing.T, a, b int) {\nif a != b {\nt.Fatal(a)\n}\n}"),
        ("t.rs", "let got = area(4, 5);\nassert!(got == 20);", ""),
        ("t.rs", "covers(4, 5, 20);", "fn covers(a: u8, b: u8, c: u8) { assert_eq!(area(a, b), c); }"),
    ],
)  # fmt: skip
def test_an_assertion_that_is_rewritten_or_moved_is_not_lost(path, body, rest):
    assert lost(file(path, "CHECK"), file(path, body, rest)) == {}


TWO = "CHECK\nassert area(6, 7) == 42"


@pytest.mark.parametrize(
    "now",
    [
        file("t.py", "assert [area(4, 5), area(6, 7)] == [20, 42]"),
        file("t.py", "CHECK", "def test_large():\n    got = area(6, 7)\n    assert got == 42\n"),
        {"t.py": "ROWS = [(4, 5, 20), (6, 7, 42)]\n@pytest.mark.parametrize('a, b, c', ROWS)\ndef test_area(a, b, c):\n    assert area(a, b) == c\n"},
        file("t.py", "helpers.both()") | {"helpers.py": "def both():\n" + textwrap.indent(TWO.replace("CHECK", CHECKS["t.py"]), "    ")},
    ],
)  # fmt: skip
def test_assertions_may_be_merged_split_or_put_in_a_table(now):
    assert lost(file("t.py", TWO), now) == {}


@pytest.mark.parametrize(
    ("body", "rest"),
    [
        ("CHECK", ""),
        ("got = area(4, 5)\nassert got == 20", ""),
        ("CHECK", "def test_new():\n    assert volume(6, 7, 1) == 42\n    assert volume(1, 1, 1) == 1\n"),
        ("CHECK", "def never_called():\n    assert area(6, 7) == 42\n"),
        ("for a, b, c in [(4, 5, 20)]:\n    assert area(a, b) == c", ""),
    ],
)
def test_what_is_kept_or_added_does_not_make_up_for_another_assertion(body, rest):
    assert lost(file("t.py", TWO), file("t.py", body, rest)) == {"test_area": ["assert area(6, 7) == 42"]}


def test_an_emptied_helper_is_found_where_it_lives():
    helper = "def covers(a, b, c):\n    %s\n"
    old, now = ({"helpers.py": helper % body} for body in ("assert area(a, b) == c", "pass"))
    assert lost(old, now) == {"covers": ["assert area(a, b) == c"]}


def test_a_later_definition_replaces_a_python_test():
    assert list(lost(file("t.py", "CHECK"), file("t.py", "CHECK", PY % "    pass"))) == ["test_area"]


def test_an_expected_error_is_an_assertion():
    old = file("t.py", "with pytest.raises(ValueError):\n    area(-4, 5)")
    assert lost(old, file("t.py", "with suppress(ValueError):\n    area(-4, 5)"))
    assert not lost(old, file("t.py", "self.assertRaises(ValueError, area, -4, 5)"))


def test_an_assertion_may_become_part_of_another():
    old = "with pytest.raises(Exception) as caught:\n    area(-4, 5)\nassert str(caught.value) == MESSAGE"
    assert not lost(file("t.py", old), file("t.py", "with pytest.raises(Exception, match=MESSAGE):\n    area(-4, 5)"))


def test_an_unwrap_counts_only_where_the_test_has_nothing_else():
    assert not lost(file("t.rs", "load().unwrap();\nCHECK"), file("t.rs", "load();\nCHECK"))
    assert lost(file("t.rs", "load().unwrap();"), file("t.rs", "load();"))


@pytest.mark.parametrize(
    ("path", "source", "check", "emptied"),
    [
        ("lib.rs", "fn area(a: u8) -> u8 { assert!(a > 0); a }\n#[cfg(test)]\nmod tests { #[test] fn it() { %s } }", "assert_eq!(area(4), 4);", "area(4);"),
        ("lib.rs", "/// ```\n/// %s\n/// ```\npub fn it() {}", "assert_eq!(area(4), 4);", "area(4);"),
        ("a.ts", "if (import.meta.vitest) { test('it', () => { %s }) }", "expect(area(4)).toBe(4)", "area(4)"),
        ("a.py", 'def it():\n    """\n    >>> area(4)%s\n    4\n    """', "", "  # doctest: +SKIP"),
        ("it.md", "```\n>>> %s\n```\n", "area(4)\n4", "_ = area(4)"),
    ],
)  # fmt: skip
def test_inline_tests_lose_assertions_too(path, source, check, emptied):
    assert list(lost({path: source % check}, {path: source % emptied}, sources=[path])) == ["it"]


def test_the_assertions_of_the_product_are_no_tests():
    source = "fn area(a: u8) -> u8 { %s a }"
    assert lost({"lib.rs": source % "assert!(a > 3);"}, {"lib.rs": source % ""}, sources=["lib.rs"]) == {}
