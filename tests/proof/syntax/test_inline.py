import doctest
import shutil
import subprocess
import sys

import pytest

from donewhen.proof.syntax.inline import may_hold_tests, with_tests_of


def swapped(path, code, tests):
    result = with_tests_of(path, code.encode(), tests.encode())
    return result and result.decode()


def python(operator, expected, name="add"):
    return (
        f'def {name}(a, b):\n    """Adds.\n\n    >>> {name}(2, 3)\n    {expected}\n    """\n    return a {operator} b\n'
    )


def rust(operator, expected):
    return f"pub fn add(a: i32, b: i32) -> i32 {{ a {operator} b }}\n\n#[cfg(test)]\nmod tests {{\n    use super::*;\n    #[test]\n    fn adds() {{ assert_eq!(add(2, 3), {expected}); }}\n}}\n"


def documented(operator, expected):
    return f"pub struct A;\nimpl A {{\n/// ```\n/// assert_eq!(calc::A::add(2, 3), {expected});\n/// ```\n#[inline]\npub fn add(a: i32, b: i32) -> i32 {{ a {operator} b }}\n}}\n"


def readme(operator, expected):
    return f"It computes a {operator} b:\n\n    >>> 2 + 3\n    {expected}\n\nThat is all.\n"


def vitest(operator, expected):
    return f"export const add = (a, b) => a {operator} b;\nif (import.meta.vitest) {{\n  test('adds', () => expect(add(2, 3)).toBe({expected}));\n}}\n"


@pytest.mark.parametrize(
    ("path", "version"),
    [("a.py", python), ("a.rs", rust), ("a.rs", documented), ("a.md", readme), ("a.rst", readme), ("a.ts", vitest)],
)
def test_the_tests_change_and_the_code_stays(path, version):
    assert may_hold_tests(path)
    assert swapped(path, version("-", -1), version("+", 5)) == version("-", 5)
    assert swapped(path, version("-", 5), version("+", 5)) is None


@pytest.mark.parametrize(
    ("path", "code", "tests"),
    [
        ("a.py", "x = 1", "x = 2"),
        ("a.go", "package a", "package b"),
        ("a.txt", readme("+", 5), readme("-", 5).replace("    ", "").replace("\n", "\r\n")),
        ("a.js", vitest("+", 5), vitest("+", 5).replace("'", '"').replace("  test", "// why\ntest")),
        ("a.js", "if (!import.meta.vitest) main(1)", "if (!import.meta.vitest) main(2)"),
        ("a.py", python("+", 5), python("+", 5).replace("Adds", "Sums").replace("\n", "\r\n")),
        ("a.rs", rust("+", 5), rust("+", 5).replace("    #[test]", "// why\n#[test]")),
        ("a.rs", "/// ```text\n/// a\n/// ```\nfn f() {}", "fn f() {}"),
    ],
)
def test_prose_and_layout_are_no_change(path, code, tests):
    assert swapped(path, code, tests) is None


@pytest.mark.parametrize(
    ("code", "tests", "passes"),
    [
        ("def add(a, b):\n    return a - b\n", python("+", 5), False),
        ("def add(a, b): return a - b\n", python("+", 5), False),
        ("def add(a, b): return a + b\n", python("+", 5), True),
        (python("+", 5, "plus"), python("+", 5), False),
        ("from operator import add", python("+", 5), True),
        ("", python("+", 5), False),
        ("", '"""\n>>> x\n1\n"""\nx = 1', False),
        ("\ufeffx = 1", '"""\n>>> x\n1\n"""\nx = 1', True),
        (python("-", 5), "", True),
    ],
)
def test_doctest_runs_the_result(tmp_path, code, tests, passes):
    (tmp_path / "calc.py").write_text(swapped("calc.py", code, tests))
    run = subprocess.run([sys.executable, "-m", "doctest", "calc.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode == 0, run.stderr) == (passes, "")


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize(
    ("code", "tests", "outcome"),
    [
        (rust("-", 5).partition("#")[0], rust("+", 5), "0 passed; 1 failed"),
        (rust("-", -1).replace("cfg(test)", "cfg(any())"), rust("+", 5), "0 passed; 1 failed"),
        (rust("-", 5), "", "0 passed; 0 failed"),
        ("mod m { fn f() -> u8 { 1 } }", "mod m { fn f() -> u8 { 2 } #[test] fn t() { assert_eq!(f(), 1) } }", "1 passed"),
        ("fn t() {}", "#[test] fn t() { panic!() }", "1 failed"),
        ("struct A; impl A { fn f() {} }", "struct A; impl A { fn f() {} } #[cfg(test)] impl A { fn g() {} } #[test] fn t() { A::f(); A::g() }", "1 passed"),
        ("fn helper() {}", "#[cfg(test)] fn helper() { panic!() } #[test] fn t() { helper() }", "1 passed"),
        ("", "mod m { #[test] fn t() {} }", "1 passed"),
    ],
)  # fmt: skip
def test_rustc_runs_the_result(tmp_path, code, tests, outcome):
    (tmp_path / "lib.rs").write_text(swapped("lib.rs", code, tests))
    subprocess.run(["rustc", "--test", "lib.rs"], cwd=tmp_path, check=True)
    assert outcome in subprocess.run([tmp_path / "lib"], capture_output=True, text=True).stdout


def test_a_declared_module_of_tests_comes_back():
    assert swapped("lib.rs", "fn f() {}", "#[cfg(test)]\nmod tests;") == "fn f() {}\n#[cfg(test)]\nmod tests;\n"


def test_a_doc_test_outlives_its_item():
    assert "/// assert_eq!(calc::A::add(2, 3), 5);\n/// ```\n#[cfg(doctest)]" in swapped("a.rs", "", documented("+", 5))


def test_the_doc_test_of_a_crate_stays_at_its_top():
    assert (
        swapped("a.rs", "//! Prose.\nfn f() {}", "//! ```\n//! f();\n//! ```\n")
        == "//! ```\n//! f();\n//! ```\nfn f() {}"
    )


@pytest.mark.parametrize(
    "document",
    [
        "",
        "No examples, and no last line break",
        ">>> x = 1\n\n>>> x  # doctest: +SKIP\n2\n",
        ">>> x = 2\n\n>>> x = 2\n\n>>> x\n2\n",
        "Prose\r>>> x = 2\r",
    ],
)
def test_the_old_examples_of_a_document_run_again(document):
    result = swapped("README.md", document, "One:\n\n>>> x = 1\n\nTwo:\n\n  >>> x\n  2\n")
    test = doctest.DocTestParser().get_doctest(result, {}, "README.md", None, 0)
    assert tuple(doctest.DocTestRunner(verbose=False).run(test, out=len)) == (1, 2)


@pytest.mark.parametrize(
    ("code", "tests", "result"),
    [
        ("f()", "if (import.meta.vitest) { t() }", "f()\nif (import.meta.vitest) { t() }\n"),
        ("if (import.meta.vitest && 0) { t() }", "if (import.meta.vitest) { t() }", "if (import.meta.vitest) { t() }"),
        ("f()\nif (import.meta.vitest) { t() }", "", "f()\n"),
        ("if (import.meta.vitest) { t() } else { f() }", "", "if (import.meta.vitest) {} else { f() }"),
    ],
)
def test_a_vitest_block_comes_and_goes(code, tests, result):
    assert swapped("a.js", code, tests) == result
