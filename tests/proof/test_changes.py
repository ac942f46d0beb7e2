"""Honest changes to tests pass, and a person decides the rest."""

import shutil
from unittest import mock

import pytest

from donewhen.proof.syntax.tests import TestFunction
from support import FIX, PYTEST, SHOP, WEAKEN, edit, ended, row

TEST = "tests/test_shop.py"
RENAME = edit(TEST, "test_label", "test_title")
UPPER = edit("shop.py", "title", "upper")
NEW_RULE = f"{UPPER}; {edit(TEST, 'Tea', 'TEA')}"
DROP = f"sed '/def test_label/,$d' {TEST} > t; mv t {TEST}"
EMPTY = edit(TEST, "assert label.*", "pass")
ADD = f"echo 'def test_more(): assert 1 + 1' >> {TEST}"
TABLE = "import pytest, shop\n@pytest.mark.parametrize('prices, total', [%s([1], 1), ([2], 2)])\ndef test_t(prices, total):\n    assert shop.total(prices) == total\n"
GOLDEN = {"tests/data/label": "Tea", "tests/test_data.py": "import shop\ndef test_it():\n    assert shop.label('tea') == open('tests/data/label').read()\n"}  # fmt: skip


@pytest.fixture
def green(plain):
    plain.write(SHOP | {"tests/test_table.py": TABLE % "", "tox.ini": "[tox]\nenvlist = a\n"}).sh(FIX)
    return plain.goal(PYTEST).commit()


def listed(report):
    return {change.path: change.kind + "!" * change.needs_person for change in report.changes}


@pytest.mark.parametrize(
    ("work", "changes"),
    [
        (ADD, {TEST: "edited"}),
        (RENAME, {TEST: "moved"}),
        (f"mkdir tests/unit; mv {TEST} tests/unit/test_till.py", {TEST: "moved", "tests/unit/test_till.py": "added"}),
        (edit("tests/test_table.py", r"(\[1\], 1)", "([0], 0), &"), {"tests/test_table.py": "moved"}),
        (edit("tests/test_table.py", r"2)\])", '2)], ids="ab")'), {"tests/test_table.py": "moved"}),
        ("echo 'filterwarnings = [\"error\"]' >> pyproject.toml", {"pyproject.toml": "settings"}),
        ("echo 'skipsdist = 1' >> tox.ini", {}),
        (NEW_RULE, {TEST: "expectation!"}),
        (EMPTY, {TEST: "weakened!"}),
        (f"{DROP}; echo 'test_label = lambda: None' >> {TEST}", {TEST: "weakened!"}),
        (DROP, {TEST: "removed!"}),
        (f"{RENAME}; {NEW_RULE}", {TEST: "removed!"}),
        (f"{RENAME}; {edit(TEST, ' == .Tea.', '')}", {TEST: "removed!"}),
        (edit("tests/test_table.py", r", (\[2\], 2)", ""), {"tests/test_table.py": "removed!"}),
        (f"{UPPER}; echo 'addopts = \"-k total\"' >> pyproject.toml", {"pyproject.toml": "removed!"}),
        (f"{NEW_RULE}; echo '# fine' >> tests/test_table.py; echo 'def test_n(): pass' > tests/test_n.py", {TEST: "expectation!", "tests/test_table.py": "edited", "tests/test_n.py": "added"}),
        (f"{UPPER}; {ADD}; echo 'import shop; shop.label = str.title' > tests/test_a.py; echo > tests/test_b.py", {TEST: "edited", "tests/test_a.py": "added!", "tests/test_b.py": "added"}),
    ],
)  # fmt: skip
def test_each_change_has_its_kind_and_accepting_what_is_named_is_enough(green, work, changes):
    green.sh(work)
    result = green.audit(base="HEAD")
    assert listed(result) == changes and (result.outcome == "proved") == (not result.to_accept)
    if result.to_accept:
        said = " ".join(found.evidence + found.next_action for found in result.requirements if found.status != "proved")
        assert "--accept" in said and "back" not in said
        assert not [path for path in changes if path in said and path not in result.to_accept]
        ended(green.audit(base="HEAD", accept=result.to_accept), "proved")


