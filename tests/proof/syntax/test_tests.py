import subprocess
import sys

import pytest

from donewhen.proof.syntax import tests as syntax


def only(path, source):
    [test] = syntax.tests_in(path, source.encode())
    return test


@pytest.mark.parametrize(
    ("path", "source", "found"),
    [
        ("t.py", "def test_a():\n  def test_inner(): pass\nclass A:\n  class B:\n    async def test_b(self): pass\n@pytest.fixture\ndef test_data(): pass", ["test_a", "A/B/test_b"]),
        ("t.js", "describe('a', () => { it.only('b', () => {}); test.each([[1]])('c %s', (x) => {}); /x/.test('no') })", ["a/b", "a/c %s"]),
        ("t.js", "const check = require('node:test'); check('a', async (t) => { await t.test('b', () => {}) }); check.before(() => {})", ["a", "a/b"]),
        ("t.cjs", "require('node:test')('x', () => {}); const {it: spec} = require('node:test'); spec('y', {timeout: 1}, function () {})", ["x", "y"]),
        ("t.ts", "import {test as go, describe as d} from 'node:test'\nd('s', () => go(`a ${n}`, (): void => {}))\nt('b' + n, () => {})", ["s/a ${n}", "b${n}"]),
        ("t.tsx", "function run() {}\nit.concurrent('it\\'s', run); test.each`a\n${1}`('$a', () => <b/>)", ["it's", "$a"]),
        ("a_test.go", "package a\nfunc TestMain(m *testing.M) {}\nfunc Testify() {}\nfunc TestA(t *testing.T) {}\nfunc (s *S) TestB() {}\nfunc ExampleA() {}\nfunc ExampleB() {\n// Output: 1\n}\n", ["TestA", "S/TestB", "ExampleB"]),
        ("lib.rs", "fn f() {}\n#[cfg(test)] mod tests { #[test]\n// why\nfn a() {} #[tokio::test(flavor = \"x\")] async fn b() {} #[rstest] #[case(1)] fn c(#[case] n: u8) {} fn helper() {} }", ["tests/a", "tests/b", "tests/c"]),
    ],
)  # fmt: skip
def test_finds_the_tests(path, source, found):
    assert ["/".join((*test.scope, test.name)) for test in syntax.tests_in(path, source.encode())] == found


FRAMES = {
    "py": "import pytest\nfrom pytest import raises as r\ndef same(a):\n    assert a\ndef check_nothing(a):\n    check_nothing(a)\ndef test_a(self):\n    %s\n",
    "js": "const eq = require('node:assert/strict'); const same = (a) => eq.ok(a); test('a', (t) => { %s })",
    "go": 'package a\nimport r "github.com/stretchr/testify/require"\nfunc same(t *testing.T) { t.Fail() }\nfunc TestA(t *testing.T) { %s }\n',
    "rs": "fn same(a: u8) { assert!(a > 1) }\n#[test] fn a() { %s }",
}
ASSERTING = {
    "py": ["assert f(1) == 2", "self.assertEqual(f(), 1)", "with pytest.raises(E): f()", "with r(E): f()", "same(1)", "verify_all(1)", "m.assert_called_once()", "assert False"],
    "js": ["expect(f()).toBe(1)", "expect(f()).to.be.true", "f().should.equal(1)", "eq.equal(f(), 1)", "eq(f())", "t.is(f(), 1)", "same(1)", "if (f()) throw new Error()", "require('assert').ok(f())"],
    "go": ['if f() != 1 { t.Errorf("no") }', "r.Equal(t, 1, f())", "same(t)", "checkAll(t)", "s.Require().NoError(err)"],
    "rs": ["assert_eq!(f(), 1);", "f().unwrap();", "f()?; Ok(())", "same(1);", 'if f() { panic!("no") }', "assert_matches!(f(), 1);"],
}  # fmt: skip
IDLE = {
    "py": ["f()", "assert True", "assert 1", "assert 1 + 1 == 2, f()", "self.assertEqual(1, 1)", "assert f() or True", "assert x == x", "check_nothing(1)"],
    "js": ["f()", "expect(f())", "expect(true).toBe(true)", "eq.equal(1, 1)", "t.pass()", "eq.ok(true)"],
    "go": ["f()", "t.Log(err.Error())", 'fmt.Errorf("x")', "r.True(t, true)"],
    "rs": ["f();", "assert!(true);", "assert_eq!(1, 1);", 'println!("{}", f());'],
}  # fmt: skip


