import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from donewhen.cli.init import init
from donewhen.errors import UsageError
from donewhen.goal.checks.find_suite import find_suite
from donewhen.goal.model import Goal
from donewhen.goal.runners.report import named_by
from donewhen.goal.runners.starters import starters
from donewhen.workspace.workspace import look_at
from support import unconfined

OK = "def test_ok(): pass\n"
SCRIPT = '{"scripts": {"test": "jest"}}'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def found_here():
    with look_at(Path.cwd()) as workspace:
        return find_suite(workspace.root, workspace, unconfined(workspace.root, os.environ))


def goal():
    return Goal.load(Path("goal.yaml"))


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"test_a.py": ""}, "pytest -q"),
        ({"test_a.py": "", "uv.lock": 'name = "pytest"', "package.json": SCRIPT}, "uv run pytest -q"),
        ({"test_a.py": "", "uv.lock": 'name = "pytest"', "pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']"}, "uv run --extra test pytest -q"),
        ({"test_a.py": "", "poetry.lock": ""}, "poetry run python -m pytest -q"),
        ({"test_a.py": "", "my env/pyvenv.cfg": ""}, "'my env/bin/python' -m pytest -q"),
        ({"test_a.py": "", "Makefile": "check test: build\n\tpytest\n"}, "make test"),
        ({"package.json": "\ufeff" + SCRIPT, "tools/test_a.py": ""}, "npm test"),
        ({"package.json": SCRIPT, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": SCRIPT, "yarn.lock": ""}, "yarn test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}, "devDependencies": {"vitest": "3"}}'}, "npx --no vitest"),
        ({"package.json": '{"workspaces": ["*"]}'}, "npm test --workspaces --if-present"),
        ({"go.mod": "", "Makefile": "test := 1\n"}, "go test ./..."),
        ({"Cargo.toml": "[workspace]"}, "cargo test --workspace"),
        ({"pom.xml": ""}, "mvn -B test"),
        ({"build.gradle.kts": ""}, "gradle cleanTest test --no-build-cache"),
    ],
)  # fmt: skip
def test_likeliest_command(files, command):
    write(files)
    assert starters(Path.cwd(), list(files), os.environ)[0].command == command


@pytest.mark.parametrize(
    ("files", "tool", "without"),
    [
        ({"test_a.py": "", "uv.lock": "", ".venv/pyvenv.cfg": ""}, "uv", ".venv/bin/python -m pytest -q"),
        ({"test_a.py": "", "poetry.lock": "", ".venv/pyvenv.cfg": ""}, "poetry", ".venv/bin/python -m pytest -q"),
        ({"package.json": SCRIPT, "pnpm-lock.yaml": "", "node_modules/a": ""}, "pnpm", "npm test"),
    ],
)
def test_a_lock_files_tool_is_used_only_where_it_is_installed(files, tool, without):
    write(files)
    env = {"PATH": str(Path("bin").absolute())}
    assert starters(Path.cwd(), list(files), env)[0].command == without
    write({f"bin/{tool}": ""})
    Path("bin", tool).chmod(0o755)
    assert starters(Path.cwd(), list(files), env)[0].command.split()[0] == tool


def test_runs_the_tests_once_and_says_what_it_saw(capsys):
    red = "import pytest\n@pytest.mark.parametrize('n', [\"it's (a|b)\"])\ndef test_red(n): open('runs', 'a').write('x'); assert 0\n"
    write({"test_a.py": OK + red})
    init("Add sub()")
    assert "1 test passed, and 1 failed: test_a::test_red" in capsys.readouterr().out
    assert goal().checks[0].stated == {"tests": "pytest -q", "fail_to_pass": True}
    with pytest.raises(UsageError, match="never overwritten"):
        init("Again")
    assert Path("runs").read_text() == "x"
    Path("goal.yaml").write_text(Path("goal.yaml").read_text().replace("# may_fail", "may_fail"))
    assert named_by(goal().checks[0].may_fail, "test_a::test_red[it's (a|b)]")
    assert not named_by(goal().checks[0].may_fail, "test_a::test_red[it's a]")