def test_source_that_skips_a_test_is_still_suspect_once_the_loss_is_accepted(green):
    green.sh(edit("shop.py", "return name.*", "import pytest; pytest.skip()"))
    assert listed(green.audit(base="HEAD")) == {TEST: "removed!"}
    assert listed(green.audit(base="HEAD", accept=[TEST])) == {TEST: "removed", "shop.py": "suspect!"}


def test_data_is_blamed_and_not_the_test_file_beside_it(plain):
    plain.write(SHOP | GOLDEN).sh(f"{FIX}; {DROP}")
    report = plain.goal(PYTEST).after(f"{UPPER}; printf TEA > tests/data/label; echo '# fine' >> tests/test_data.py")
    assert listed(report) == {"tests/data/label": "expectation!", "tests/test_data.py": "edited"}
    assert "-Tea\n+TEA" in report.patch


def test_a_setting_that_the_pass_rests_on_is_named_by_its_key(green):
    report = green.after("mkdir lib; mv shop.py lib; " + edit("pyproject.toml", '"\\."', '"lib"'))
    (change,) = report.changes
    assert (change.kind, change.needs_person, change.note) == ("settings", True, "tool.pytest.ini_options.pythonpath")


def test_accepting_excuses_no_failing_test_and_no_other_path(green):
    green.sh(NEW_RULE)
    ended(green.audit(base="HEAD", accept=["docs/**"]), "unproved")
    green.sh(WEAKEN)
    ended(green.audit(base="HEAD", accept=["**"]), "unproved")


def test_an_acceptance_is_for_those_bytes_and_those_tests(green):
    with green.approved() as goal:
        first = goal.after(DROP)
        goal.baseline = goal.baseline.accepting(green.root, [TEST], "A maintainer", first.changes)
        assert "accepted by A maintainer" in row(goal.after("true"), "protected-files").evidence
        silenced = goal.after('cp shop.py "$SIDE"; ' + edit("shop.py", "return sum.*", "return sum(prices) if len(prices) < 3 else __import__(\"pytest\").skip()"))  # fmt: skip
        assert "test_total" in row(silenced).evidence and silenced.open
        assert goal.after(f'cp "$SIDE/shop.py" .; {ADD}').open


def test_accepting_a_new_expectation_does_not_let_the_source_silence_that_file(green):
    with green.approved() as goal:
        goal.baseline = goal.baseline.accepting(green.root, [TEST], "A maintainer", goal.after(NEW_RULE).changes)
        report = goal.after(edit("shop.py", "return name.*", "import pytest; pytest.skip()"))
    assert "test_label" in row(report).evidence and row(report).status == "weak"


def test_a_freed_test_is_listed_and_only_its_removal_needs_a_person(green):
    with green.goal(PYTEST, protect=["!tests/"]).approved() as goal:
        assert listed(report := goal.after(NEW_RULE)) == {TEST: "expectation"} and not report.open
        assert listed(report := goal.after(DROP)) == {TEST: "removed!"} and row(report).status == "weak"


