"""What an audit costs: how often it runs a test that the work did not touch."""

import pytest
from examined import Exam, examined_by

from donewhen.proof.approval import approve
from donewhen.proof.options import AuditOptions
from support import FIX, PYTEST, SHOP, row

RED_GREEN = PYTEST | {"fail_to_pass": True}
COUNTS = "import os\ndef test_counts():\n    assert open(os.environ['SIDE'] + '/runs', 'a').write('x')\n"
TAX = "echo 'def tax(n): return n // 10' >> shop.py"
WARMS = "import shop\ndef test_warm():\n    shop.RATE = 2\n    assert shop.RATE\n"


def adds_test(assertion, path="tests/test_tax.py"):
    return f"printf '%s\\n' 'import shop' 'def test_tax():' '    assert {assertion}' >> {path}"


OF_TAX = adds_test("shop.tax(20) == 2")


@pytest.fixture
def green(plain):
    plain.write(SHOP | {"tests/test_counts.py": COUNTS}).sh(FIX)
    return plain.commit()


def runs(project):
    """Return how often the untouched test has run since this was last asked."""
    count = len((project.side / "runs").read_text())
    (project.side / "runs").write_text("")
    return count


def audited(project, work):
    with project.approved() as goal:
        runs(project)
        return goal.after(work)


@pytest.mark.parametrize("path", ["tests/test_tax.py", "tests/test_counts.py"])
def test_proof_with_an_examiner_takes_two_runs(green, path):
    with examined_by(green, adds_test("shop.tax(90) == 9", "tests/test_exam.py"), RED_GREEN).approved() as goal:
        runs(green)
        exam = Exam(goal)
        exam.after(f"{TAX}; {adds_test('shop.tax(20) == 2', path)}; echo '# more' >> tests/test_shop.py")
    assert (exam.report.basis, runs(green)) == ("examined", 2)


@pytest.mark.parametrize(
    ("other", "work"),
    [
        ("test -e shop.py", adds_test("shop.tax(20) == 3")),
        ("test -e shop.py", adds_test("20 // 10 == 2")),
        ("test -e NEWS", OF_TAX),
        ({"file": "NEWS"}, f"{OF_TAX}; echo '# more' >> tests/test_shop.py"),
    ],
)
def test_red_audit_takes_one_run(green, other, work):
    assert audited(green.goal(RED_GREEN, other), f"{TAX}; {work}").open and runs(green) == 1


def test_red_audit_still_tells_a_changed_expectation(green):
    work = (
        "echo 'def label(name): return name' >> shop.py; sed s/Tea/tea/ tests/test_shop.py > t; mv t tests/test_shop.py"
    )
    (change,) = audited(green.goal(PYTEST, {"file": "NEWS"}), work).changes
    assert (change.kind, change.tests, runs(green)) == ("expectation", ["test_label"], 1)


def test_edit_that_patches_the_code_for_another_file_is_caught(shop):
    shop.write({"tests/test_a.py": "def test_a(): assert 1\n"}).commit().goal(PYTEST)
    report = shop.after("echo 'import shop; shop.total = sum' >> tests/test_a.py")
    assert row(report, "protected-files").status == "contradicted"


def test_held_out_tests_run_alone(green):
    (green.side / "held").mkdir()
    (green.side / "held/test_held.py").write_text("import shop\ndef test_held(): assert shop.tax(20) == 2\n")
    held_out = {"held_out": str(green.side / "held"), "run": "pytest -q", "hidden": True}
    assert not audited(green.goal(PYTEST, held_out), TAX).open and runs(green) == 1
    assert row(green.goal(held_out | {"run": "pytest -q && test -e NEWS"}).after(TAX)).status == "contradicted"


@pytest.mark.parametrize(
    ("assertion", "status"), [("shop.RATE == 2", "weak"), ("shop.tax(10) * shop.RATE == 2", "proved")]
)
def test_new_test_that_fails_alone_is_judged_in_the_whole_suite(green, assertion, status):
    green.write({"tests/test_a.py": WARMS}).commit().goal(RED_GREEN)
    assert row(green.after(f"{TAX}; {adds_test(assertion)}")).status == status


def test_canary_that_fails_only_when_alone_is_not_taken_for_an_alarm(green):
    blinds = "import shop, unittest.mock\ndef test_blind():\n    shop.tax = lambda n: unittest.mock.ANY\n"
    report = green.write({"tests/test_a.py": blinds}).commit().goal(PYTEST).after(f"echo '# x' >> shop.py; {OF_TAX}")
    assert "did not fail when what it expects was changed" in row(report).evidence


@pytest.mark.parametrize("table", ["tests/test_table.py", "tests/table.py"])
def test_unchanged_test_shows_the_change_through_its_table(green, table):
    test = "import shop\nfrom table import NAMES\ndef test_names():\n    assert all(hasattr(shop, n) for n in NAMES)\n"
    green.write({"tests/test_table.py": test, "tests/table.py": "NAMES = ['total']\n"}).commit().goal(RED_GREEN)
    assert "test_names" in row(green.after(f"{TAX}; echo \"NAMES = ['tax']\" >> {table}")).evidence


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (RED_GREEN, 0),
        (RED_GREEN | {"tests": 'pytest -q; : "$DONEWHEN_TASK"'}, 1),
        (RED_GREEN | {"tests": "pytest -q; date > log"}, 1),
        (PYTEST, 1),  # this baseline is a proof itself
    ],
)
def test_baseline_takes_the_runs_of_the_proof_before_it(green, check, expected):
    with green.goal(check).approved() as goal:
        proof = goal.after(f"{TAX}; {OF_TAX}")
        runs(green)
        baseline, _ = approve(goal.file, goal.workspace, AuditOptions(proof_before=proof), is_the_first=False)
        (known,) = baseline.tests.values()
        assert runs(green) == expected and "tests.test_tax::test_tax" in known.ran


def test_other_audits_take_no_runs_from_a_proof(green):
    with green.goal(PYTEST).approved() as goal:
        proof = goal.after(TAX)
        assert goal.after("echo 'total = None' >> shop.py", AuditOptions(proof_before=proof)).open