@pytest.mark.parametrize(
    ("suffix", "body", "asserts"),
    [(suffix, body, table is ASSERTING) for table in (ASSERTING, IDLE) for suffix in table for body in table[suffix]],
)
def test_knows_an_assertion_that_could_fail(suffix, body, asserts):
    assert only(f"t.{suffix}", FRAMES[suffix] % body).asserts is asserts


def test_a_panic_or_an_output_that_is_expected_is_an_assertion():
    assert only("a.rs", "#[test] #[should_panic] fn a() { f(); }").asserts
    assert only("a_test.go", "package a\nfunc Example() {\nf()\n// Output: 1\n}\n").asserts


@pytest.mark.parametrize(
    ("path", "source", "restyled", "changed"),
    [
        ("t.py", "def test_a():\n    assert f('a', [1]) == 2\n", '\ufeffclass T:\r\n  @mark\r\n  def test_b(self):\r\n    """Doc."""\r\n    assert (\r\n f("a", [1,],) == 2  # why\r\n)\r\n', "def test_a():\n    assert f('a ', [1]) == 2\n"),
        ("t.py", "def test_a():\n    if a:\n        b()\n    c()\n", "def test_a():\n  if a: b()\n  c()", "def test_a():\n    if a:\n        b()\n        c()\n"),
        ("t.js", "it('a', () => { expect(f(x => 'a', {k: 1})).toBe(2) })", 'test("b", function () {\n// why\nexpect(f((x) => "a", {"k": 1,})).toBe(2);\n})', "it('a', () => { expect(f(x => 'a', {k: 1})).not.toBe(2) })"),
        ("a_test.go", "package a\nfunc ExampleA() { f(1)\n// Output: 1\n}\n", "package a\nfunc ExampleB() {\n// why\nf(\n1,\n)\n// Output: 1\n}\n", "package a\nfunc ExampleA() { f(1)\n// Output: 2\n}\n"),
        ("a.rs", "#[test] fn a() { assert_eq!(f(), 1); }", "#[test]\nfn b() {\n/* why */ assert_eq!(\nf(),\n1,\n);\n}", "#[test] fn a() { assert_eq!(f(), -1); }"),
    ],
)  # fmt: skip
def test_the_body_is_its_meaning_not_its_style(path, source, restyled, changed):
    assert only(path, source).body == only(path, restyled).body != only(path, changed).body


@pytest.mark.parametrize(
    ("path", "source"),
    [("t.py", "@parametrize('n', [%d])\ndef test_a(n): f(n)"), ("t.js", "it.each([%d])('a', (n) => f(n))")],
)
def test_a_table_is_apart_from_the_body(path, source):
    one, two = only(path, source % 1), only(path, source % 2)
    assert one.body == two.body
    assert one.cases != two.cases


@pytest.mark.parametrize(
    ("path", "source", "yes", "no"),
    [
        ("t.py", "def test_a(): pass", ["test_a", "test_a[x/y-2]"], ["test_ab", "test_b[test_a]"]),
        ("a_test.go", "package a\nfunc TestA(t *T) {}\n", ["TestA", "TestA/sub"], ["TestB/TestA"]),
        ("a_test.go", "package a\nfunc (s S) TestA() {}\n", ["TestSuite/TestA"], ["TestA/TestB"]),
        ("a.rs", "#[rstest] fn a() {}", ["a", "tests::a", "tests::a::case_1"], ["a::b"]),
        ("t.js", "describe('d', () => it.each(x)('adds %i (to) $b', f => {}))", ["adds 1 (to) 2", "d > adds 1 (to) 2", "d adds 1 (to) 2"], ["adds 1 to 2"]),
        ("t.js", "it('a', () => {})", ["a"], ["a[1]", "a/b"]),
    ],
)  # fmt: skip
def test_answers_to_a_runners_name(path, source, yes, no):
    assert [name for name in yes + no if only(path, source).answers_to(name)] == yes


@pytest.mark.parametrize(
    ("path", "content"),
    [("a.rb", b"def test_a; end"), ("t.py", b"#" * 2_000_000), ("t.py", b"\xff\x00(((")],
    ids=["unknown", "huge", "binary"],
)
def test_what_cannot_be_read_is_none(path, content):
    assert syntax.tests_in(path, content) is None


def test_a_deep_tree_is_read():
    assert only("t.py", "def test_a():\n    assert " + "1 + " * 5000 + "f()").asserts


def test_only_the_grammar_in_use_is_imported():
    script = "import sys; from donewhen.proof.syntax import inline, tests; tests.tests_in('a.go', b''); print(*(m for m in sys.modules if m.startswith('tree_sitter_') and '.' not in m))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["tree_sitter_go"]
