"""Narrowed runs, with each real runner. Every test of these projects leaves its name in a log when it runs."""

import json
import subprocess
import sys

import pytest

from donewhen.goal.runners.report import Case, Report
from donewhen.goal.runners.selection import Selection

slow = pytest.mark.slow


def narrowed(folder, command, selection, status="proved", **options):
    """Judge a narrowed run, and return the names of the tests that ran."""
    log = folder.home / "log"
    log.write_text("")
    folder.env["LOG"] = str(log)
    verdict = folder.says(command, status, selection=selection, **options)
    assert verdict.narrowed and all(selection.holds(case) or case.stands_for for case in verdict.report.cases)
    return sorted(log.read_text().split())


def file(*paths):
    return Selection.of_files(paths)


def single(path, function):
    return Selection(tests=frozenset([(path, function)]))


def python_tests(*names):
    head = "import os, unittest\nclass TestIt(unittest.TestCase):\n"
    body = "    def test_{0}(self):\n        with open(os.environ['LOG'], 'a') as log: log.write('{0} ')\n        assert '{0}' != 'red'\n"
    return head + "".join(map(body.format, names))


@pytest.fixture
def python(folder):
    return folder.write({"a/test_a.py": python_tests("one", "two"), "b/test_b.py": python_tests("three", "red")})


@pytest.mark.parametrize(
    "command",
    [
        "pytest",
        "pytest -n 2",
        "pytest b && pytest a",
        "pytest -n 1 b && pytest a",
        'pytest --junitxml="$DONEWHEN_JUNIT"',
        "python -m unittest discover b && python -m unittest discover a",
        "make test",
        "uv run --no-project --offline --no-cache --python python python -m pytest",
    ],
)
def test_python(python, command):
    python.needing(command.split()[0]).write({"Makefile": "test:\n\tpytest b\n\tpytest a\n"})
    assert narrowed(python, command, single("a/test_a.py", "test_two"), min_tests=4) == ["two"]


@pytest.mark.parametrize("command", ["pytest", "python -m unittest discover b"])
def test_whole_python_file_fails_by_its_own_test(python, command):
    assert narrowed(python, command, file("b/test_b.py"), "contradicted") == ["red", "three"]


@pytest.mark.parametrize("command", ["pytest", "python -m unittest discover a"])
def test_selected_file_that_cannot_be_loaded_fails(python, command):
    python.write({"a/test_new.py": "import absent"})
    assert narrowed(python, command, single("a/test_new.py", "test_new"), "contradicted") == []
    assert narrowed(python, command, file("a/test_a.py")) == ["one", "two"]


def test_selection_adds_nothing_to_the_command(python):
    assert narrowed(python, "pytest a -k one", file("a/test_a.py", "b/test_b.py")) == ["one"]


def test_other_files_are_still_imported(python):
    python.write({"b/test_patch.py": "import os\ndel os.environ['LOG']"})
    assert narrowed(python, "pytest", single("a/test_a.py", "test_one"), "contradicted") == []


def test_single_test_runs_with_all_its_parameters(folder):
    tests = "import pytest\n@pytest.mark.parametrize('n', ['a::b', '[c'])\ndef test_n(n): pass\ndef test_no(): assert 0"
    folder.write({"test_a.py": tests}).says("pytest", "proved", "2 tests", selection=single("test_a.py", "test_n"))


def test_step_after_the_tests_is_not_judged(python):
    assert narrowed(python, "pytest && false", file("a/test_a.py")) == ["one", "two"]


def test_step_that_keeps_selected_tests_back_has_the_command_run_whole(python):
    python.env["LOG"] = str(python.home / "log")
    command = 'pytest a && grep -q two "$LOG" && pytest b'
    both = Selection(tests=frozenset([("a/test_a.py", "test_one"), ("b/test_b.py", "test_red")]))
    assert not python.says(command, "contradicted", "test_red", selection=both).narrowed


