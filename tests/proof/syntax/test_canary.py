import shutil
import subprocess
import sys

import pytest

from donewhen.proof.syntax.canary import canaries

FRAMES = {
    "py": "import pytest\ndef test_a(self):\n    %s\n",
    "js": "const assert = require('node:assert'); test('a', async (t) => { %s })",
    "ts": "import assert from 'node:assert'; test('a', async (t) => { %s })",
    "go": "package a\nfunc TestA(t *testing.T) { %s }\n",
    "rs": "#[test] fn a() { %s }",
}
CHANGED = {
    "py": [
        ("assert f(2, 3) == 5, 'why'", "assert f(2, 3) == 4, 'why'"),
        ("assert -1.5 == f() and g()", "assert -0.5 == f() and g()"),
        ("self.assertEqual(f('a'), '')", "self.assertEqual(f('a'), 'canary')"),
        ("with open(p) as f: assert f.read() == r'a'", "with open(p) as f: assert f.read() == r'canarya'"),
    ],
    "js": [
        ("expect(f(1)).toBe(0)", "expect(f(1)).toBe(1)"),
        ("await expect(f()).resolves.toEqual(`a`)", "await expect(f()).resolves.toEqual(`canarya`)"),
        ("expect(f()).to.deep.equal(5)", "expect(f()).to.deep.equal(4)"),
        ("f().should.equal(5)", "f().should.equal(4)"),
        ("assert.strictEqual(x, 5, 'why')", "assert.strictEqual(x, 4, 'why')"),
        ("assert(f() === 5)", "assert(f() === 4)"),
    ],
    "ts": [("assert.equal(f(), 5)", "assert.equal(f(), 4)")],
    "go": [
        ("if got := f(); got != 255 { t.Fail() }", "if got := f(); got != 254 { t.Fail() }"),
        ('t.Run("a", func(t *testing.T) { require.Equal(t, "a", f()) })', 't.Run("a", func(t *testing.T) { require.Equal(t, "canarya", f()) })'),
    ],
    "rs": [("assert_eq!(f(2, 3), -128i8);", "assert_eq!(f(2, 3), -127i8);"), ('assert_eq!(r#"a"#, f(), "why")', 'assert_eq!(r#"canarya"#, f(), "why")')],
}  # fmt: skip
LEFT_ALONE = {
    "py": [
        "assert f() != 5", "assert not f() == 5", "assert f() == 5 or g()", "assert f() == [5]", "assert f() == 2 + 3", "assert 5 == 5",
        "assert pytest.approx(f(), abs=2) == 5", "assert Between(1, 9) == 5", "x = Between(1, 9); assert x == 5", "assert f() == f'{x}'",
        "if x: assert f() == 5", "for x in xs: assert x == 5", "with pytest.raises(AssertionError): assert f() == 5",
        "with suppress(Exception): assert f() == 5", "try: assert f() == 5\n    except: pass", "def never(): assert f() == 5",
        "if x: return\n    assert f() == 5", "pytest.xfail()\n    assert f() == 5", "self.assertAlmostEqual(f(), 5)", "assert f() == 10000000000000001",
        "assert f() == 5\ndef test_a(): pass", "assert f() == 5\npytestmark = pytest.mark.xfail",
    ],
    "js": [
        "expect(f()).not.toBe(5)", "expect(f()).to.not.equal(5)", "expect(f()).toBeCloseTo(5)", "expect(f()).resolves.toBe(5)", "assert.notEqual(f(), 5)",
        "p.then(() => expect(f()).toBe(5))", "x && expect(f()).toBe(5)", "try { expect(f()).toBe(5) } catch {}", "t.todo(); assert.equal(f(), 5)",
        "done(); expect(f()).toBe(5)", "expect(f()).toBe(`${x}`)", "const never = () => { expect(f()).toBe(5) }",
    ],
    "ts": ["assert.strictEqual(kind, 'a')", "assert(f() === 5)"],
    "go": [
        "if f() == 5 { t.Fail() }", "if f() != 5 && g() { t.Fail() }", 'if f() != 5 { t.Log("odd") }', "if f() != 5 { t.Skip(); t.Fail() }",
        "if f() != 'a' { t.Fail() }", "assert.Equal(fake, 5, f())", "assert.NotEqual(t, 5, f())", "go func() { assert.Equal(t, 5, f()) }()",
        'if x != 5 || x != 4 { t.Fail() }',
    ],
    "rs": [
        "assert_ne!(f(), 5);", "assert_eq!(f(), Some(5));", 'assert_eq!(f(), b"ab");', "assert_eq!(f::<A, 5, B>(), x);", "assert_eq!(a, b, \"why\");",
        "#[cfg(windows)] assert_eq!(f(), 5);", "debug_assert_eq!(f(), 5);", "if x { return; } assert_eq!(f(), 5);", "let c = || assert_eq!(f(), 5);",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("suffix", "old", "new"), [(suffix, *pair) for suffix in CHANGED for pair in CHANGED[suffix]])
def test_changes_one_side_of_an_equality(suffix, old, new):
    [canary] = canaries(f"t.{suffix}", (FRAMES[suffix] % old).encode())
    assert canary.content.decode() == FRAMES[suffix] % new
    assert new in canary.content.decode().splitlines()[canary.line - 1]


@pytest.mark.parametrize(("suffix", "body"), [(suffix, body) for suffix in LEFT_ALONE for body in LEFT_ALONE[suffix]])
def test_offers_none_that_the_test_could_survive(suffix, body):
    assert canaries(f"t.{suffix}", (FRAMES[suffix] % body).encode()) == []


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("t.py", "@pytest.mark.xfail\nclass TestA:\n    def test_a(self): assert f() == 5"),
        ("t.py", "@swallow\ndef test_a(): assert f() == 5"),
        ("t.py", "def helper(): assert f() == 5"),
        ("t.py", "def test_a(:\n    assert f() == 5"),
        ("t.js", "test.failing('a', () => expect(f()).toBe(5))"),
        ("t.js", "test('a', {todo: true}, () => expect(f()).toBe(5))"),
        ("t.js", "const run = () => expect(f()).toBe(5); test('a', run)"),
        ("t.js", "const expect = () => fake; test('a', () => expect(f()).toBe(5))"),
        ("t.rs", "#[test] #[should_panic] fn a() { assert_eq!(f(), 5); }"),
        ("t.rb", "assert_equal 5, f"),
    ],
)
def test_offers_none_in_a_test_that_may_fail_unnoticed(path, source):
    assert canaries(path, source.encode()) == []


@pytest.mark.parametrize(
    ("path", "source", "command"),
    [
        ("test_a.py", "\ufeffimport unittest\r\nclass A(unittest.TestCase):\r\n    def test_é(self):\r\n        self.assertEqual(len('é'), 1)\r\n", f"{sys.executable} -B -m unittest"),
        ("a.test.js", "require('node:test')('adds', () => require('assert').equal(Math.abs(-5), 5))", "node --test"),
        pytest.param("a_test.go", 'package a\nimport "testing"\nfunc TestA(t *testing.T) { n := uint8(255); if n != 255 { t.Fail() } }\n', "go test a_test.go", marks=pytest.mark.slow),
        ("a.rs", "#[test] fn adds() { assert_eq!(u8::MAX, 255); }", "rustc --test a.rs && ./a"),
    ],
)  # fmt: skip
def test_a_real_runner_fails_that_test(tmp_path, path, source, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command.split()[0]}")
    [canary] = canaries(path, source.encode())
    for content, fails in ((source.encode(), False), (canary.content, True)):
        (tmp_path / path).write_bytes(content)
        run = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
        assert bool(run.returncode) is fails
    assert canary.test.name in run.stdout + run.stderr
