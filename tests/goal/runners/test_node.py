import json

import pytest

HEAD = "const { test, describe, it } = require('node:test');\n"
OK = HEAD + "test('ok', () => {});\n"
JUNIT = 'node --test --test-reporter=junit --test-reporter-destination="$DONEWHEN_JUNIT"'


@pytest.fixture
def node(folder):
    return folder.needing("node", "npm")


def test_cases(node):
    tests = """describe('sum', () => { it('adds', () => { throw Error('no') }); it.skip('later', () => {}) });
test('parent', async (t) => { await t.test('part', () => { throw Error('no') }) });
test('child', () => { require('child_process').spawnSync('node', ['--test', 'inner.js']) });"""
    node.write({"a.test.js": HEAD + tests, "b.test.js": OK, "c.test.js": "require('./absent')", "inner.js": OK})
    verdict = node.judge("node --test")
    assert {case.id: case.result for case in verdict.report.cases} == {
        "a.test.js::sum > adds": "failed",
        "a.test.js::sum > later": "skipped",
        "a.test.js::parent > part": "failed",
        "a.test.js::parent": "failed",
        "a.test.js::child": "passed",
        "b.test.js::ok": "passed",
        "c.test.js::[load failed]": "failed",
    }
    first, *_, last = verdict.report.cases
    assert (first.file, first.function, first.message) == ("a.test.js", "adds", "no")
    assert last.stands_for == "c.test.js" and "Cannot find module './absent'" in last.message
    node.says("node --test", "proved", "4 may fail", may_fail="adds|part|c.test")


@pytest.mark.parametrize("command", ["node --test", JUNIT])
def test_empty_file_and_todo_are_no_passes(node, command):
    node.write({"a.test.js": "// later\n"}).says(command, "missing", "no test ran")
    node.write({"a.test.js": OK + "test('soon', { todo: true }, () => { throw Error('no') });"})
    node.says(command, "proved", "1 test passed, 1 skipped")


@pytest.mark.parametrize("leave", ["process.exit(0)", "process.kill(process.pid, 'SIGKILL')"])
def test_file_that_ends_early_is_no_pass(node, leave):
    red = "test('red', () => { throw Error('no') });"
    leaves = f"test('leaves', async () => {{ await new Promise((go) => setTimeout(go, 100)); {leave} }});"
    node.write({"a.test.js": OK, "b.test.js": HEAD + red + leaves}).says("node --test", "contradicted", may_fail="red")


def test_options_may_stand_before_test(node):
    node.write({"a.test.js": OK}).says("node --title mine --test-force-exit --test", "proved", "1 test passed")


def test_junit_of_its_own_keeps_its_ids(node):
    (case,) = node.write({"a.test.js": OK}).judge(JUNIT).report.cases
    assert (case.id, case.file) == ("test::ok", "a.test.js")


@pytest.mark.parametrize(
    "flags", ["--watch", "--test-reporter dot", "--test-reporter=tap --test-reporter-destination=out.tap"]
)
def test_behind_npm_workspaces(node, flags):
    scripts = {"pretest": "node -e 0", "test": f"NODE_OPTIONS=--no-warnings node --test {flags}"}
    node.write({"package.json": '{"workspaces": ["a", "b"]}'})
    for name in "ab":
        node.write({f"{name}/package.json": json.dumps({"name": name, "scripts": scripts}), f"{name}/x.test.js": OK})
    assert node.results("npm test --workspaces") == {"a/x.test.js::ok": "passed", "b/x.test.js::ok": "passed"}
    assert (node.root / "a/out.tap").exists() == ("out.tap" in flags)


def test_tests_see_no_hooks(node):
    node.env |= {"NODE_OPTIONS": "--no-warnings", "INPUT_A-B": "kept"}
    names = ["NODE_OPTIONS", "PATH", "PYTHONPATH", "PYTEST_ADDOPTS", "INPUT_A-B"]
    seen = f"require('fs').writeFileSync('seen', JSON.stringify({names}.map((name) => process.env[name])))"
    node.write({"a.test.js": OK + seen}).says("node --test", "proved")
    assert json.loads((node.root / "seen").read_text()) == [node.env.get(name) for name in names]