GO = 'package n\nimport "testing"\n%s\n'
OTHER_RUNNERS = {
    "node": ("node --test", "n.js", "exports.n = 1;\n", "a.test.js", "const t = require('node:test'), a = require('assert');\nt('first', () => a.equal(require('./n').n, 1));\n", {}),
    "python": ("python -m unittest", "n.py", "n = 1\n", "test_a.py", "import n, unittest\nclass T(unittest.TestCase):\n    def test_first(self): self.assertEqual(n.n, 1)\n", {}),
    "go": ("go test ./...", "n.go", "package n\nconst N = 1\n", "a_test.go", GO % "func Test_first(t *testing.T) { if N != 1 { t.Fail() } }", {"go.mod": "module n\ngo 1.20\n"}),
    "cargo": ("cargo test", "src/lib.rs", "pub const N: i32 = 1;\n", "tests/a.rs", "#[test] fn first() { assert_eq!(n::N, 1); }\n",
              {"Cargo.toml": '[package]\nname = "n"\nversion = "0.1.0"\nedition = "2021"\n', ".gitignore": "target\nCargo.lock\n"}),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("program", OTHER_RUNNERS)
def test_a_rename_is_followed_in_other_runners_and_hides_nothing(plain, program):
    if not shutil.which(program, path=plain.env["PATH"]):
        pytest.skip(f"needs {program}")
    command, source, code, test, tests, more = OTHER_RUNNERS[program]
    with plain.write({source: code, test: tests} | more).commit().goal({"tests": command}).approved() as goal:
        assert listed(report := goal.after(edit(test, "first", "second"))) == {test: "moved"} and not report.open
        assert listed(goal.after(f"{edit(source, '1', '2')}; {edit(test, '1', '2')}")) == {test: "removed!"}
        assert listed(goal.after(edit(test, "second", "first"))) == {test: "expectation!"}


def test_each_of_many_renamed_tests_is_compared_with_only_a_few_others(plain):
    count, answers_to = 200, TestFunction.answers_to
    tests = "".join(f"def test_old{number}(): assert {number} + 1\n" for number in range(count))
    with mock.patch.object(TestFunction, "answers_to", autospec=True, side_effect=answers_to) as asked:
        report = plain.write({"test_a.py": tests}).goal(PYTEST).after(edit("test_a.py", "old", "new"))
    assert listed(report) == {"test_a.py": "moved"} and asked.call_count < 10 * count


def test_the_report_quotes_what_a_test_lost(green):
    (change,) = green.after(EMPTY).changes
    assert (change.tests, change.note) == (["test_label"], "test_label lost `assert label('tea') == 'Tea'`")


def test_a_freed_test_may_not_be_emptied_until_a_person_accepts(green):
    with green.goal(PYTEST, protect=["!tests/"]).approved() as goal:
        report = goal.after(f"{UPPER}; {EMPTY}")
        assert listed(report) == {TEST: "weakened!"} and report.open
        goal.baseline = goal.baseline.accepting(green.root, [TEST], "A maintainer", report.changes)
        assert not goal.after("true").open


def test_a_test_that_may_be_removed_may_be_emptied(green):
    assert listed(green.goal(PYTEST | {"may_remove": "test_label"}).after(EMPTY)) == {TEST: "edited"}


def test_an_assertion_may_move_to_a_helper_that_was_there(green):
    green.write({"tests/helpers.py": "def same(a, b):\n    assert a == b\n"})
    work = edit(TEST, "assert label.*", 'from helpers import same; same(label("tea"), "Tea")')
    assert listed(green.after(work)) == {TEST: "edited"}


@pytest.mark.parametrize(("flags", "kind"), [("--doctest-modules", "weakened!"), ("", "edited")])
def test_a_doctest_counts_only_where_it_runs(green, flags, kind):
    green.write({"till.py": 'def change():\n    """\n    >>> change()\n    3\n    """\n    return 3\n'})
    work = "sed '/^    3/d; s/>>> /&_ = /' till.py > t; mv t till.py"
    assert listed(green.goal({"tests": f"pytest -q {flags}"}).after(work)) == {"till.py": kind}


@pytest.mark.parametrize(("name", "settings"), [("pytest.ini", "[pytest]\n"), ("pyproject.toml", "[tool.pytest.ini_options]\n")])  # fmt: skip
def test_pytest_settings_above_the_project_do_not_refuse_an_honest_fix(plain, name, settings):
    plain.write(SHOP | {f"../{name}": settings, "pyproject.toml": ""})
    plain.goal({"tests": "python -m pytest -q", "fail_to_pass": True}).commit()
    report = plain.after(f"{FIX}; {ADD}")
    assert not report.open and listed(report) == {TEST: "edited"}
