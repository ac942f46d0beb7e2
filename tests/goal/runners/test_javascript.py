"""vitest, jest and mocha, as npm installs them."""

import json

import pytest

pytestmark = pytest.mark.slow

OK = "it('ok', () => {});\n"
COMMANDS = {"vitest": "vitest --globals", "jest": "jest", "mocha": "mocha '*.test.js'"}
EAGER = {"vitest": "--watch --bail 1 --retry 1", "jest": "--watchAll --bail", "mocha": "--watch --bail --retries 1"}
TESTS = """let tries = 0;
if (typeof jest !== 'undefined') jest.retryTimes(1);
describe('sum', () => {
  it('adds', () => { throw Error('no') });
  it.skip('later', () => {});
  it('lucky', () => { if (!tries++) throw Error('not yet') });
});
describe('unready', () => {
  (globalThis.beforeAll ?? before)(() => { throw Error('no disk') });
  it('kept back', () => {});
});
"""


def scripted(js, script):
    return js.write({"package.json": json.dumps({"scripts": {"test": script}})})


@pytest.mark.parametrize("runner", COMMANDS)
def test_cases(js, runner):
    scripted(js, f"{COMMANDS[runner]} {EAGER[runner]}")
    verdict = js.write({"a.test.js": TESTS, "b.test.js": "throw Error('broken')", "c.test.js": OK}).judge("npm test")
    cases = {case.id: case for case in verdict.report.cases}
    assert {name: case.result for name, case in cases.items()} == {
        "a.test.js::sum > adds": "failed",
        "a.test.js::sum > later": "skipped",
        "a.test.js::sum > lucky": "flaky",
        "a.test.js::unready > kept back": "failed",
        "b.test.js::[load failed]": "failed",
        "c.test.js::ok": "passed",
    }
    assert (cases["a.test.js::sum > adds"].file, cases["a.test.js::sum > adds"].function) == ("a.test.js", "adds")
    assert cases["b.test.js::[load failed]"].stands_for == "b.test.js" and not verdict.report.errors


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("npm test", "cross-env NODE_OPTIONS=--no-warnings jest"),
        ("yarn test", "NODE_OPTIONS=--no-warnings jest"),
        ("pnpm test", "node -v && vitest --globals && node -v"),
        ("npm test", "c8 mocha --no-warnings --parallel a.test.js"),
        ("yarn test", "tsx --test b.ts"),
    ],
)
def test_behind_wrappers(js, command, script):
    js.write({"a.test.js": OK, "b.ts": f"import {{ it }} from 'node:test';\nconst n: number = 1;\n{OK}"})
    (case,) = scripted(js, script).says(command, "proved", "1 test passed").report.cases
    assert case.file in ("a.test.js", "b.ts")


JEST_JUNIT = 'JEST_JUNIT_OUTPUT_FILE="$DONEWHEN_JUNIT" npx jest --ci --reporters=default --reporters=jest-junit'


@pytest.mark.parametrize("command", ["npx jest", JEST_JUNIT, "npx vitest --globals"])
def test_todo_is_no_pass(js, command):
    js.write({"a.test.js": "test.todo('one'); test.todo('two');"}).says(command, "missing", "2 skipped")


@pytest.mark.parametrize(
    ("command", "mark"), [("jest -i", "failing"), ("jest -w 2", "failing"), ("vitest --globals", "fails")]
)
def test_expected_failure_is_no_pass(js, command, mark):
    js.write({"a.test.js": f"describe('sum', () => {{ it.{mark}('adds', () => {{ throw 1 }}) }})", "b.test.js": OK})
    assert js.results(f"npx {command}") == {"a.test.js::sum > adds": "skipped", "b.test.js::ok": "passed"}


def test_exit_while_mocha_loads_is_not_covered_by_another_run(js):
    js.write({"a.js": OK, "b.js": "process.exit(0)"}).says("mocha a.js && mocha b.js", "missing", "no full report")


def test_skipped_vitest_suites_are_no_early_end(js):
    tests = f"describe.skip('a', () => {{ {OK} }}); it('b', (test) => test.skip()); it('unasked', () => {{}});"
    js.write({"a.test.js": tests + OK, "b.test.js": "it('c', () => {})"}).says("vitest --globals -t 'ok|b$'", "proved")


def test_junit_of_its_own_keeps_its_ids(js):
    js.write({"a.test.js": f"describe('sum', () => {{ {OK} }})"})
    assert js.results(JEST_JUNIT) == {"sum ok": "passed"}
    vitest = 'npx vitest run --globals --reporter=default --reporter=junit --outputFile.junit="$DONEWHEN_JUNIT"'
    assert js.results(vitest) == {"a.test.js::sum > ok": "passed"}


def test_configured_reporters_keep_working(js):
    settings = (
        "export default { test: { globals: true, reporters: [['junit', { outputFile: 'own.xml' }], './own.mjs'] } }"
    )
    own = "import fs from 'fs'; export default class { onFinished() { fs.writeFileSync('own.txt', '') } }"
    js.write({"a.test.js": OK, "vitest.config.mjs": settings, "own.mjs": own}).says("npx vitest", "proved", "1 test")
    js.write({"package.json": '{"jest": {"reporters": ["jest-junit"]}}'}).says("npx jest", "proved", "1 test")
    assert all((js.root / name).exists() for name in ("own.xml", "own.txt", "junit.xml"))