@pytest.mark.parametrize("own_environment", [False, True])
def test_unittest_where_pytest_runs_nothing(own_environment):
    write({"tests/testsum.py": "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"})
    if own_environment:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    suite = found_here()
    assert suite.check.tests == ".venv/bin/" * own_environment + "python -m unittest discover -s tests"
    assert suite.verdict.evidence == "1 test passed"


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_says_why_it_cannot_run(capsys):
    write({"package.json": json.dumps({"scripts": {"test": "xo && jest"}, "devDependencies": {"xo": "1"}})})
    init("Add sub()")
    said = capsys.readouterr().out
    assert all(words in said for words in ("cannot run", "not found", "npm install", "also runs xo"))
    assert goal().checks[0].tests == "npm test"


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_runner_with_no_report_leaves_the_goal_open():
    write({"Makefile": "test:\n\ttest -f Makefile\n"})
    init("Add sub()")
    assert [[check.stated for check in each.checks] for each in goal().requirements] == [[{"command": "make test"}], []]


def test_each_objective_has_an_id_of_its_own():
    ids = set()
    for objective in ("Add sub()", "Add sub[]", "日本語", "中文", "x" * 300, "1e3"):
        init(objective, until=["test -s a"])
        ids.add(goal().id)
        Path("goal.yaml").unlink()
    assert len(ids) == 6 and any(each.startswith("add-sub-") for each in ids)


def test_text_stays_as_it_was_typed():
    words = 'Fix: it\'s "#1" {a}\n日本語 🙂'
    init(words, agent=["claude", "./a.sh --x='y'"], until=["! grep -r 'a: b' .", "go test ./...", "tox"])
    assert (goal().objective, goal().agents[0].use, goal().agents[1].run) == (words, "claude", "./a.sh --x='y'")
    stated = [check.stated for check in goal().checks]
    assert stated == [{"command": "! grep -r 'a: b' ."}, {"tests": "go test ./..."}, {"command": "tox"}]


@pytest.mark.parametrize(
    "words",
    ["Add sub(), [a] {b}", "fix: it's", "Fix #1", "null", "No", ".5", "1e3", "- a", "a:", " a ", "^a$", 'a "b"'],
)
def test_one_line_stays_as_it_was_typed(words):
    init(words, until=[words])
    assert (goal().objective.strip(), goal().checks[0].script.strip()) == (words.strip(), words.strip())


def test_package_in_src_that_is_not_installed():
    write({"src/calc.py": "", "tests/test_a.py": f"import calc\n{OK}"})
    assert found_here().check.tests == "PYTHONPATH=src pytest -q"


def test_names_the_cause_when_no_test_loads(capsys):
    write({"test_a.py": f"import absent\n{OK}"})
    init("Add sub()")
    assert "No module named 'absent'" in capsys.readouterr().out
    assert goal().checks[0].tests == "pytest -q" and "may_fail" not in Path("goal.yaml").read_text()


def test_runs_each_of_a_plans_commands_once_and_says_which_are_red(capsys):
    commands = "- `echo ran >> runs`\n- `echo no lint; false`\n- `echo ran >> runs`\n"
    write({"plan.md": f"# Plan\n## Validation Commands\n{commands}### Task 1: Lend\n- [ ] Add lend()\n"})
    init(tasks=Path("plan.md"), agent=["true"])
    said = " ".join(capsys.readouterr().out.split())
    assert "`echo ran >> runs` passes." in said and Path("runs").read_text() == "ran\n"
    assert "`echo no lint; false` is red already: exit 1: no lint" in said and "take `until-2` out" in said
    assert [check.script for check in goal().checks] == ["echo ran >> runs", "echo no lint; false"]