def test_selection_that_finds_nothing_has_the_command_run_whole(python):
    python.env["LOG"] = str(python.home / "log")
    assert not python.says("pytest a", "proved", "2 tests", selection=file("elsewhere.py")).narrowed


def test_unknown_runner_runs_whole_and_once(folder):
    command = """echo x >> runs; echo '<testsuite><testcase name="a"/></testsuite>' > "$DONEWHEN_JUNIT"; false"""
    assert not folder.says(command, "contradicted", "exit 1", selection=file("a.rb")).narrowed
    assert (folder.root / "runs").read_text() == "x\n"


def test_failure_of_unknown_origin_stays_in_the_report():
    cases = [Case("", "a", "", "failed"), Case("", "b", "", "passed"), Case("", "c", "other.js", "failed")]
    assert file("mine.js").part_of(Report(cases)).cases == cases[:1]
    assert Selection.of_tests(cases) is None


@pytest.fixture(scope="session")
def coverage_packages(tmp_path_factory):
    home = tmp_path_factory.mktemp("coverage")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", home]
    subprocess.run([*install, "pytest-cov", "coverage"], check=True)
    return home


@slow
@pytest.mark.parametrize(
    "command",
    [
        "pytest --cov=b --cov-fail-under=90 b && pytest a",
        "pytest -n 2 --cov=b b && pytest a",
        "python -m coverage run --source=. -m pytest && python -m coverage report",
    ],
)
def test_python_coverage_threshold_is_not_judged(python, coverage_packages, command):
    python.env["PYTHONPATH"] = str(coverage_packages)
    python.write({".coveragerc": "[report]\nfail_under = 90\n"})
    assert narrowed(python, command, single("a/test_a.py", "test_one")) == ["one"]


def js_tests(*names, head=""):
    log = "process.getBuiltinModule?.('fs') ?? require('fs')"
    body = "it('{0} (it)', () => {{ ({1}).appendFileSync(process.env.LOG, '{0} '); if ('{0}' == 'red') throw Error('no') }});"
    return f"{head}describe('all', () => {{ {' '.join(body.format(name, log) for name in names)} }});"


def js_project(folder, script, head=""):
    files = {"a/a.test.js": js_tests("one", "two", head=head), "b/b.test.js": js_tests("three", "red", head=head)}
    return folder.write(
        files | {"b/broken.test.js": "throw 1", "package.json": json.dumps({"scripts": {"test": script}})}
    )


NODE_HEAD = "const { describe, it } = require('node:test');"


def test_node(folder):
    js_project(folder.needing("node", "npm"), "(cd b && node --test) && (cd a && node --test)", NODE_HEAD)
    assert narrowed(folder, "npm test", single("a/a.test.js", "two (it)")) == ["two"]
    assert narrowed(folder, "node --test", file("b/b.test.js"), "contradicted") == ["red", "three"]
    assert narrowed(folder, "node --test --test-name-pattern=one", file("a/a.test.js")) == ["one"]
    assert narrowed(folder, "node --test", file("b/broken.test.js"), "contradicted") == []


@pytest.mark.parametrize("function", ["parent", "part"])
def test_node_runs_a_test_with_its_subtests(folder, function):
    tests = "require('node:test')('parent', (t) => t.test('part', () => { throw Error('no') }))"
    folder.needing("node").write({"a.test.js": tests})
    assert narrowed(folder, "node --test", single("a.test.js", function), "contradicted") == []


def test_child_of_a_selected_node_test_runs(folder):
    tests = "require('node:test')('forks', (t, done) => require('child_process').fork('child.js').on('exit', (code) => done(code != 7)))"
    folder.needing("node").write({"a.test.js": tests, "child.js": "process.exitCode = 7"})
    assert narrowed(folder, "node --test", file("a.test.js")) == []


