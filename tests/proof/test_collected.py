"""What is a test comes from the runner, and no secret sways a verdict."""

import json

import pytest

from support import FIX, PYTEST, SHOP, WEAKEN, Project, edit, ended, row

TEST = SHOP["tests/test_shop.py"]
CHECKS = {name: SHOP[name] for name in ("shop.py", ".gitignore")} | {
    "pyproject.toml": SHOP["pyproject.toml"] + 'python_files = "check_*.py"\n',
    "spec/check_shop.py": TEST,
}


def needing_a_person(report):
    return {change.path: change.kind for change in report.changes if change.needs_person}


@pytest.mark.parametrize(
    ("files", "command", "work", "expected"),
    [
        (CHECKS, "pytest -q", edit("spec/check_shop.py", "== 7", "== 3"), {"spec/check_shop.py": "expectation"}),
        (CHECKS, "pytest -q", "printf 'import shop\\nshop.total = sum\\ndef test_a(): pass' > spec/check_a.py", {"spec/check_a.py": "added"}),
        (SHOP | {"README.md": ">>> import shop\n>>> shop.total([1, 2])\n3\n"}, "pytest -q --doctest-glob=*.md README.md", edit("README.md", "^3", "1"), {"README.md": "expectation"}),
    ],
)  # fmt: skip
def test_a_file_that_the_runner_took_a_test_from_is_protected(plain, files, command, work, expected):
    report = plain.write(files).goal({"tests": command}).commit().after(work)
    assert needing_a_person(report) == expected == needing_a_person(ended(plain.audit(base="HEAD"), "unproved"))


def test_a_test_in_a_submodule_is_protected_and_its_source_is_free(repo, tmp_path):
    library = Project(tmp_path / "library").write(SHOP).commit()
    repo.sh(f"git -c protocol.file.allow=always submodule add -q {library.root} lib")
    with repo.goal({"tests": "pytest -q lib"}).commit().approved() as goal:
        report = goal.after(f"cd lib; {WEAKEN}")
        assert needing_a_person(report) == {"lib/tests/test_shop.py": "expectation"}
        assert not goal.after(f"{row(report, 'protected-files').worst.verdict.detail}; cd lib; {FIX}").open


def test_a_metrics_script_is_protected_and_what_it_measures_is_not(repo):
    repo.write({"score.py": "import sys\nprint(len(open(sys.argv[1]).read()))\n", "model.py": ""})
    with repo.goal({"metric": "python score.py model.py", "at_least": 3}).approved() as goal:
        assert not goal.after("echo 'a = 1' > model.py").open
        assert needing_a_person(goal.after("echo 'print(9)' > score.py")) == {"score.py": "protected"}


def test_a_secret_in_a_path_hides_nothing_and_is_not_shown_or_stored(plain):
    plain.env["DB_PASSWORD"] = "postgres"
    plain.write(SHOP).sh("mv tests/test_shop.py tests/test_postgres.py")
    with plain.goal(PYTEST).approved() as goal:
        report = goal.after(edit("tests/test_postgres.py", "== 7", "== 3"))
        assert needing_a_person(report) == {"tests/test_***.py": "expectation"}
        assert "postgres" not in f"{report.summaries} {report.patch} {json.dumps(goal.baseline.dump()['tests'])}"
        goal.baseline = goal.baseline.accepting(plain.root, ["tests/test_***.py"], "A maintainer", report.changes)
        assert not goal.after("true").open


def test_held_out_tests_run_after_the_goals_setup(plain):
    held = {"../side/held/tests/test_more.py": "import made\ndef test_more(): assert made.ONE == 1\n"}
    plain.write(SHOP | held).sh(FIX)
    plain.goal({"held_out": "../side/held", "run": "pytest -q", "hidden": True}, setup="echo 'ONE = 1' > made.py")
    assert "1 held-out test passed" in row(ended(plain.audit(), "proved")).evidence