@slow
@pytest.mark.parametrize(
    ("runner", "by_name"),
    [("vitest --globals", "-t"), ("jest -w 2", "-t"), ("mocha --fail-zero --extension test.js", "-g")],
)
def test_javascript(js, runner, by_name):
    js_project(js, f"{runner} b/ && {runner} a/")
    assert narrowed(js, "npm test", single("a/a.test.js", "two (it)")) == ["two"]
    assert narrowed(js, f"{runner} a/ b/", file("b/b.test.js"), "contradicted") == ["red", "three"]
    assert narrowed(js, f"{runner} a/ b/", file("b/broken.test.js"), "contradicted") == []
    both = Selection(tests=frozenset([("a/a.test.js", "one (it)"), ("a/a.test.js", "two (it)")]))
    assert narrowed(js, f"{runner} a/ {by_name} one", both) == ["one"]


@slow
@pytest.mark.parametrize(
    "command",
    [
        "jest --coverage b/ && jest a/",
        "vitest --globals --coverage --coverage.thresholds.lines=100 b/ && vitest --globals a/",
        "c8 --all --check-coverage --lines=100 mocha --parallel a/a.test.js b/b.test.js",
    ],
)
def test_javascript_coverage_threshold_is_not_judged(js, command):
    settings = "module.exports = { collectCoverageFrom: ['calc.js'], coverageThreshold: { global: { lines: 100 } } }"
    js_project(js, "").write({"calc.js": "exports.add = (a, b) => a + b", "jest.config.js": settings})
    assert narrowed(js, command, file("a/a.test.js")) == ["one", "two"]


def go_tests(package, *names):
    log = 'f, _ := os.OpenFile(os.Getenv("LOG"), os.O_APPEND|os.O_WRONLY, 0); f.WriteString("{0} ")'
    body = "func Test{0}(t *testing.T) {{ " + log + '; if t.Name() == "TestRed" {{ t.Fail() }} }}\n'
    return f'package {package}\nimport ("os"; "testing")\n' + "".join(map(body.format, names))


@slow
def test_go(folder):
    files = {"a/a_test.go": go_tests("a", "One", "OneMore"), "a/red_test.go": go_tests("a", "Red")}
    files |= {"b/b_test.go": go_tests("b", "One"), "c/c_test.go": "package c\nfunc TestC(t *testing.T) {}"}
    folder.needing("go").write(files | {"go.mod": "module x/calc\ngo 1.20\n"})
    assert narrowed(folder, "go test -timeout 60s ./... -v", single("a/a_test.go", "TestOne")) == ["One"]
    assert narrowed(folder, "go test ./c && go test x/calc/a", file("a/a_test.go")) == ["One", "OneMore"]
    assert narrowed(folder, "cd a && go test", file("a/red_test.go"), "contradicted") == ["Red"]
    assert narrowed(folder, "go test -run More ./...", file("a/a_test.go")) == ["OneMore"]
    assert narrowed(folder, "go test ./...", file("c/c_test.go"), "contradicted") == []


def rust_test(name):
    log = 'std::fs::OpenOptions::new().append(true).open(std::env::var("LOG").unwrap()).unwrap()'
    return f'#[test] fn {name}() {{ std::io::Write::write_all(&mut {log}, b"{name} ").unwrap(); assert!("{name}" != "red") }}\n'


@slow
def test_cargo(folder):
    documented = "/// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\npub fn add(a: i32, b: i32) -> i32 { a + b }\n"
    files = {"src/lib.rs": f"{documented}mod sum;", "src/sum.rs": rust_test("one") + rust_test("two")}
    files |= {"tests/b.rs": rust_test("three") + rust_test("red")}
    folder.needing("cargo").write(
        files | {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"'}
    )
    assert narrowed(folder, "cargo test -q", single("src/sum.rs", "two")) == ["two"]
    assert narrowed(folder, "cargo test -- --test-threads 1", file("tests/b.rs"), "contradicted") == ["red", "three"]
    assert narrowed(folder, "cargo test --test b && cargo test --lib", file("src/sum.rs")) == ["one", "two"]
    assert narrowed(folder, "cargo --color always test", single("src/lib.rs", "add")) == []
    assert not folder.says("cargo test one", "proved", "1 test", selection=file("src/sum.rs")).narrowed
